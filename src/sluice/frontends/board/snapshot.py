"""All that a board shows, as it stood at one moment."""

from typing import NamedTuple

from sluice.frontends.board.agents import Agent
from sluice.model.records import Submission, Worker
from sluice.model.text import one_line
from sluice.views import waterfall, wording
from sluice.views.reader import SubmissionView, TargetView
from sluice.views.waterfall import Waterfall

NO_TARGET = "There is no target yet. `sluice init` writes the policy."
NO_AGENT = "No agent session is live. `sluice setup CLIENT` installs the hooks."
NO_WORK = "Nothing is waiting. `sluice submit` queues a branch."
_NEWS_SECS = 3600  # the target may be mended from outside, with no outcome to say so


class TargetPanel(NamedTuple):
    """A target, and the runs that are going for it."""

    branch: TargetView
    falls: tuple[Waterfall, ...]

    @classmethod
    def of(cls, branch: TargetView) -> "TargetPanel":
        checks = (
            waterfall.going(c.combination, c.submission) for c in branch.checks if c.combination
        )
        return cls(branch, (*map(waterfall.going, branch.combinations), *checks))


class Alert(NamedTuple):
    """Something that will stay wrong until a person acts."""

    text: str
    number: int | None = None
    """The submission that tells more."""


class BoardSnapshot(NamedTuple):
    name: str
    """The repository's."""
    now: float
    lanes: tuple[TargetPanel, ...] = ()
    agents: tuple[Agent, ...] = ()
    hosts: tuple[Worker, ...] = ()
    """Those that serve a shared queue."""
    trouble: str | None = None
    """Why the store cannot be read. The rest is then as it was last seen."""

    @property
    def going(self) -> list[Waterfall]:
        return [fall for lane in self.lanes for fall in lane.falls]

    @property
    def live(self) -> list[SubmissionView]:
        return [each for lane in self.lanes for each in lane.branch.queue + lane.branch.checks]

    @property
    def outcomes(self) -> list[Submission]:
        """Of every target, newest first."""
        ended = (each for lane in self.lanes for each in lane.branch.outcomes)
        return sorted(ended, key=lambda submission: submission.ended or 0, reverse=True)

    def alerts(self) -> list[Alert]:
        found = [Alert(f"{self.trouble}; trying again")] if self.trouble else []
        for branch, _ in self.lanes:
            name = one_line(branch.target.name)
            if branch.target.hold and branch.queue:
                found.append(Alert(f"{name} is held: {one_line(branch.target.hold)}"))
            if branch.stall:
                found.append(Alert(f"{name} is stalled: {one_line(branch.stall.message)}"))
            newest = next(
                (s for s in branch.outcomes if self.now - (s.ended or 0) < _NEWS_SECS), None
            )
            if newest and newest.failure and newest.failure.cause != "submission":
                said = wording.joined(wording.label(newest), wording.outcome_phrase(newest))
                found.append(Alert(said, newest.number))
        for agent in self.agents:
            if agent.state == "stuck" and agent.newest:
                said = f"{agent.client} in {agent.place} has stopped, and {agent.work}"
                found.append(Alert(said, agent.newest.submission.number))
        return found

    def summary(self) -> str:
        """`5 in the queue · 2 runs · 3 agents`."""
        queued = sum(len(lane.branch.queue) for lane in self.lanes)
        counts = ((len(self.going), "run"), (len(self.agents), "agent"), (len(self.hosts), "host"))
        things = (f"{count} {thing}{'s' * (count > 1)}" for count, thing in counts if count)
        return wording.joined(f"{queued or 'nothing'} in the queue", *things)
