"""Groups `fixup!`, `squash!` and `amend!` commits with those that they are meant for."""

import re
from collections.abc import Sequence
from itertools import chain

from sluice.git.commits import Commit
from sluice.git.messages import joined

_MARKS = r"(?:(?:fixup|squash|amend)! +)+"
_SHORTEST_ID = 4
_Groups = dict[str, list[Commit]]


def grouped(work: Sequence[Commit]) -> list[list[Commit]]:
    """Each other commit, followed by its own, as `git rebase --autosquash` finds them."""
    groups: list[list[Commit]] = []
    by_subject: _Groups = {}
    by_id: _Groups = {}
    for commit in work:
        subject = " ".join(commit.message.partition("\n\n")[0].split())
        marks = re.match(_MARKS, subject)
        group = _meant(subject[marks.end() :], by_subject, by_id) if marks else None
        if group is None:
            groups.append(group := [])
        group.append(commit)
        by_subject.setdefault(subject, group)
        by_id[commit.id] = group
    return groups


def _meant(name: str, by_subject: _Groups, by_id: _Groups) -> list[Commit] | None:
    """By its whole subject, else by its id, else by the start of its subject."""
    ids = by_id if len(name) >= _SHORTEST_ID else {}
    starts = (
        group for key, group in chain(ids.items(), by_subject.items()) if key.startswith(name)
    )
    return by_subject.get(name) or next(starts, None)


def folded(group: Sequence[Commit]) -> Commit:
    """The group's first commit, with the message that they have together."""
    first, *rest = group
    # One whose commit has landed already can only stand by itself.
    messages = [re.sub(f"^{_MARKS}", "Follow up: ", first.message)]
    for commit in rest:
        body = commit.message.partition("\n\n")[2]
        if commit.message.startswith("amend!") and body.strip():
            messages = [body]
        elif commit.message.startswith("squash!") and body.strip():
            messages.append(body)
    return first._replace(message=joined(messages))
