"""Refuses a branch that has removed or withdrawn commits, or would rewrite the upstream's."""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from sluice.git import config, patches, reflog, refs, trees
from sluice.git.repository import Repository
from sluice.git.targets import Tip
from sluice.model.errors import SentBack
from sluice.model.records import Submission
from sluice.model.text import listing, one_line
from sluice.queue.history import fix_commands
from sluice.queue.history.carried import BranchCommits, ancestors, heads
from sluice.queue.history.past import Past
from sluice.store import landings
from sluice.store.database import Database
from sluice.store.landings import PastLanding

KINDS = ("removed", "withdrawn")
"""The kinds that only an operator may `--allow`."""
_RECENT_SECS = 30 * 86400


class BranchHistory(NamedTuple):
    repo: Repository
    tip: Tip
    past: Past
    submission: Submission
    own: BranchCommits
    held: list[Submission]
    """Every submission of one of `own`, oldest first."""
    once_held: Sequence[Submission] = ()
    """Those that it held before a rebase. It may still have copies of their commits."""

    def landed(self) -> tuple[list[PastLanding], list[PastLanding]]:
        """The related landings whose work the target still has, and those that were removed."""
        related = self.past.related(self.held)
        moved = [each for each in related if each.after in self.past.removed]
        sharing = [each for each in moved if self.shared([each])] if self.shared(moved) else []
        gone = sorted(each for each in sharing if _was_removed(self.repo, self.tip.commit, each))
        return list(related.difference(gone)), gone

    def included(self, queued: Collection[str]) -> list[str]:
        """Its newest commits whose work has landed, or is in one of the `queued` commits.

        After a squash or rebase git cannot tell, and a merge would bring back reverted work.
        """
        return self.holding([*queued, *(each.commit for each in self.landed()[0])])

    def holding(self, commits: Collection[str]) -> list[str]:
        """Its newest commits that one of `commits` holds too."""
        return heads(self.own, self.shared_with(commits))

    def shared(self, landed: Collection[PastLanding]) -> set[str]:
        return self.shared_with([each.commit for each in landed])

    def shared_with(self, commits: Collection[str]) -> set[str]:
        """Its commits that one of `commits` holds too."""
        if not (self.own and commits):
            return set()
        newest = islice(self.own, 1)
        return self.own.keys() - trees.beyond(self.repo, newest, [self.tip.commit, *commits])


def once_held(
    repo: Repository, db: Database, tip: Tip, name: str, own: BranchCommits
) -> list[Submission]:
    """It starts no git unless the branch has been rewritten and something has been withdrawn."""
    former = reflog.former_values(repo, f"refs/heads/{name}")
    if not (former and landings.last_withdrawal(db, tip.target, db.now() - _RECENT_SECS)):
        return []
    dropped = trees.beyond(repo, former, [tip.commit, *islice(own, 1)])
    return landings.of_commits(db, tip.target, dropped)


def check(branch: BranchHistory) -> None:
    """Raises SentBack. It starts no git unless something was removed, withdrawn or fetched."""
    allowed, withdrawn = branch.submission.allowed or (), _withdrawn(branch)
    upstream = upstream_of(branch.repo, branch.tip)
    if not (branch.past.removed or withdrawn or upstream):
        return
    present, gone = branch.landed()
    removed = branch.shared(gone) | branch.past.removed.intersection(branch.own)
    # A plain `git rebase` gives removed commits new ids.
    if former := branch.past.former_tips & branch.past.removed:
        removed |= patches.copied(branch.repo, former, branch.submission.commit, branch.tip.commit)
    # A landing that was rewritten may have been built on the very commits that were removed.
    intact = [each for each in present if each.after not in branch.past.removed]
    landed = branch.shared(intact) | (branch.shared(present) - removed)

    def first_missing(commits: set[str]) -> str | None:
        wanted = commits - landed
        for head in heads(branch.own, wanted):
            for commit in patches.lacking(branch.repo, branch.tip.commit, head):
                if commit in wanted:
                    return commit
        return None

    if "removed" not in allowed and (commit := first_missing(removed)):
        whose = f"the work of #{gone[0].number}" if gone else commit[:10]
        what = f"{whose}, which was removed from {one_line(branch.tip.target)}"
        raise _refusal(branch, "removed", what, removed | landed)
    for other in () if "withdrawn" in allowed else withdrawn:
        if first_missing(theirs := _work_of(branch, other)):
            what = f"the commit of #{other.number} ({one_line(other.branch)}), which was withdrawn"
            all_withdrawn = theirs.union(*(_work_of(branch, each) for each in withdrawn))
            # The other branch may have been cut from this one, which must keep its own work.
            mine = reflog.made_on(branch.repo, branch.submission.branch)
            mine -= {each.commit for each in withdrawn}
            raise _refusal(branch, "withdrawn", what, (all_withdrawn - mine) | landed)
    if upstream:
        published = branch.shared_with([upstream[1]])
        if published - landed:
            raise _upstream_refusal(branch, upstream[0], published)


