"""Projects with a package.json, and the task runners that usually come with one."""

from typing import NamedTuple

from sluice.init.files import Files, table
from sluice.init.recipe import Recipe
from sluice.policy import Task

_RUNNERS = {
    "moon": (".moon/workspace.", ".config/moon/workspace."),
    "turbo": ("turbo.json",),
    "nx": ("nx.json",),
}
_STATIC_CHECKS = ("lint", "typecheck", "type-check", "check-types")
_PLACEHOLDER = "no test specified"  # what `npm init` writes


class _Manager(NamedTuple):
    name: str
    install: str
    test_workspaces: str


def task_runner(files: Files) -> Recipe | None:
    for runner, beginnings in _RUNNERS.items():
        if not any(path.startswith(beginnings) for path in files.paths):
            continue
        if not files.among("package.json"):
            return Recipe(runner, {}, (runner,), runner=runner)
        manager = _manager(files)
        return Recipe(runner, {}, (manager.name,), (manager.install,), ("node_modules",), runner)
    return None


def scripts(files: Files) -> Recipe | None:
    package, manager = files.json("package.json"), _manager(files)
    known = table(package, "scripts")
    commands = {name: f"{manager.name} run {name}" for name in _STATIC_CHECKS if name in known}
    # Without CI, some test runners wait for changes to files.
    if _PLACEHOLDER not in str(known.get("test", _PLACEHOLDER)):
        commands["test"] = f"CI=true {manager.name} run test"
    elif "workspaces" in package or files.among("pnpm-workspace.yaml"):
        commands["test"] = f"CI=true {manager.test_workspaces}"
    build = {"build": Task(f"{manager.name} run build")} if "build" in known else {}
    tasks = build | {name: Task(command, needs=(*build,)) for name, command in commands.items()}
    if not tasks:
        return None
    return Recipe(manager.name, tasks, (manager.name,), (manager.install,), ("node_modules",))


def _manager(files: Files) -> _Manager:
    name, _, version = str(files.json("package.json").get("packageManager", "")).partition("@")
    if name == "pnpm" or (not name and files.among("pnpm-lock.yaml", "pnpm-workspace.yaml")):
        frozen = " --frozen-lockfile" if files.among("pnpm-lock.yaml") else ""
        return _Manager("pnpm", f"pnpm install{frozen}", "pnpm --recursive run test")
    if name == "yarn" or (not name and files.among("yarn.lock")):
        if files.among(".yarnrc.yml") or version[:2] not in ("", "1."):
            return _Manager(
                "yarn", "yarn install --immutable", "yarn workspaces foreach -A run test"
            )
        return _Manager("yarn", "yarn install --frozen-lockfile", "yarn workspaces run test")
    # Unlike `npm ci`, this does not begin by deleting node_modules.
    install = "npm install --no-save --no-audit --no-fund"
    return _Manager("npm", install, "npm run test --workspaces --if-present")
