"""What a target has held, as far as the store and git's reflog tell."""

from collections.abc import Iterable
from typing import NamedTuple

from sluice.git import reflog, trees
from sluice.git.repository import Repository
from sluice.git.targets import Tip
from sluice.model.records import Submission
from sluice.store import landings
from sluice.store.database import Database
from sluice.store.landings import PastLanding

_MAX_LANDINGS = 1000
_MAX_COMPARED = 200


class Past(NamedTuple):
    landings: list[PastLanding]
    """Newest first."""
    former_tips: frozenset[str] = frozenset()
    """The tips that it left by something other than a landing."""
    removed: frozenset[str] = frozenset()
    """The commits that it has held, and holds no longer."""

    def related(self, held: Iterable[Submission]) -> set[PastLanding]:
        """The landings that a branch may share commits with. It holds the commits of `held`."""
        removed = (landed for landed in self.landings if landed.after in self.removed)
        return {*self.landings[:_MAX_COMPARED], *removed, *filter(None, map(PastLanding.of, held))}


def read(repo: Repository, db: Database, tip: Tip, earlier: Past | None = None) -> Past:
    """It starts no git if the target has only had landings since `earlier`, or ever."""
    landed = landings.newest(db, tip.target, _MAX_LANDINGS)
    place = f"remotes/{tip.remote}" if tip.remote else "heads"
    former = reflog.former_values(repo, f"refs/{place}/{tip.target}")
    former |= {each.after for each in landed}
    # A commit that a landing built on is its ancestor, so checking the landing is enough.
    former -= {tip.commit, *(each.before for each in landed)}
    if earlier and earlier.former_tips == former:
        return earlier._replace(landings=landed)
    removed = trees.beyond(repo, former, [tip.commit]) if former else ()
    return Past(landed, frozenset(former), frozenset(removed))
