"""moon's input globs, which have `{a,b}` and are anchored at the root, unlike git's."""

import re
from collections.abc import Iterable

_TOKENS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}
_NOTHING = "(?!)"


def compile_inputs(files: Iterable[str], globs: Iterable[str]) -> re.Pattern[str]:
    """Matches only what these inputs are sure to cover. A file may be a folder."""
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
