"""How to test one kind of project, and the text of the policy that says so."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sluice.policy import Task


class Recipe(NamedTuple):
    kind: str
    tasks: Mapping[str, Task]
    """Empty where a task runner describes them."""
    programs: tuple[str, ...]
    """What has to be on PATH."""
    setup: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    runner: str | None = None


def render(recipes: Sequence[Recipe], target: str) -> str:
    lines = ["# The checks that sluice runs, each time in a clean checkout, before a branch lands."]
    tests = []
    if runner := recipes[0].runner:
        tests += [f"runner = {_quoted(runner)}", '# targets = ["lint", "test"]  # which tasks']
        tests += ['# ignore = ["*.md"]  # a file that no task reads; otherwise it counts for all']
    if setup := [step for recipe in recipes for step in recipe.setup]:
        tests += [f"setup = {_script(setup)}"]
    if keep := [path for recipe in recipes for path in recipe.keep]:
        tests += [f"keep = {_quoted(keep)}  # survives between runs"]
    tests += ['# env = ["DATABASE_URL"]  # checks get few variables unless they are named here']
    lines += ["", "[tests]", *tests]
    uses = Counter(name for recipe in recipes for name in recipe.tasks)
    for recipe in recipes:
        names = {name: f"{recipe.kind}-{name}" if uses[name] > 1 else name for name in recipe.tasks}
        for name, task in recipe.tasks.items():
            lines += ["", f"[tasks.{names[name]}]", f"run = {_quoted(task.run)}"]
            if task.needs:
                lines += [f"needs = {_quoted([names[need] for need in task.needs])}"]
    key = target if target.isascii() and target.isalnum() else _quoted(target)
    lines += ["", f"[branches.{key}]", '# timeout = "1h"', '# land = "merge"  # or squash, rebase']
    return "\n".join(lines) + "\n"


def _script(steps: list[str]) -> str:
    script = steps[0] if len(steps) == 1 else "\n".join(["set -e", *steps, ""])
    return f"'''\n{script}'''" if len(steps) > 1 and "'''" not in script else _quoted(script)


def _quoted(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
