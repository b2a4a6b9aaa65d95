"""The policy: what a repository's checks are, and how each target lands."""

import graphlib
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, NoReturn

from sluice.config.toml_table import TomlTable, nearest
from sluice.model.errors import SluiceError
from sluice.model.graphs import SETUP, closure
from sluice.model.runner_names import RUNNERS

PATH = ".config/sluice.toml"
MAX_BYTES = 256 * 1024
MAX_TASKS = 1000
_TESTS_KEYS = """
runner command targets install install_paths setup keep copy rewrites env ignore jobs
"""
_DEPENDENCY_FILES = """
package.json package.json5 package.yaml package-lock.json npm-shrinkwrap.json .npmrc
pnpm-lock.yaml pnpm-workspace.yaml .pnpmfile.* yarn.lock .yarnrc .yarnrc.yml
/.yarn/releases/ /.yarn/plugins/ bun.lock bun.lockb bunfig.toml patches/
pyproject.toml setup.py setup.cfg uv.lock uv.toml poetry.lock poetry.toml pylock*.toml
*requirements*.txt *requirements*.in *constraints*.txt requirements/
.python-version .node-version .nvmrc .tool-versions .prototools mise.toml .mise.toml mise.lock
"""


class TaskConfig(NamedTuple):
    run: str
    paths: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    timeout: int | None = None
    """Seconds for this task alone. The run's timeout applies as well."""


class TargetPolicy(NamedTuple):
    parallel: int = 4
    batch: int = 64
    timeout: int = 3600
    flaky: tuple[str, ...] = ()
    land: str = "merge"
    remote: str | None = None


class Policy(NamedTuple):
    source: str
    runner: str
    tasks: Mapping[str, TaskConfig]
    """Empty where a task runner's own settings describe them."""
    targets: tuple[str, ...]
    """Which of such a runner's tasks to test; empty for its default."""
    install: str | None
    """Installs dependencies. It sees only `install_paths`, so its result can be used again."""
    install_paths: tuple[str, ...]
    setup: str | None
    keep: tuple[str, ...]
    copy: tuple[str, ...]
    rewrites: tuple[str, ...]
    env: tuple[str, ...]
    ignore: tuple[str, ...]
    jobs: int | None
    branches: Mapping[str, TargetPolicy]

    def with_needs(self, names: Iterable[str]) -> set[str]:
        """`names`, and every task whose output they use, however indirectly."""
        return set(closure(names, lambda name: self.tasks[name].needs))


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        _refuse(f"is over the limit of {MAX_BYTES // 1024} KiB; move long commands into scripts")


def _refuse(problem: str) -> NoReturn:
    raise SluiceError("bad-policy", f"{PATH}: {problem}", [f"$EDITOR {PATH}"])


def parse(content: bytes) -> Policy:
    check_size(len(content))
    root = TomlTable.parse(content, _refuse).allow(("tests", "tasks", "branches"))
    tests = root.table("tests").allow(_TESTS_KEYS.split())
    runner, tasks = _checks(root, tests)
    branches, source = root.table("branches"), content.decode("utf-8-sig")
    return Policy(
        source=source,
        runner=runner,
        tasks=tasks,
        targets=tests.texts("targets"),
        install=tests.text("install"),
        install_paths=(*_DEPENDENCY_FILES.split(), *_patterns(tests, "install_paths")),
        setup=tests.text("setup"),
        keep=_keep(tests, source),
        copy=_copy(tests),
        rewrites=_patterns(tests, "rewrites"),
        env=tests.texts("env"),
        ignore=_patterns(tests, "ignore"),
        jobs=tests.count("jobs", 1, 1024),
        branches={name: _branch(branches.table(name), tasks) for name in branches.values},
    )


def _keep(tests: TomlTable, source: str) -> tuple[str, ...]:
    patterns = _patterns(tests, "keep")
    # The `init` of 0.1.0 wrote this line. Nobody chose it, and kept packages give wrong verdicts.
    if re.search(r"(?m)^keep = .*  # survives between runs\r?$", source):
        return tuple(pattern for pattern in patterns if pattern not in (".venv", "node_modules"))
    return patterns


