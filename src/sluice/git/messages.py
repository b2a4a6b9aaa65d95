"""The messages of the commits that land."""

import re
from collections.abc import Iterable, Mapping, Sequence

from sluice.git.commits import Commit
from sluice.model.text import one_line

_TRAILER = re.compile(r"[A-Za-z0-9-]+: |\(cherry picked from commit ")
_FROM_GIT = ("Signed-off-by: ", "(cherry picked from commit ")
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
    body = joined([_CO_AUTHOR.sub("", text) for text in texts]).strip()
    return _with_trailers(body or _subject(title), [*credit, *trailers.items()])


def restored(original: Commit, numbers: Sequence[int]) -> str:
    """It keeps the subject, for servers that have rules about those."""
    subject, which = original.message.partition("\n")[0], ", ".join(map(str, numbers))
    return f"{subject}\n\nThis brings back what was reverted of submission {which}.\n"


def joined(texts: Sequence[str]) -> str:
    """Several messages as one, in which the trailers of each are still trailers."""
    if len(texts) == 1:
        return texts[0]
    parts = [_split(text) for text in texts]
    trailers = dict.fromkeys(trailer for _, each in parts for trailer in each)
    return "\n\n".join(filter(None, [*(body for body, _ in parts), "\n".join(trailers)])) + "\n"


def _split(text: str) -> tuple[str, list[str]]:
    """A message's body, and its trailers by git's rule: the last paragraph is all trailers, or a
    quarter of it is and git wrote one of them."""
    before, _, last = text.strip().rpartition("\n\n")
    entries = re.split(r"\n(?![ \t])", last)
    trailers = [entry for entry in entries if _TRAILER.match(entry)]
    from_git = any(trailer.startswith(_FROM_GIT) for trailer in trailers)
    if not before or len(trailers) * (4 if from_git else 1) < len(entries):
        return text.strip(), []
    rest = "\n".join(entry for entry in entries if entry not in trailers)
    return f"{before.rstrip()}\n\n{rest}".rstrip(), trailers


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
    return (text or _subject("")) + ("\n" if _split(text)[1] else "\n\n") + lines
