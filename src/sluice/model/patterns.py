"""Matches paths against lists of patterns, as git matches a .gitignore at the root.

All patterns share one tree with a node per path segment. A path visits only the nodes that could
match it, so its cost does not grow with the number of lists.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

_TOKEN = rb"(?s)\\.|\*+|\[[!^]?+\]?+(?:\[:\w*:\]|\\.|[^\]\\])*+\]|."
_CLASSES = {
    b"alnum": rb"0-9A-Za-z",
    b"alpha": rb"A-Za-z",
    b"blank": rb" \t",
    b"cntrl": rb"\0-\x1f\x7f",
    b"digit": rb"0-9",
    b"graph": rb"!-~",
    b"lower": rb"a-z",
    b"print": rb" -~",
    b"punct": rb"!-/:-@\[-`{-~",
    b"space": rb" \t\n\r",
    b"upper": rb"A-Z",
    b"xdigit": rb"0-9A-Fa-f",
}
_NOTHING = b"(?!)"

_Segment = tuple[bytes, ...]
"""The tokens between two slashes of a pattern."""
_ANY_NAME: _Segment = (b"*",)
_ANY_DEPTH: _Segment = (b"**",)


class _Node:
    """Where patterns have got to, after the same segments."""

    def __init__(self, repeats: bool = False) -> None:
        self.repeats = repeats
        """It follows `**`, so it holds at every depth below."""
        self.children: dict[_Segment, _Node] = {}
        self.by_name: dict[bytes, list[_Node]] = {}
        self.by_ends: dict[tuple[int, int], dict[bytes, list[tuple[re.Pattern[bytes], _Node]]]] = {}
        """Children with wildcards, by the lengths and then the text of their two literal ends."""
        self.any_path, self.folder_only = _Rule(), _Rule()
        self.lists_below: set[str] = set()
        """The lists that have a longer pattern through this node, other than a negation."""

    def child(self, segment: _Segment) -> "_Node":
        if segment in self.children:
            return self.children[segment]
        node = self.children[segment] = _Node(repeats=segment == _ANY_DEPTH)
        wild = [index for index, token in enumerate(segment) if token[:1] in b"*?["]
        if not wild:
            self.by_name.setdefault(_literal(segment), []).append(node)
        elif not node.repeats:
            start, end = _literal(segment[: wild[0]]), _literal(segment[wild[-1] + 1 :])
            alike = self.by_ends.setdefault((len(start), len(end)), {})
            alike.setdefault(start + end, []).append((_compile(segment), node))
        return node

    def after(self, name: bytes) -> Iterator["_Node"]:
        yield from self.by_name.get(name, ())
        for (start, end), alike in self.by_ends.items():
            for regex, node in alike.get(name[:start] + name[len(name) - end :], ()):
                if regex.fullmatch(name):
                    yield node


class _Rule:
    """One pattern, with its last position in each list that has it."""

    def __init__(self) -> None:
        self.plain: dict[str, int] = {}
        self.negated: dict[str, int] = {}


class _Folder(NamedTuple):
    nodes: frozenset[_Node]
    """Where to go on from, for a name in it."""
    lists: frozenset[str]
    """Those that match it or a folder above it, and so all that it holds."""


class Matcher:
    """Many named lists. Paths are relative to the root, with no slash at either end."""

    def __init__(self, lists: Mapping[str, Iterable[str]]) -> None:
        self._root = _Node()
        for name, patterns in lists.items():
            for position, pattern in enumerate(patterns):
                self._add(name, position, pattern)
        self._folders = {"": _Folder(_with_any_depth([self._root]), frozenset())}
        self._decided: dict[tuple[frozenset[str], frozenset[_Rule]], frozenset[str]] = {}
        # Equal answers are one object, so looking one up never compares all its names.
        self._answers: dict[frozenset[str], frozenset[str]] = {}

    def matching(self, path: str, is_folder: bool = False) -> frozenset[str]:
        """The names of the lists that match `path`. Git takes a submodule for a folder."""
        if is_folder:
            return self._folder(path).lists
        above, _, name = path.rpartition("/")
        folder = self._folder(above)
        return self._decide(folder.lists, [node.any_path for node in _step(folder, name)])

    def matching_inside(self, path: str) -> frozenset[str]:
        """The lists that could match something in this folder, whatever it holds."""
        folder = self._folder(path)
        return folder.lists.union(*(node.lists_below for node in folder.nodes))

    def _add(self, name: str, position: int, pattern: str) -> None:
        if pattern.startswith("#"):
            return
        node, negated = self._root, pattern.startswith("!")
        segments, folder_only = _parse(pattern.removeprefix("!"))
        for segment in segments:
            if not negated:
                node.lists_below.add(name)
            node = node.child(segment)
        rule = node.folder_only if folder_only else node.any_path
        (rule.negated if negated else rule.plain)[name] = position

    def _folder(self, path: str) -> _Folder:
        unseen = []
        while path not in self._folders:
            unseen.append(path)
            path = path.rpartition("/")[0]
        folder = self._folders[path]
        for path in reversed(unseen):
            reached = _step(folder, path.rpartition("/")[2])
            rules = [rule for node in reached for rule in (node.any_path, node.folder_only)]
            nodes = _with_any_depth([*reached, *(node for node in folder.nodes if node.repeats)])
            folder = self._folders[path] = _Folder(nodes, self._decide(folder.lists, rules))
        return folder

    def _decide(self, above: frozenset[str], matched: list[_Rule]) -> frozenset[str]:
        """A list's last matching pattern decides, unless it has matched a folder above."""
        rules = frozenset(rule for rule in matched if rule.plain or rule.negated)
        if (above, rules) not in self._decided:
            found = {
                name
                for rule in rules
                for name, position in rule.plain.items()
                if all(other.negated.get(name, -1) < position for other in rules)
            }
            answer = above if found <= above else above | found
            self._decided[above, rules] = self._answers.setdefault(answer, answer)
        return self._decided[above, rules]


