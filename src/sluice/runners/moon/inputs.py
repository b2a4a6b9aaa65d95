"""Which of moon's tasks a file matters to, and whether their hashes cover it.

moon follows only a task's `inputs` and `deps`. But a project uses the files of those that it
`dependsOn`, whether or not its tasks say so.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from sluice.git.trees import TreeChange
from sluice.model.patterns import owner
from sluice.runners import selection
from sluice.runners.planning import Graph, with_dependents
from sluice.runners.protocol import PlannedTask

_TOKENS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}
_NOTHING = "(?!)"


class TaskInputs:
    def __init__(self, projects: list[Any], described: Mapping[str, Any], tested: Graph) -> None:
        """`projects` and `described` are moon's own descriptions. Internal tasks may have none."""
        self._tested = tested
        self._owners = {project["source"]: project["id"] for project in projects}
        self.graph = _with_projects(tested, {project["id"]: _uses(project) for project in projects})
        """The tested tasks and the projects, each with all that can affect it as its needs."""
        self.globs: dict[str, list[str]] = {}
        self._by_folder: dict[str, dict[re.Pattern[str], set[str]]] = {}
        """Each input once, however many tasks share it, under the folder that it starts with."""
        self._whole: dict[str, re.Pattern[str]] = {}
        """All of a task's inputs, less its negated ones."""
        self._hashed: dict[tuple[frozenset[str], str | None], bool] = {}
        for name in tested.keys() & described.keys():
            files, globs = (list(described[name].get(k, ())) for k in ("inputFiles", "inputGlobs"))
            self.globs[name] = files + globs
            self._whole[name] = compile_inputs(files, globs)
            for file in files:
                self._add(name, file, compile_inputs([file], []))
            for glob in globs:
                # A glob for all files does not count as declaring any one of them.
                if not glob.startswith("!") and glob not in ("**/*", "**"):
                    self._add(name, glob, compile_inputs([], [glob]))

    def covers(self, path: str) -> bool:
        return bool(self._readers(path))

    def projects_of(self, changes: Iterable[TreeChange]) -> set[str]:
        """The projects whose dependents these changes matter to, whichever task declares them."""
        declared = [change for change in changes if self.covers(change.path)]
        return {self._owners[folder] for folder in selection.touched(declared, self._owners)}

    def is_hashed(self, path: str) -> bool:
        """Whether the file is in the hash of every task that it matters to."""
        if not (readers := self._readers(path)):
            return False
        folder = owner(path, self._owners)
        if (readers, folder) not in self._hashed:
            changed = readers | {self._owners[folder]} if folder else readers
            reached = with_dependents(self.graph, changed) & self._tested.keys()
            self._hashed[readers, folder] = reached <= with_dependents(self._tested, readers)
        return self._hashed[readers, folder]

    def _add(self, task: str, text: str, pattern: re.Pattern[str]) -> None:
        folder = re.split(r"[^/]*[*?{\[<(]", text)[0].rstrip("/")
        self._by_folder.setdefault(folder, {}).setdefault(pattern, set()).add(task)

    def _readers(self, path: str) -> frozenset[str]:
        """The tasks that are sure to have the file as an input."""
        parts = path.split("/")
        if "node_modules" in parts or not is_listable(path):
            return frozenset()
        found: set[str] = set()
        for depth in range(len(parts) + 1):
            for pattern, names in self._by_folder.get("/".join(parts[:depth]), {}).items():
                if pattern.match(path):
                    found |= names
        return frozenset(name for name in found if self._whole[name].match(path))


def is_listable(path: str) -> bool:
    """moon reads changed files as lines of UTF-8, or as JSON if they begin with a brace."""
    return path.isprintable() and path == path.strip() and not path.startswith("{")


def _uses(project: dict[str, Any]) -> list[str]:
    # moon infers one on the root from any task's `deps`. A root task may read every file.
    found = project.get("dependencies", ())
    return [
        other["id"] for other in found if (other["source"], other["scope"]) != ("implicit", "root")
    ]


def _with_projects(tasks: Graph, uses: Mapping[str, list[str]]) -> Graph:
    """A task's name has a colon and a project's has none, so the two can share a graph."""
    needs = {project: list(others) for project, others in uses.items()}
    for name, task in tasks.items():
        project = name.partition(":")[0]
        needs[name] = [*task.needs, *uses[project]]
        needs[project].append(name)
    return {name: PlannedTask(name, tuple(found)) for name, found in needs.items()}


def compile_inputs(files: Iterable[str], globs: Iterable[str]) -> re.Pattern[str]:
    """Matches only what these inputs are sure to cover. A file may be a folder.

    A glob library would not do: it takes a `!` glob in moon's rarer syntax to exclude nothing.
    """
    included = [f"{re.escape(file)}(?:/.*)?" for file in files]
    excluded = []
    for glob in globs:
        if glob.startswith("!"):
            excluded.append(_translate(glob[1:]) or ".*")
        else:
            included.append(_translate(glob) or _NOTHING)
    unless, pattern = "|".join(excluded) or _NOTHING, "|".join(included) or _NOTHING
    return re.compile(rf"(?!(?:{unless})\Z)(?:{pattern})\Z", re.DOTALL)


def _translate(glob: str) -> str | None:
    """None for the rarer syntax: repetitions, flags and escapes."""
    pattern, depth = "", 0
    for token in re.findall(r"\*\*/?|\[!?[\w.-]+\]|.", glob, re.DOTALL):
        depth += (token == "{") - (token == "}")
        if token in ("<", "(", "[", "$", "\\"):
            return None
        if token.startswith("["):
            pattern += token.replace("[!", "[^/")
        else:
            pattern += "|" if token == "," and depth else _TOKENS.get(token, re.escape(token))
    try:
        return re.compile(pattern).pattern
    except re.error:
        return None
