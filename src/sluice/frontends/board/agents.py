"""The agents' sessions, each beside its newest submission, to show which need attention."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from sluice.frontends.agents import drawing, live_sessions, outcomes
from sluice.frontends.agents.live_sessions import LiveSession
from sluice.git.repository import Repository
from sluice.model import durations
from sluice.model.records import Submission
from sluice.model.text import one_line
from sluice.store import submissions
from sluice.store.database import Database
from sluice.views import wording
from sluice.views.reader import SubmissionView, TargetView

_LABELS = {
    "stuck": "needs you",
    "working": "working",
    "waiting": "waiting on the queue",
    "idle": "idle",
}


class Agent(NamedTuple):
    session: LiveSession
    newest: SubmissionView | None

    @property
    def state(self) -> str:
        """Its activity, or `stuck`: it has stopped, and left a failure unfixed."""
        failed = self.newest and outcomes.needs_work(self.newest.submission)
        return "stuck" if failed and self.session.activity == "idle" else self.session.activity

    @property
    def state_label(self) -> str:
        return _LABELS[self.state]

    @property
    def worktree_name(self) -> str:
        """This is how an operator tells agents apart."""
        return one_line(os.path.basename(self.session.worktree or "") or self.session.id[:8])

    @property
    def client(self) -> str:
        return one_line(self.session.client)

    def clock(self, in_full: bool = False) -> str:
        """`turn 4m12s`, and in full how much of that was spent waiting on the queue."""
        if (turn := self.session.turn) is None:
            return ""
        which = "last turn" if self.session.activity == "idle" else "turn"
        return f"{which} {drawing.turn_clock(turn) if in_full else durations.elapsed(turn.elapsed)}"

    @property
    def work(self) -> str:
        """`#7 testing with #5, #6`."""
        if self.newest is None:
            return ""
        submission = self.newest.submission
        name = "check" if submission.is_check else f"#{submission.number}"
        return f"{name} {'landed' if submission.landed_on else wording.state_phrase(self.newest)}"


def read(repo: Repository, db: Database, targets: Sequence[TargetView]) -> tuple[Agent, ...]:
    """Those that need attention come first. Among equals the order is fixed, so rows stay put."""
    live = {view.submission.number: view for target in targets for view in target.live}
    agents = []
    for session in live_sessions.read(repo, time.time()):
        newest = _newest(db, session)
        agents.append(Agent(session, newest and live.get(newest.number, SubmissionView(newest))))
    states = list(_LABELS)
    agents.sort(key=lambda a: (states.index(a.state), a.worktree_name, a.session.id))
    return tuple(agents)


def _newest(db: Database, session: LiveSession) -> Submission | None:
    """Its own, unless that failed and someone else has since submitted the branch."""
    own = next(iter(submissions.of_session(db, session.id, 1)), None)
    later = submissions.newest_of(db, own.branch) if own and outcomes.needs_work(own) else None
    return later if own and later and later.submitted > own.submitted else own