class Ignore:
    """The policy's `ignore`. An ignored file goes untested, so here a negation always holds.

    In git it has no effect inside a folder that an earlier pattern matched.
    """

    def __init__(self, patterns: tuple[str, ...]) -> None:
        negations = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
        self._matcher = Matcher({"ignored": patterns, "negated": negations})

    def matches(self, path: str, is_folder: bool = False) -> bool:
        if is_folder and "negated" in self._matcher.matching_inside(path):
            return False
        return self._matcher.matching(path, is_folder) == {"ignored"}


def owner(path: str, folders: Collection[str]) -> str | None:
    """The deepest of `folders` that holds `path`. The root owns nothing: all can read its files."""
    while path:
        if path in folders:
            return path
        path = os.path.dirname(path)
    return None


def _step(folder: _Folder, name: str) -> list[_Node]:
    encoded = os.fsencode(name)  # git's `?` stands for one byte
    return [child for node in folder.nodes for child in node.after(encoded)]


def _with_any_depth(nodes: list[_Node]) -> frozenset[_Node]:
    """`**` can also stand for no folder at all."""
    return frozenset(nodes + [n.children[_ANY_DEPTH] for n in nodes if _ANY_DEPTH in n.children])


def _parse(pattern: str) -> tuple[list[_Segment], bool]:
    """Its segments from the root, and whether it matches only folders."""
    tokens = re.findall(_TOKEN, os.fsencode(pattern))
    while tokens[-1:] == [b" "]:
        tokens.pop()
    if folder_only := tokens[-1:] == [b"/"]:
        tokens.pop()
    anchored = b"/" in b"".join(tokens)
    parts: list[list[bytes]] = [[]]
    for token in tokens[tokens[:1] == [b"/"] :]:
        if token in (b"/", rb"\/"):
            parts.append([])
        else:
            parts[-1].append(token[:2] if token.startswith(b"*") else token)
    segments = [] if anchored else [_ANY_DEPTH]
    for segment in map(tuple, parts):
        if segment != _ANY_DEPTH or segments[-1:] != [_ANY_DEPTH]:
            segments.append(segment)
    # A last `**` matches what a folder holds, and not the folder itself.
    return segments + [_ANY_NAME] * (segments[-1] == _ANY_DEPTH), folder_only


def _literal(tokens: Iterable[bytes]) -> bytes:
    # No name holds a NUL, and git matches nothing with a pattern that ends in a lone backslash.
    return b"".join(token.removeprefix(b"\\") or b"\0" for token in tokens)


def _compile(segment: _Segment) -> re.Pattern[bytes]:
    pieces = [b""]
    for token in segment:
        if token.startswith(b"*"):
            pieces.append(b"")
        elif token.startswith(b"["):
            pieces[-1] += _bracket(token)
        else:
            pieces[-1] += b"." if token == b"?" else re.escape(_literal([token]))
    # Each middle piece takes its first place and keeps it, or `*a*a*a*b` could take hours.
    middle = b"".join(b"(?>.*?%b)" % piece for piece in pieces[1:-1])
    return re.compile(pieces[0] + middle + (b".*" + pieces[-1] if pieces[1:] else b""), re.DOTALL)


def _bracket(token: bytes) -> bytes:
    if token == b"[":
        return _NOTHING  # it is never closed
    negated, members = token[1:2] in b"!^", b""
    items = re.findall(rb"(?s)\[:(\w*):\]|\\?(.)(?:-\\?(.))?", token[1 + negated : -1])
    for name, first, last in items:
        if not first and name not in _CLASSES:
            return _NOTHING
        members += rb"\x%02x-\x%02x" % (ord(first), ord(max(first, last))) if first else b""
        members += _CLASSES.get(name, b"")
    return b"[%b%b]" % (b"^" * negated, members)
