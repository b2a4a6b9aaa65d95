"""Recipes for the build tools that need only a few lines each."""

import re

from sluice.init.files import Files, can_run
from sluice.init.node import managers
from sluice.init.recipe import Check, InstallSteps, Recipe

_TASK_RUNNER_FILES = {
    "moon": r"(\.moon|\.config/moon)/workspace\..*",
    "turbo": r"turbo\.jsonc?",
    "nx": r"nx\.json",
}


def cargo(files: Files) -> Recipe | None:
    if not files.existing("Cargo.toml"):
        return None
    options = "--workspace --locked" if files.existing("Cargo.lock") else "--workspace"
    mentions = files.ci_text() + files.text("Cargo.toml")
    checks = {}
    if files.existing("rustfmt.toml", ".rustfmt.toml") or "cargo fmt" in mentions:
        checks["format"] = Check("cargo fmt --all --check", optional=True)
    if files.existing("clippy.toml", ".clippy.toml") or "clippy" in mentions:
        checks["clippy"] = Check(f"cargo clippy {options} -- -D warnings", optional=True)
    checks["test"] = Check(f"cargo test {options}")
    return Recipe("cargo", checks, InstallSteps(("cargo",), keep=("/target",)))


def go(files: Files) -> Recipe | None:
    if not files.existing("go.work", "go.mod"):
        return None
    # `./...` stops at the edge of a module.
    packages = "$(go list -m -f '{{.Path}}/...')" if files.existing("go.work") else "./..."
    checks = {}
    if "go vet" in files.ci_text():
        checks["vet"] = Check(f"go vet {packages}", optional=True)
    if files.matching(r"\.golangci\.(ya?ml|toml|json)"):
        options = "--fix=false --allow-parallel-runners"
        checks["lint"] = Check(f"golangci-lint run {options}", optional=True)
        if not can_run(files.root, "golangci-lint"):
            checks["lint"] = checks["lint"].without("golangci-lint is not on PATH")
    return Recipe("go", checks | {"test": Check(f"go test {packages}")}, InstallSteps(("go",)))


def maven(files: Files) -> Recipe | None:
    if not files.existing("pom.xml"):
        return None
    wrapper = files.wrapper("mvnw")
    mvn = f"{wrapper or 'mvn'} --batch-mode"
    # `verify` also runs the integration tests, and the linters that the project has bound to it.
    test = Check(f"{mvn} verify", narrower=f"{mvn} test")
    return Recipe("maven", {"test": test}, InstallSteps(() if wrapper else ("mvn",)))


def gradle(files: Files) -> Recipe | None:
    # A project with both builds would run the same tests twice.
    if not files.matching(r"(build|settings)\.gradle(\.kts)?") or files.existing("pom.xml"):
        return None
    wrapper = files.wrapper("gradlew")
    # Other runs would use a daemon, and it is killed when the run that started it ends.
    command = f"{wrapper or 'gradle'} --no-daemon"
    test = Check(f"{command} check", narrower=f"{command} test")
    return Recipe("gradle", {"test": test}, InstallSteps(() if wrapper else ("gradle",)))


def make(files: Files) -> Recipe | None:
    for name in files.existing("GNUmakefile", "makefile", "Makefile")[:1]:
        rules = re.findall(r"^([^\s#:=][^\n#:=]*):(?!:?=)", files.text(name), re.MULTILINE)
        for goal in ("test", "check", "tests"):
            if any(goal in rule.split() for rule in rules):
                return Recipe("make", {"test": Check(f"make {goal}")}, InstallSteps(("make",)))
    return None


def task_runner(files: Files) -> Recipe | None:
    for runner, pattern in _TASK_RUNNER_FILES.items():
        if not files.matching(pattern):
            continue
        if files.existing("package.json"):
            return Recipe(runner, {}, managers.on_path(files).installation, runner)
        return Recipe(runner, {}, InstallSteps((runner,)), runner)
    return None
