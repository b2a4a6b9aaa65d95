"""Knows where a target's tip is, here or on a remote, and moves it.

The intent to move it is stored first. Whoever finds an intent asks git what became of it, so a
landing is recorded exactly once, however the process that began it ended.
"""

from collections.abc import Callable, Collection

from sluice.git import landing, objects, refs, remote, targets, trees
from sluice.git.landing_errors import Unwritable
from sluice.git.repository import Repository
from sluice.git.targets import Tip
from sluice.model.errors import SluiceError
from sluice.model.records import Landing, Link
from sluice.model.text import listing
from sluice.queue.history.combining import LEAVES_OUT, RESTORES
from sluice.queue.rounds.background import Background
from sluice.queue.rounds.builder import Candidate
from sluice.queue.rounds.refusals import Refusals
from sluice.store import submissions
from sluice.store import targets as stored
from sluice.store.database import Database
from sluice.store.transitions import ToLanded, ToLanding, transition

_FETCH_EVERY = 15.0
_REMARKS = {
    RESTORES: "it brings back {}, which had been reverted",
    LEAVES_OUT: "the work of {} stays reverted, as this branch has merged the revert",
}


class NotTaken(Exception):
    """A landing failed, and one of its submissions is to be sent back for it."""

    def __init__(self, number: int, error: SluiceError) -> None:
        self.number, self.error = number, error


