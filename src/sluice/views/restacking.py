"""The steps to resubmit a branch that failed with its parent, without the parent's old commits.

They are worked out on each read, because they depend on what has happened to the parent since.
"""

import shlex

from sluice.git import refs, trees
from sluice.git.repository import Repository
from sluice.model.records import Submission
from sluice.model.text import one_line
from sluice.store import submissions
from sluice.store.database import Database
from sluice.views import steps


def advice(repo: Repository, db: Database, s: Submission) -> tuple[list[str], str | None]:
    """The steps, and a note if they do not get as far as submitting it."""
    if (newer := _latest(db, s)).number != s.number:
        return [f"sluice status {newer.number}"], None
    old = submissions.among(db, s.parents).values()
    latest = sorted((_latest(db, parent) for parent in old), key=lambda each: each.number)
    new = [each for each in latest if each.shown_state != "withdrawn"]
    for each in new:
        if each.ended is not None and each.state != "landed":
            note = (
                f"once {one_line(each.branch)} is submitted again,"
                f" `sluice status {s.number}` gives the commands for this branch"
            )
            return [f"sluice status {each.number}"], note
    tip = refs.resolve(repo, f"refs/heads/{s.branch}")
    target = refs.resolve(repo, f"refs/{'remotes' if s.remote else 'heads'}/{s.target_ref}")
    commits = {each.commit for each in (*old, *new)}
    if not (tip and target) or trees.existing(repo, commits) != commits:
        return steps.read_only(s), None

    kept = [target, *(each.commit for each in new)]
    unlanded = set(trees.beyond(repo, [tip], kept))
    own = set(trees.beyond(repo, [tip], [target, *commits]))
    queued = [each for each in new if each.ended is None]
    if own == unlanded:  # it holds nothing that was dropped
        after = f"submit --after {queued[-1].number}" if queued else "submit"
        return [s.command.replace("submit", after, 1)], None
    if not (picks := trees.non_merges(repo, tip, [target, *commits])):
        return [], "it has no commit of its own"
    bases = [each.commit for each in new] if queued else []
    bases = [b for b in bases if not any(trees.contains(repo, o, b) for o in bases if o != b)]
    onto, *others = [base[:12] for base in bases] or [s.target_ref]
    return _move_commands(repo, s, tip, picks, onto, others), None


def _move_commands(
    repo: Repository, s: Submission, tip: str, picks: list[str], onto: str, others: list[str]
) -> list[str]:
    place, parents = steps.locate(s, repo), trees.own_commits(repo, tip, f"{picks[0]}^@")
    if not others and parents.keys() == set(picks) and parents[picks[0]]:
        cut = parents[picks[0]][0][:12]
        return [place.git(shlex.join(["git", "rebase", "--onto", onto, cut, s.branch])), s.command]
    # A rebase would also copy whatever the branch has merged.
    fresh = f"{s.branch}-on-{onto[:7]}"
    commands = [
        shlex.join(["git", "switch", "--no-track", "-c", fresh, onto]),
        *(f"git merge --no-edit {other}" for other in others),
        shlex.join(["git", "cherry-pick", *(pick[:12] for pick in picks)]),
    ]
    return [place.git(*commands), s._replace(branch=fresh).command]


def _latest(db: Database, s: Submission) -> Submission:
    """The newest submission of the same branch, for the same target and from the same host."""
    newest = submissions.newest_of(db, s.branch) or s
    is_same = newest.target == s.target and (newest.host_id == s.host_id or not db.shared)
    return newest if is_same else s
