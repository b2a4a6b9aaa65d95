"""The messages of the commits that land."""

import re
from collections.abc import Iterable, Mapping, Sequence

from sluice.git.commits import Commit
from sluice.text import one_line

_TRAILER = re.compile(r"[A-Za-z0-9-]+: |\s|\(cherry picked from commit ")
_OURS = re.compile(r"(?im)(?<=\n)Sluice-[a-z0-9-]+[ \t]*:.*\n?")
_CO_AUTHOR = re.compile(r"(?im)(?<=\n)Co-authored-by:[ \t]*(.*)\n?")


def merged(title: str, trailers: Mapping[str, str]) -> str:
    return _with_trailers(_subject(title), trailers.items())


def replayed(commit: Commit, trailers: Mapping[str, str]) -> str:
    return _with_trailers(_own_words(commit), trailers.items())


def squashed(title: str, work: Sequence[Commit], trailers: Mapping[str, str]) -> str:
    """The commits' messages in order, and credit for everyone but the first one's author."""
    texts = [_own_words(commit) for commit in work]
    people = [f"{commit.author.name} <{commit.author.email}>" for commit in work]
    people += (person.strip() for text in texts for person in _CO_AUTHOR.findall(text))
    by_address: dict[str, str] = {}
    for person in people:
        by_address.setdefault(person.rpartition("<")[2].lower(), person)
    credit = [("Co-authored-by", person) for person in list(by_address.values())[1:]]
    body = "\n\n".join(filter(None, (_CO_AUTHOR.sub("", text).strip() for text in texts)))
    return _with_trailers(body or _subject(title), [*credit, *trailers.items()])


def _subject(title: str) -> str:
    return one_line(title).strip() or "Land"


def _own_words(commit: Commit) -> str:
    # A commit picked from a landed one has its trailers, which would now be false.
    return _OURS.sub("", commit.message)


def _with_trailers(text: str, trailers: Iterable[tuple[str, str]]) -> str:
    text = text.rstrip()
    lines = "".join(f"{key}: {one_line(value)}\n" for key, value in trailers)
    if not lines:
        return f"{text}\n"
    # Git reads trailers from the last paragraph alone, so join any that are there.
    before, _, last = text.rpartition("\n\n")
    joins = before and not last[0].isspace() and all(map(_TRAILER.match, last.split("\n")))
    return (text or _subject("")) + ("\n" if joins else "\n\n") + lines
