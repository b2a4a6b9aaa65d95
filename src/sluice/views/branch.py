"""The one read of a target that every view draws."""

from typing import TYPE_CHECKING, NamedTuple

from sluice.git import refs
from sluice.git.repository import Repository
from sluice.store import history, runs, submissions, targets
from sluice.store.database import Database
from sluice.store.records import Run, Submission, Target
from sluice.views import estimates
from sluice.views.estimates import Estimate

if TYPE_CHECKING:
    from sluice.views.progress import Follower, Progress


class Combination(NamedTuple):
    """A combination under test."""

    run: Run
    submissions: tuple[int, ...]
    """Those still in the queue; none where the tip is tested by itself."""
    run_dir: str | None
    """None on another host."""
    progress: "Progress | None"
    estimate: Estimate
    age: float
    lengths: estimates.Lengths
    """What its estimate was made from."""


class Standing(NamedTuple):
    """A submission, and how it is getting on."""

    submission: Submission
    ahead: int = 0
    combination: Combination | None = None
    estimate: Estimate = Estimate()
    held: str | None = None


class Branch(NamedTuple):
    target: Target
    now: float
    queue: tuple[Standing, ...]
    checks: tuple[Standing, ...]
    combinations: tuple[Combination, ...]
    outcomes: tuple[Submission, ...]
    """Newest first."""
    lengths: estimates.Lengths


class Reader:
    """Keep one for as long as a view is live: it remembers its place in each log."""

    def __init__(self, repo: Repository, db: Database) -> None:
        self.repo = repo
        self.db = db
        self._followers: dict[int, Follower] = {}

    def branch(self, name: str, outcomes: int = 5) -> Branch:
        db = self.db
        with db.reading():
            now, target = db.now(), targets.get(db, name)
            live = [s for s in submissions.live(db) if s.target == name]
            going = [run for run in runs.going(db) if run.started and not run.cancelled]
            lengths = history.lengths(db, name) if live else {}
            ended = submissions.outcomes(db, name, outcomes) if outcomes else []
        self._followers = {r.id: self._followers[r.id] for r in going if r.id in self._followers}
        numbers = {s.number for s in live}
        combinations = [self._look(r, numbers, lengths, now) for r in going if r.target == name]
        queued = [c for c in combinations if c.run.check is None]
        checks = (
            _standings([s], target._replace(paused=False), combinations)[0]
            for s in live
            if s.is_check
        )
        return Branch(
            target=target._replace(tip=self._tip(target)),
            now=now,
            queue=_standings([s for s in live if not s.is_check], target, queued),
            checks=tuple(checks),
            combinations=tuple(queued),
            outcomes=tuple(ended),
            lengths=lengths,
        )

    def standing(self, submission: Submission) -> Standing:
        if submission.ended is None:
            branch = self.branch(submission.target, outcomes=0)
            for standing in branch.queue + branch.checks:
                if standing.submission.number == submission.number:
                    return standing
            submission = submissions.get(self.db, submission.number) or submission
        return Standing(submission)

    def run_dir(self, run: Run) -> str | None:
        return self.repo.run_dir(run.id) if run.worker == self.db.worker else None

    def _look(
        self, run: Run, live: set[int], lengths: estimates.Lengths, now: float
    ) -> Combination:
        progress = None
        if run_dir := self.run_dir(run):
            from sluice.views.progress import Follower  # an idle queue needs no runner loaded

            progress = self._followers.setdefault(run.id, Follower(run_dir)).look()
        members = tuple(number for number in run.members if number in live)
        estimate = estimates.of_run(run, progress, lengths, now)
        age = now - (run.started or now)
        return Combination(run, members, run_dir, progress, estimate, age, lengths)

    def _tip(self, target: Target) -> str | None:
        if target.remote:
            return target.tip
        return refs.resolve(self.repo, f"refs/heads/{target.name}")


def _standings(
    queue: list[Submission], target: Target, combinations: list[Combination]
) -> tuple[Standing, ...]:
    held = f"{target.name} is paused" if target.paused else target.hold
    going = [combination.estimate for combination in combinations]
    best: dict[int, Combination] = {}
    for combination in sorted(combinations, key=_promise, reverse=True):
        best |= dict.fromkeys(combination.submissions, combination)
    standings, untested = [], 0
    for ahead, submission in enumerate(queue):
        shown = best.get(submission.number)
        if shown and shown.run.purpose == "gate":
            estimate = shown.estimate
        elif submission.length is not None:
            estimate = estimates.of_waiting(submission, untested, target, going)
            untested += 1
        else:
            # Under suspicion, or waiting on another's fate: nobody can say when it will land.
            estimate = Estimate()
            if not (shown or ahead) and submission.state == "testing":
                shown = next((c for c in combinations if _is_control(c, submission)), None)
        standings.append(Standing(submission, ahead, shown, Estimate() if held else estimate, held))
    return tuple(standings)


def _is_control(combination: Combination, submission: Submission) -> bool:
    return not combination.run.chain and combination.run.check in (None, submission.number)


def _promise(combination: Combination) -> tuple[bool, float, int]:
    """Sorts first the run that could land a submission soonest."""
    run = combination.run
    return run.purpose != "gate", run.started or 0, len(run.chain)
