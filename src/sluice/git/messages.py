"""Writes the messages of the commits that land, and folds fixups into their commits."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from sluice.git.commits import Commit
from sluice.model.text import one_line

_TRAILER = re.compile(r"[A-Za-z0-9-]+: |\(cherry picked from commit ")
_FROM_GIT = ("Signed-off-by: ", "(cherry picked from commit ")
_OURS = re.compile(r"(?im)(?<=\n)Sluice-[a-z0-9-]+[ \t]*:.*\n?")
_CO_AUTHOR = re.compile(r"(?im)(?<=\n)Co-authored-by:[ \t]*(.*)\n?")
_FIXUP = r"(?:(?:fixup|squash|amend)! +)+"
_SHORTEST_ID = 4
_Groups = dict[str, list[Commit]]


def merged(title: str, trailers: Mapping[str, str]) -> str:
    return _with_trailers(_subject(title), trailers.items())


def replayed(commit: Commit, trailers: Mapping[str, str]) -> str:
    return _with_trailers(_without_our_trailers(commit), trailers.items())


def squashed(title: str, work: Sequence[Commit], trailers: Mapping[str, str]) -> str:
    """The commits' messages in order, and credit for everyone but the first one's author."""
    texts = [_without_our_trailers(commit) for commit in work]
    people = [f"{commit.author.name} <{commit.author.email}>" for commit in work]
    people += (person.strip() for text in texts for person in _CO_AUTHOR.findall(text))
    by_address: dict[str, str] = {}
    for person in people:
        by_address.setdefault(person.rpartition("<")[2].lower(), person)
    credit = [("Co-authored-by", person) for person in list(by_address.values())[1:]]
    body = _joined([_CO_AUTHOR.sub("", text) for text in texts]).strip()
    return _with_trailers(body or _subject(title), [*credit, *trailers.items()])


def restored(original: Commit, numbers: Sequence[int]) -> str:
    """It keeps the subject, for servers that have rules about those."""
    subject, which = original.message.partition("\n")[0], ", ".join(map(str, numbers))
    return f"{subject}\n\nThis brings back what was reverted of submission {which}.\n"


def group_fixups(work: Sequence[Commit]) -> list[list[Commit]]:
    """Each commit followed by its fixups, as `git rebase --autosquash` finds them."""
    groups: list[list[Commit]] = []
    by_subject: _Groups = {}
    by_id: _Groups = {}
    for commit in work:
        subject = " ".join(commit.message.partition("\n\n")[0].split())
        marks = re.match(_FIXUP, subject)
        group = _fixup_target(subject[marks.end() :], by_subject, by_id) if marks else None
        if group is None:
            groups.append(group := [])
        group.append(commit)
        by_subject.setdefault(subject, group)
        by_id[commit.id] = group
    return groups


def _fixup_target(name: str, by_subject: _Groups, by_id: _Groups) -> list[Commit] | None:
    """By its whole subject, else by its id, else by the start of its subject."""
    ids = by_id if len(name) >= _SHORTEST_ID else {}
    starts = (
        group for key, group in chain(ids.items(), by_subject.items()) if key.startswith(name)
    )
    return by_subject.get(name) or next(starts, None)


def fold_fixups(group: Sequence[Commit]) -> Commit:
    """The group's first commit, with the message that they have together."""
    first, *rest = group
    # A fixup of a commit that has already landed stays a commit of its own.
    messages = [re.sub(f"^{_FIXUP}", "Follow up: ", first.message)]
    for commit in rest:
        body = commit.message.partition("\n\n")[2]
        if commit.message.startswith("amend!") and body.strip():
            messages = [body]
        elif commit.message.startswith("squash!") and body.strip():
            messages.append(body)
    return first._replace(message=_joined(messages))


def _joined(texts: Sequence[str]) -> str:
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


def _without_our_trailers(commit: Commit) -> str:
    # A commit picked from a landed one has its trailers, which would now be false.
    return _OURS.sub("", commit.message)


def _with_trailers(text: str, trailers: Iterable[tuple[str, str]]) -> str:
    text = text.rstrip()
    lines = "".join(f"{key}: {one_line(value)}\n" for key, value in trailers)
    if not lines:
        return f"{text}\n"
    # Git reads trailers from the last paragraph alone, so join any that are there.
    return (text or _subject("")) + ("\n" if _split(text)[1] else "\n\n") + lines