class Lander:
    def __init__(
        self,
        repo: Repository,
        db: Database,
        name: str,
        background: Background,
        now: Callable[[], float],
    ) -> None:
        self._repo, self._db, self._name = repo, db, name
        self._background, self._now = background, now
        self.refusals = Refusals()
        self.forget()

    def forget(self) -> None:
        self._fetching = self._fetch_began = self._fetch_ended = float("-inf")
        self._held: set[str] = set()

    def tip(self, fetched_after: float) -> Tip:
        """Raises InProgress. A fetch that is under way counts even if it began too early.

        Otherwise a slow remote and a stream of submissions would keep any round from being played.
        """
        tip, key = targets.read(self._repo, self._name), (self._name, "fetch")
        is_stale = (
            self._fetch_began < fetched_after or self._now() > self._fetch_ended + _FETCH_EVERY
        )
        if (name := tip.remote) and (is_stale or self._background.has(key)):
            if not self._background.has(key):
                self._fetching = self._now()
            found = self._background.run(key, f"fetching from {name}", lambda _: self._fetch(name))
            self._fetch_began, self._fetch_ended = self._fetching, self._now()
            if found != tip.commit:
                tip = targets.read(self._repo, self._name)
        return tip

    def _fetch(self, name: str) -> str:
        if (found := remote.fetch_tip(self._repo, name, self._name)) is None:
            raise SluiceError("no-remote", f"{name} has no branch {self._name}")
        return found

    def hold_commits(self, tip: Tip, commits: Collection[str]) -> set[str]:
        """Make sure that this clone has the commits, and keeps them. Returns any that are gone."""
        wanted, gone = set(commits) - self._held - {tip.commit}, set[str]()
        try:
            if wanted and self._db.shared and tip.remote:
                remote.obtain(self._repo, tip.remote, wanted)
            refs.pin(self._repo, wanted)
        except (remote.Unreachable, remote.Refused):
            raise
        except SluiceError:
            gone = {commit for commit in wanted if not trees.exists(self._repo, commit)}
            refs.pin(self._repo, wanted - gone)
        self._held |= wanted - gone
        return gone

    def share_commits(self, tip: Tip, commits: Collection[str]) -> None:
        """Let any host, and any later driver, find commits that were built here."""
        if missing := set(commits) - self._held - {tip.commit}:
            refs.pin(self._repo, missing)
            if self._db.shared and tip.remote:
                remote.publish(self._repo, tip.remote, missing)
            self._held |= missing

    def land(self, tip: Tip, candidate: Candidate, run: int | None) -> None:
        """Does nothing if the target has moved, or someone has withdrawn or paused meanwhile."""
        db, intent = self._db, Landing(tip.commit, candidate.chain)
        fence = self._raise_fence(tip)
        with db.writing():
            members = submissions.among(db, [link.number for link in candidate.chain]).values()
            if stored.get(db, self._name).paused or any(s.ended is not None for s in members):
                return
            stored.change(db, self._name, landing=intent)
            for member in members:
                transition(db, member.number, ToLanding(run))
        self._finish(intent, lambda _: self._move(tip, candidate.commit, fence))

    def settle(self, intent: Landing) -> bool:
        """Ask git what became of a landing, and record that. Returns whether the facts changed.

        Raises InProgress while a landing is under way.
        """
        if self._background.has((self._name, intent)):
            return self._finish(intent, lambda _: None)
        landing.repair(self._repo)
        self._raise_fence(tip := targets.read(self._repo, self._name))
        commit = self._fetch(tip.remote) if tip.remote else tip.commit
        landed = trees.contains(self._repo, commit, intent.chain[-1].commit)
        self._record(intent, landed)
        return landed

    def _finish(self, intent: Landing, move: Callable[[object], None]) -> bool:
        try:
            what = f"moving {self._name}"
            self._background.run((self._name, intent), what, move, must_finish=True)
        except landing.Moved:
            return self.settle(intent)
        except Unwritable as error:
            self.settle(intent)
            fault = SluiceError("unwritable", error.message)
            raise NotTaken(self._author(intent, error.paths), fault) from None
        except remote.Rejected as error:
            if not self.settle(intent) and self.refusals.note(intent, error):
                raise NotTaken(intent.chain[0].number, error) from None
            return True
        except (landing.Held, remote.Refused):
            self.settle(intent)
            raise
        self._record(intent, landed=True)
        self.refusals.note_landing()
        return True

    def _move(self, tip: Tip, commit: str, fence: tuple[str, str] | None) -> None:
        if not tip.remote:
            landing.land(self._repo, self._name, tip.commit, commit)
            return
        try:
            remote.push_tip(self._repo, tip.remote, self._name, tip.commit, commit, fence)
        except remote.Rejected as error:
            error.takes_other_pushes = remote.takes_pushes(self._repo, tip.remote, tip.commit)
            raise

    def _author(self, intent: Landing, paths: Collection[str]) -> int:
        """The last submission of a landing to have changed one of `paths`."""
        steps = zip(
            (intent.base, *(link.commit for link in intent.chain)), intent.chain, strict=False
        )
        return next(
            link.number
            for onto, link in reversed(list(steps))
            if onto == intent.base
            or any(change.path in paths for change in trees.changes(self._repo, onto, link.commit))
        )

    def _remark(self, link: Link) -> str | None:
        """What to tell its agent of reverted work, from the trailers of the landed commit."""
        commit, remarks = objects.read(self._repo, link.commit), []
        for key, words in _REMARKS.items():
            if key.encode() in commit and (numbers := trees.trailer(self._repo, key, link.commit)):
                remarks.append(words.format(listing([f"#{number}" for number in numbers])))
        return "; ".join(remarks) or None

    def _raise_fence(self, tip: Tip) -> tuple[str, str] | None:
        """Make any push fail that a host prepared before it lost the lead."""
        if not (self._db.shared and tip.remote):
            return None
        ref = f"refs/sluice/fences/{self._name}"
        return ref, remote.set_fence(self._repo, tip.remote, ref)

    def _record(self, intent: Landing, landed: bool) -> None:
        db, onto = self._db, intent.base
        remarks = {link.number: self._remark(link) for link in intent.chain if landed}
        with db.writing():
            for number, commit in intent.chain:
                if landed:
                    transition(db, number, ToLanded(commit, onto, remarks[number]))
                    stored.change(db, self._name, tip=commit, hold=None, stall=None)
                else:
                    transition(db, number, ToLanding(run=None))
                onto = commit
            stored.change(db, self._name, landing=None)
