"""A policy that is not written yet, and its text."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from sluice.config import policy
from sluice.init.recipe import Check, Recipe
from sluice.model.text import one_line

_HEADING = "# The checks that sluice runs, each time in a clean checkout, before a branch lands."


class PolicyDraft(NamedTuple):
    path: str
    recipes: tuple[Recipe, ...]
    target: str
    remote: str | None
    """A remote that the target could land on. It is written as a comment."""

    @property
    def checks(self) -> dict[str, Check]:
        return {name: check for recipe in self.recipes for name, check in recipe.checks.items()}

    @property
    def tasks(self) -> dict[str, Check]:
        """The checks that are not left out."""
        return {name: check for name, check in self.checks.items() if not check.left_out}

    @property
    def used(self) -> list[Recipe]:
        return [recipe for recipe in self.recipes if recipe.is_used]

    def with_checks(self, changed: dict[str, Check]) -> "PolicyDraft":
        return self._replace(recipes=tuple(recipe.with_checks(changed) for recipe in self.recipes))

    @property
    def text(self) -> str:
        tables = [
            [_HEADING],
            _tests_table(self.used),
            *(_task_table(name, check, self.tasks) for name, check in self.checks.items()),
            _branch_table(self.target, self.remote),
        ]
        return "\n\n".join(map("\n".join, tables)) + "\n"


def _tests_table(recipes: Sequence[Recipe]) -> Iterator[str]:
    yield "[tests]"
    if runner := recipes[0].runner:
        yield f"runner = {_quoted(runner)}"
        yield '# targets = ["lint", "test"]  # which tasks'
        yield '# ignore = ["*.md"]  # a file that no task reads; otherwise it counts for all'
    installations = [recipe.installation for recipe in recipes]
    if install := [line for each in installations for line in each.install]:
        yield "# Sees only the dependency files. Its result is used again until they change."
        yield f"install = {_script(install)}"
    if paths := _extra_install_paths(path for each in installations for path in each.install_paths):
        yield f"install_paths = {_quoted(paths)}"
    if setup := [line for each in installations for line in each.setup]:
        yield "# Runs every time, in the whole tree."
        yield f"setup = {_script(setup)}"
    if keep := [path for each in installations for path in each.keep]:
        yield f"keep = {_quoted(keep)}"
    yield '# env = ["DATABASE_URL"]  # checks get few variables unless they are named here'


def _task_table(name: str, check: Check, tasks: dict[str, Check]) -> list[str]:
    lines = [f"[tasks.{name}]", f"run = {_quoted(check.run)}"]
    for key, names in (("needs", check.needs), ("after", check.after)):
        if present := [other for other in names if other in tasks]:
            lines.append(f"{key} = {_quoted(present)}")
    note = [f"# {one_line(check.note)}"] if check.note else []
    return note + [f"# {line}" if check.left_out else line for line in lines]


def _branch_table(target: str, remote: str | None) -> Iterator[str]:
    yield f"[branches.{target if target.isascii() and target.isalnum() else _quoted(target)}]"
    yield '# timeout = "1h"'
    yield '# land = "merge"  # or squash, rebase'
    if remote:
        yield f"# remote = {_quoted(remote)}  # land on {remote}'s branch, and push each landing"


def _extra_install_paths(paths: Iterable[str]) -> list[str]:
    """Patterns for those files that `install` does not see by default."""
    default = GitIgnoreSpec.from_lines(policy.parse(b"tests.command = 'true'").install_paths)
    return ["/" + re.sub(r"[][*?\\]", r"\\\g<0>", p) for p in paths if not default.match_file(p)]


def _script(lines: list[str]) -> str:
    if len(lines) == 1:
        return _quoted(lines[0])
    script = "\n".join(["set -e", *lines, ""])
    fits = "'''" not in script and script.replace("\n", "").isprintable()
    return f"'''\n{script}'''" if fits else _quoted(script)


def _quoted(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
