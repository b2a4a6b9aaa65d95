"""Projects with a package.json."""

import re
from collections.abc import Mapping

from sluice.init.files import Files, table
from sluice.init.node import managers
from sluice.init.recipe import Check, Recipe, with_fallbacks
from sluice.model.graphs import closure

# For each task, the scripts that may hold it.
_STATIC_SCRIPTS = {
    "lint": ("lint:check", "lint:ci", "check:lint", "lint"),
    "typecheck": ("typecheck", "type-check", "check-types", "check:types", "check:type", "tsc"),
    "format": ("format:check", "check:format", "format-check", "fmt:check", "prettier:check"),
}
# For a task with no script: the package, its settings and its command.
_STATIC_TOOLS = (
    ("lint", "eslint", r"eslint\.config\..*|\.eslintrc.*", "eslint ."),
    ("lint", "@biomejs/biome", r"biome\.jsonc?", "biome ci ."),
    ("typecheck", "typescript", r"tsconfig\.json", "tsc --noEmit"),
)
_UNIT_TESTS = ("test:unit", "test-unit", "unit", "test:node", "tests-only", "testonly")
_TEST_RUNNERS = (
    r"^(\w+=\S* |cross-env |c8 |nyc )*(ava|jest|mocha|tape?|uvu|vitest|bun test|node --test)( |$)"
)
_REWRITES = r"--(fix|write|apply)\b(?!-dry-run|-type|=false)|\bprettier\b[^&|;]* -w\b"
_PLACEHOLDER = "no test specified"  # what `npm init` writes


def recipe(files: Files) -> Recipe | None:
    if not files.existing("package.json"):
        return None
    found = with_fallbacks(*(_recipe_for(files, manager) for manager in managers.find(files)))
    return found if found.is_used else None


def _recipe_for(files: Files, manager: managers.Manager) -> Recipe:
    listed = table(files.json("package.json"), "scripts")
    scripts = {name: str(command) for name, command in listed.items()}
    in_test = _called_from(scripts, "test")
    static = _static_checks(files, manager, scripts, in_test)
    checks = static | _test(files, manager, scripts)
    if "build" in scripts:
        if "build" in in_test and "test" in checks:
            # The test script's own build would remove files while the others read them.
            checks["test"] = checks["test"]._replace(after=(*static,))
        build = Check(f"{manager.command} run build", optional=True)
        checks = {"build": build} | {n: c._replace(needs=("build",)) for n, c in checks.items()}
    return Recipe(manager.name, checks, manager.installation)


def _test(files: Files, manager: managers.Manager, scripts: Mapping[str, str]) -> dict[str, Check]:
    # Without CI, some test runners wait for changes to files.
    run = f"CI=true {manager.command} run"
    unit = next((f"{run} {name}" for name in _UNIT_TESTS if name in scripts), None)
    if _PLACEHOLDER not in scripts.get("test", _PLACEHOLDER):
        return {"test": Check(f"{run} test", narrower=unit or _runner_alone(scripts))}
    if unit:
        return {"test": Check(unit)}
    if managers.has_workspaces(files):
        return {"test": Check(f"CI=true {manager.command} {manager.test_workspaces}")}
    if manager.name == "bun" and files.matching(r".*[._](test|spec)\.[jt]sx?"):
        return {"test": Check(f"CI=true {manager.command} test")}
    return {}


def _runner_alone(scripts: Mapping[str, str]) -> str | None:
    """The test runner's step of a test script that also lints, builds or opens a browser."""
    steps = [
        step.strip() for each in _called_from(scripts, "test").values() for step in each.split("&&")
    ]
    found = [step for step in steps if re.search(_TEST_RUNNERS, step)]
    if len(steps) > 1 and len(found) == 1:
        return f'export CI=true PATH="$PWD/node_modules/.bin:$PATH" && {found[0]}'
    return None


def _static_checks(
    files: Files, manager: managers.Manager, scripts: Mapping[str, str], in_test: Mapping[str, str]
) -> dict[str, Check]:
    """Those that the test script does not run already."""
    package = files.json("package.json")
    packages = table(package, "dependencies") | table(package, "devDependencies")
    checks = {}
    for task, names in _STATIC_SCRIPTS.items():
        if script := next((name for name in names if name in scripts), None):
            check = Check(f"{manager.command} run {script}", optional=True)
            if re.search(_REWRITES, "\n".join(_called_from(scripts, script).values())):
                check = check.without("the script rewrites files, which a task may not do")
            if script not in in_test:
                checks[task] = check
            continue
        for purpose, name, settings, command in _STATIC_TOOLS:
            is_run = re.search(rf"\b{command.split()[0]}\b", "\n".join(in_test.values()))
            if purpose == task and name in packages and files.matching(settings) and not is_run:
                checks[task] = Check(
                    f"{manager.command} {manager.execute} {command}", optional=True
                )
    return checks


def _called_from(scripts: Mapping[str, str], start: str) -> dict[str, str]:
    """A script, and those that it runs."""

    def called(name: str) -> list[str]:
        runs = r"\b(?:p?npm|yarn|bun|run-[sp]|npm-run-all2?)\b([^&|;]*)"
        words = re.findall(r"[\w:.-]+", " ".join(re.findall(runs, scripts[name])))
        return [other for other in (*words, f"pre{name}", f"post{name}") if other in scripts]

    return {name: scripts[name] for name in closure({start} & scripts.keys(), called)}
