"""The package managers of Node.js.

Install scripts may read the project's source, so `install` skips them and `setup` runs them.
"""

import re
from typing import NamedTuple

from sluice.init.files import Files, can_run
from sluice.init.recipe import InstallSteps, needs_whole_tree_if

_MARKER_FILES = {
    "pnpm": ("pnpm-lock.yaml", "pnpm-workspace.yaml"),
    "bun": ("bun.lock", "bun.lockb"),
    "yarn": ("yarn.lock",),
}
_PNPM_BY_LOCKFILE = {"5": "7", "6": "8", "9": "10"}


class Manager(NamedTuple):
    name: str
    command: str
    install: tuple[str, ...]
    setup: tuple[str, ...]
    test_workspaces: str
    """The arguments that run every workspace's test script."""
    execute: str = "run"
    """The arguments that run a dependency's program."""

    @property
    def installation(self) -> InstallSteps:
        return InstallSteps((self.command.split()[0],), self.install, self.setup)


def on_path(files: Files) -> Manager:
    """The project's package manager, run from PATH."""
    name = _name(files)
    return _MANAGERS[name](files, name)


def find(files: Files) -> list[Manager]:
    """The ones to try, in order. npx can fetch a manager that is missing or of another version."""
    usual = on_path(files)
    if usual.name == "npm" or not can_run(files.root, "npx"):
        return [usual]
    command = f"npx --yes --package {_release(files, usual.name)} -- {usual.name}"
    fetched = _MANAGERS[usual.name](files, command)
    found = [usual, fetched] if can_run(files.root, usual.name) else [fetched]
    if _release(files, usual.name).startswith("yarn@"):
        # Yarn 1 refuses a dependency that asks for a newer Node.js, where the others only warn.
        install, *rest = found[0].setup
        found[1:] = [found[0]._replace(setup=(f"{install} --ignore-engines", *rest))]
    return found


def has_workspaces(files: Files) -> bool:
    listed = re.search(r"(?m)^['\"]?packages['\"]?\s*:", files.text("pnpm-workspace.yaml"))
    return bool(listed) or "workspaces" in files.json("package.json")


def _name(files: Files) -> str:
    declared = str(files.json("package.json").get("packageManager")).partition("@")[0]
    locked = (name for name, markers in _MARKER_FILES.items() if files.existing(*markers))
    return declared if declared in _MANAGERS else next(locked, "npm")


def _release(files: Files, name: str) -> str:
    """The npm package that holds the version which the project declares, or was locked with."""
    declared = re.match(rf"{name}@([\d.]+)", str(files.json("package.json").get("packageManager")))
    version = declared[1] if declared else "latest"
    if name == "yarn" and (
        not version.startswith("1.") if declared else files.existing(".yarnrc.yml")
    ):
        # Not every patch release of Yarn is on npm.
        return f"@yarnpkg/cli-dist@{'.'.join(version.split('.')[:2])}"
    if name == "pnpm" and not declared:
        for number in re.findall(r"(?m)^lockfileVersion: '?(\d+)", files.text("pnpm-lock.yaml")):
            version = _PNPM_BY_LOCKFILE.get(number, version)
    return f"{name}@{version}"


def _npm(files: Files, npm: str) -> Manager:
    locked = files.existing("package-lock.json", "npm-shrinkwrap.json")
    fresh = f"{npm} {'ci' if locked else 'install --no-save'} --no-audit --no-fund"
    scripts: tuple[str, ...] = (
        "# The install scripts. `npm rebuild` has another order, and leaves out the last two.",
        f"{npm} rebuild || {fresh}",
        *(
            f"""if grep -q '"{script}"' package.json; then {npm} run {script} --if-present; fi"""
            for script in ("prepublish", "prepare")
        ),
    )
    if re.search(r"(?m)^\s*ignore-scripts\s*=\s*true", files.text(".npmrc")):
        scripts = (f"{npm} rebuild",)  # which still links the programs of workspaces
    install = (f"{fresh} --ignore-scripts",)
    return Manager(
        "npm", npm, install, scripts, "run test --workspaces --if-present", "exec --no --"
    )


def _pnpm(files: Files, pnpm: str) -> Manager:
    frozen = " --frozen-lockfile" if files.existing("pnpm-lock.yaml") else ""
    install = (
        f"{pnpm} install{frozen} --ignore-scripts",
        *needs_whole_tree_if("grep -qs 'type: directory' pnpm-lock.yaml"),
    )
    # Outside a workspace, --recursive would take in every package.json, such as a fixture's.
    setup = f"{pnpm} rebuild --pending{' --recursive' * has_workspaces(files)}"
    return Manager("pnpm", pnpm, install, (setup,), "--recursive run test", "exec")


def _yarn(files: Files, yarn: str) -> Manager:
    if _release(files, "yarn").startswith("yarn@"):
        # Yarn 1 has no way to run, later on, the scripts of dependencies that it skipped.
        setup: tuple[str, ...] = (f"{yarn} install --frozen-lockfile",)
        if has_workspaces(files) and files.existing("yarn.lock"):
            setup += (f"{yarn} check --integrity  # the install passes over workspaces' changes",)
        return Manager("yarn", yarn, (), setup, "workspaces run test")
    fresh = f"{yarn} install{' --immutable' * bool(files.existing('yarn.lock'))}"
    install = (f"{fresh} --mode=skip-build", *needs_whole_tree_if("grep -qs @file: yarn.lock"))
    # A committed cache is not among the files that `install` sees.
    has_cache = files.matching(r"\.yarn/cache/.*\.zip")
    every = "workspaces foreach -A run test"
    return Manager("yarn", yarn, () if has_cache else install, (fresh,), every)


def _bun(files: Files, bun: str) -> Manager:
    # Like Yarn 1, bun cannot run skipped scripts later. By default it makes hard links to its
    # cache, through which a script that patches a dependency would patch it for every run.
    setup = (f"{bun} install --frozen-lockfile --backend=copyfile",)
    return Manager("bun", bun, (), setup, "run --filter '*' test")


_MANAGERS = {"npm": _npm, "pnpm": _pnpm, "yarn": _yarn, "bun": _bun}