def upstream_of(repo: Repository, tip: Tip) -> tuple[str, str] | None:
    """The name and commit of the target's upstream, if a landing could rewrite its commits."""
    if tip.remote or tip.settings.land == "merge":
        return None
    settings = config.read(repo)
    remote = settings.get(f"branch.{tip.target}.remote", "origin")
    there = settings.get(f"branch.{tip.target}.merge", tip.target).removeprefix("refs/heads/")
    commit = refs.resolve(repo, f"refs/remotes/{remote}/{there}")
    return (f"{remote}/{there}", commit) if commit and commit != tip.commit else None


def _withdrawn(branch: BranchHistory) -> list[Submission]:
    """Other branches' withdrawn submissions, except those that were replaced or resubmitted."""
    name, number, own = branch.submission.branch, branch.submission.number, branch.own
    held = sorted([*branch.held, *branch.once_held], key=lambda s: s.number)
    latest = {s.commit: s for s in held if s.number != number}
    newest = {s.branch: s for s in held}
    first = {s.commit: s for s in reversed(held)}
    return [
        s
        for s in latest.values()
        # A commit belongs to the branch that first submitted it.
        if s.state == "withdrawn"
        and name not in (s.branch, first[s.commit].branch)
        and (newest[s.branch] == s or s.commit not in ancestors(own, [newest[s.branch].commit]))
        and s.branch not in reflog.former_names(branch.repo, name)
    ]


def _work_of(branch: BranchHistory, other: Submission) -> set[str]:
    """The branch's commits that are those of `other`, or copies of them."""
    if other.commit in branch.own:
        return ancestors(branch.own, [other.commit])
    return patches.copied(branch.repo, [other.commit], branch.submission.commit, branch.tip.commit)


def _was_removed(repo: Repository, tip: str, landed: PastLanding) -> bool:
    """False if it was only rewritten, as by `git pull --rebase`."""
    theirs = set(trees.beyond(repo, [landed.after], [landed.before]))
    return not theirs.isdisjoint(patches.lacking(repo, tip, landed.after))


def _refusal(branch: BranchHistory, kind: str, what: str, unwanted: set[str]) -> SentBack:
    name = one_line(branch.submission.branch)
    allow = f"an operator can bring it back with --allow {kind}"
    if not (steps := _steps_to_drop(branch, unwanted)):
        return SentBack(kind, f"{name} holds only {what}; {allow}")
    return SentBack(kind, f"{name} holds {what}. Drop it from the branch; or {allow}", steps)


def _upstream_refusal(branch: BranchHistory, upstream: str, published: set[str]) -> SentBack:
    target, name = one_line(branch.tip.target), one_line(branch.submission.branch)
    commits = listing([commit[:10] for commit in branch.own if commit in published])
    message = (
        f"{name} holds commits of {one_line(upstream)} that {target} lacks ({commits}), and a"
        f" {branch.tip.settings.land} would give them new ids. An operator should pull them into"
        f" {target}, or name the `remote` in the policy; or else leave them out of the branch"
    )
    return SentBack("upstream-commits", message, _steps_to_drop(branch, published))


def _steps_to_drop(branch: BranchHistory, unwanted: set[str]) -> list[str]:
    """The commands that submit the branch without those commits; none if nothing would be left."""
    repo, s, own = branch.repo, branch.submission, branch.own
    if not (kept := [c for c, parents in own.items() if c not in unwanted and len(parents) < 2]):
        return []
    cut, *others = heads(own, unwanted)
    if not others and ancestors(own, [cut]).isdisjoint(kept):
        return fix_commands.rebase(repo, s, cut)
    # A rebase can leave out only one line of commits, with all that is below it.
    picks = [commit[:12] for commit in reversed(kept)]
    return fix_commands.cherry_pick(repo, s, branch.tip.commit, [picks])
