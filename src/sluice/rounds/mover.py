"""Knows where a target's tip is, here or on a remote, and moves it.

The intent to move it is stored first. Whoever finds an intent asks git what became of it, so a
landing is recorded exactly once, however the process that began it ended.
"""

import time
from collections.abc import Collection

from sluice import targets
from sluice.errors import SluiceError
from sluice.git import landing, refs, remote, trees
from sluice.git.repository import Repository
from sluice.rounds.builder import Built
from sluice.store import submissions
from sluice.store import targets as stored
from sluice.store.database import Database
from sluice.store.records import Landing
from sluice.targets import Tip

_FETCH_EVERY = 15.0


class Mover:
    def __init__(self, repo: Repository, db: Database, name: str) -> None:
        self._repo, self._db, self._name = repo, db, name
        self._fetched = -_FETCH_EVERY
        self._held: set[str] = set()

    def tip(self, fetch: bool = False) -> Tip:
        tip = targets.read(self._repo, self._name)
        if tip.remote and (fetch or time.monotonic() - self._fetched >= _FETCH_EVERY):
            self._fetched = -_FETCH_EVERY
            found = remote.fetch_tip(self._repo, tip.remote, self._name)
            if found is None:
                raise SluiceError("no-remote", f"{tip.remote} has no branch {self._name}")
            self._fetched = time.monotonic()
            if found != tip.commit:
                tip = targets.read(self._repo, self._name)
        return tip

    def hold_commits(self, tip: Tip, commits: Collection[str]) -> set[str]:
        """Make sure that this clone has the commits, and keeps them. Returns any that are gone."""
        wanted, gone = set(commits) - self._held, set[str]()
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

    def land(self, tip: Tip, built: Built, run: int | None) -> None:
        """Does nothing if the target has moved, or someone has withdrawn or paused meanwhile."""
        db, intent = self._db, Landing(tip.commit, built.chain)
        fence = self._raise_fence(tip)
        with db.writing():
            members = submissions.among(db, [link.number for link in built.chain]).values()
            if stored.get(db, self._name).paused or any(s.ended is not None for s in members):
                return
            stored.change(db, self._name, landing=intent)
            for member in members:
                submissions.change(db, member.number, state="passed", why=None, run=run)
        try:
            if tip.remote:
                remote.push_tip(self._repo, tip.remote, self._name, tip.commit, built.commit, fence)
            else:
                landing.land(self._repo, self._name, tip.commit, built.commit)
        except landing.Moved:
            self.settle(intent)
        except (landing.Held, remote.Refused):
            self.settle(intent)
            raise
        else:
            self._record(intent, landed=True)

    def settle(self, intent: Landing) -> bool:
        """Find out from git whether a landing took place."""
        landing.repair(self._repo)
        self._raise_fence(targets.read(self._repo, self._name))
        tip = self.tip(fetch=True)
        landed = trees.contains(self._repo, tip.commit, intent.chain[-1].commit)
        self._record(intent, landed)
        return landed

    def _raise_fence(self, tip: Tip) -> tuple[str, str] | None:
        """Void any push that a host prepared before it lost the lead."""
        if not (self._db.shared and tip.remote):
            return None
        ref = f"refs/sluice/fences/{self._name}"
        return ref, remote.set_fence(self._repo, tip.remote, ref)

    def _record(self, intent: Landing, landed: bool) -> None:
        db, onto = self._db, intent.base
        with db.writing():
            for number, commit in intent.chain:
                if landed:
                    submissions.settle(db, number, "landed", landed_on=onto, landed_as=commit)
                    stored.change(db, self._name, tip=commit, hold=None)
                else:
                    submissions.change(db, number, run=None)
                onto = commit
            stored.change(db, self._name, landing=None)


def bring_local_branch(repo: Repository, name: str, fetch: bool) -> None:
    """Where the truth is on a remote, let the local branch catch up if that is safe."""
    tip = targets.read(repo, name)
    if tip.remote:
        commit = remote.fetch_tip(repo, tip.remote, name) if fetch else tip.commit
        remote.follow(repo, name, commit or tip.commit)