def _copy(tests: TomlTable) -> tuple[str, ...]:
    paths = tests.texts("copy")
    for path in paths:
        if {"", "..", ".git"} & set(path.lower().split("/")) or "\0" in path:
            tests.reject("copy", f"has {path!r}; name a file by its path from the root, as .env")
    return paths


def _checks(root: TomlTable, tests: TomlTable) -> tuple[str, dict[str, TaskConfig]]:
    command, tables = tests.text("command"), root.table("tasks")
    runner = tests.choice("runner", RUNNERS) or ("command" if command else "tasks")
    if command and runner != "command":
        tests.reject("command", f'is not used by runner = "{runner}"; remove one of them')
    if tables.values and runner != "tasks":
        root.reject("tasks", f"is not used by the {runner} runner; remove one of them")
    if "targets" in tests.values and runner in ("command", "tasks"):
        tests.reject("targets", f"is not used by the {runner} runner; remove it")
    if runner == "command":
        return runner, {"test": TaskConfig(command or tests.reject("command", "is missing"))}
    if runner == "tasks" and not tables.values:
        root.reject("tasks", 'is missing: add [tasks.NAME] with run = "...", or [tests] command')
    if len(tables.values) > MAX_TASKS:
        root.reject("tasks", f"has more than {MAX_TASKS} entries; join some of them")
    tasks = {name: _task(tables, name) for name in tables.values}
    try:
        graphlib.TopologicalSorter({n: t.needs + t.after for n, t in tasks.items()}).prepare()
    except graphlib.CycleError as error:
        cycle = " → ".join(reversed(error.args[1]))
        root.reject("tasks", f"wait for each other: {cycle}; drop one `needs` or `after`")
    return runner, tasks


def _task(tables: TomlTable, name: str) -> TaskConfig:
    if not (name.isprintable() and name and name == name.strip() and len(name) <= 100):
        tables.reject(name, "needs a name of 1 to 100 printing characters, with no space around it")
    if name == SETUP:
        tables.reject(name, "is a name that sluice's reports use; choose another")
    table = tables.table(name).allow(TaskConfig._fields)
    return TaskConfig(
        run=table.text("run") or table.reject("run", "is missing"),
        paths=_patterns(table, "paths"),
        needs=_task_names(table, "needs", tables.values),
        after=_task_names(table, "after", tables.values),
        timeout=table.duration("timeout"),
    )


def _patterns(table: TomlTable, key: str) -> tuple[str, ...]:
    patterns = table.texts(key)
    for pattern in patterns:
        if not _is_pattern(pattern):
            table.reject(key, f"has {pattern!r}; write it as in a .gitignore at the root")
    return patterns


def _is_pattern(pattern: str) -> bool:
    if pattern.startswith(("./", "../", "#")):
        return False  # git would accept it, and match nothing
    if not set(pattern) & set("\\[!"):
        return True  # nothing else can be malformed, and pathspec is slow to import
    from pathspec import GitIgnoreSpec

    try:
        return bool(GitIgnoreSpec.from_lines([pattern]))
    except (ValueError, re.error):
        return False


def _task_names(table: TomlTable, key: str, known: Mapping[str, object]) -> tuple[str, ...]:
    names = table.texts(key)
    for name in names:
        if known and name not in known:
            guess = nearest(name, known)
            table.reject(key, f"names {name!r}, which is not a task; the nearest is `{guess}`")
    return names


def _branch(table: TomlTable, tasks: Mapping[str, TaskConfig]) -> TargetPolicy:
    table.allow(TargetPolicy._fields)
    default = TargetPolicy()
    return TargetPolicy(
        parallel=table.count("parallel", 1, 1024) or default.parallel,
        batch=table.count("batch", 1, 1024) or default.batch,
        timeout=table.duration("timeout") or default.timeout,
        flaky=_task_names(table, "flaky", tasks),
        land=table.choice("land", ("merge", "squash", "rebase")) or default.land,
        remote=table.text("remote"),
    )
