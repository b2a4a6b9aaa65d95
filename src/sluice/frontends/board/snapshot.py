"""Everything that a board shows at one moment."""

from typing import NamedTuple

from sluice.frontends.board.agents import Agent
from sluice.model.records import Submission
from sluice.model.runs import Worker
from sluice.model.text import one_line
from sluice.views import wording
from sluice.views.reader import SubmissionView, TargetView
from sluice.views.waterfall import Waterfall

NO_TARGET = "There is no target yet. `sluice init` writes the policy."
NO_AGENT = "No agent session is live. `sluice setup CLIENT` installs the hooks."
NO_WORK = "Nothing is waiting. `sluice submit` queues a branch."
_ALERT_SECS = 3600  # the target may be fixed outside the queue, with no outcome to show it


class TargetPanel(NamedTuple):
    """A target, and the runs in progress for it."""

    view: TargetView
    waterfalls: tuple[Waterfall, ...]

    @classmethod
    def of(cls, view: TargetView) -> "TargetPanel":
        checks = [Waterfall.of_live(c.run_view, c.submission) for c in view.checks if c.run_view]
        return cls(view, (*map(Waterfall.of_live, view.run_views), *checks))


class Alert(NamedTuple):
    """Something that will stay wrong until a person acts."""

    text: str
    number: int | None = None
    """The submission that it links to."""


class BoardSnapshot(NamedTuple):
    name: str
    """The repository's."""
    now: float
    panels: tuple[TargetPanel, ...] = ()
    agents: tuple[Agent, ...] = ()
    hosts: tuple[Worker, ...] = ()
    """Those that serve a shared queue."""
    store_error: str | None = None
    """Why the store cannot be read. The rest is then as it was last seen."""

    @property
    def live_runs(self) -> list[Waterfall]:
        return [waterfall for panel in self.panels for waterfall in panel.waterfalls]

    @property
    def live(self) -> list[SubmissionView]:
        return [each for panel in self.panels for each in panel.view.live]

    @property
    def outcomes(self) -> list[Submission]:
        """Of every target, newest first."""
        ended = (each for panel in self.panels for each in panel.view.outcomes)
        return sorted(ended, key=lambda submission: submission.ended or 0, reverse=True)

    def alerts(self) -> list[Alert]:
        found = [Alert(f"{self.store_error}; trying again")] if self.store_error else []
        for view, _ in self.panels:
            name = one_line(view.target.name)
            if view.target.hold and view.queue:
                found.append(Alert(f"{name} is held: {one_line(view.target.hold)}"))
            if view.stall:
                found.append(Alert(f"{name} is stalled: {one_line(view.stall.message)}"))
            recent = (s for s in view.outcomes if self.now - (s.ended or 0) < _ALERT_SECS)
            newest = next(recent, None)
            if newest and newest.failure and newest.failure.cause != "submission":
                text = wording.joined(wording.label(newest), wording.outcome_phrase(newest))
                found.append(Alert(text, newest.number))
        for agent in self.agents:
            if agent.state == "stuck" and agent.newest:
                text = f"{agent.client} in {agent.worktree_name} has stopped, and {agent.work}"
                found.append(Alert(text, agent.newest.submission.number))
        return found

    def summary(self) -> str:
        """`5 in the queue · 2 runs · 3 agents`."""
        queued = sum(len(panel.view.queue) for panel in self.panels)
        counts = {"run": len(self.live_runs), "agent": len(self.agents), "host": len(self.hosts)}
        things = (f"{n} {thing}{'s' * (n > 1)}" for thing, n in counts.items() if n)
        return wording.joined(f"{queued or 'nothing'} in the queue", *things)
