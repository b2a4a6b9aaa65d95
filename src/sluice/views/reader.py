"""Reads a target's queue and runs into the views that every command and board shows."""

from typing import TYPE_CHECKING, NamedTuple

from sluice.git import refs
from sluice.git.repository import Repository
from sluice.model.records import Submission, Target
from sluice.model.runs import Run, Worker
from sluice.store import runs, submissions, targets, task_stats
from sluice.store.database import Database
from sluice.views import estimates, steps
from sluice.views.estimates import Estimate, Lengths

if TYPE_CHECKING:
    from sluice.system.heartbeat import Problem
    from sluice.views.progress import Progress, ProgressReader
    from sluice.views.stall import QueueHealth
else:
    Problem = Progress = object  # NamedTuple takes a millisecond to compile quoted annotations

_STOPPED = "its run is no longer going, and the driver has yet to collect it"


class RunView(NamedTuple):
    """A run in progress."""

    run: Run
    submissions: tuple[int, ...]
    """Those still in the queue; none where the tip is tested by itself."""
    run_dir: str | None
    """None on another host."""
    progress: Progress | None
    estimate: Estimate
    age: float
    lengths: Lengths
    """The past task lengths that its estimate was made from."""


class SubmissionView(NamedTuple):
    """A submission, and its progress."""

    submission: Submission
    ahead: int = 0
    run_view: RunView | None = None
    estimate: Estimate = Estimate()
    held: str | None = None
    stall: Problem | None = None
    """Why it makes no progress."""
    note: str | None = None
    moved_to: str | None = None
    """Its branch's tip, if that has moved on and has not been submitted."""
    steps: tuple[str, ...] | None = None
    """What to do next, if that was worked out for the reader's own worktree."""


class TargetView(NamedTuple):
    target: Target
    now: float
    queue: tuple[SubmissionView, ...]
    checks: tuple[SubmissionView, ...]
    run_views: tuple[RunView, ...]
    outcomes: tuple[Submission, ...]
    """Newest first."""

    @property
    def live(self) -> tuple[SubmissionView, ...]:
        return self.queue + self.checks

    @property
    def stall(self) -> Problem | None:
        return next((s.stall for s in self.queue[:1] + self.checks if s.stall), None)

    @property
    def note(self) -> str | None:
        return next((s.note for s in self.queue[:1] + self.checks if s.note), None)


class QueueReader:
    """Keep one for as long as a view is live: it remembers its place in each log."""

    def __init__(self, repo: Repository, db: Database) -> None:
        self.repo = repo
        self.db = db
        self._progress: dict[int, ProgressReader] = {}

    def target_view(self, name: str, outcomes: int = 5) -> TargetView:
        db = self.db
        with db.reading():
            now, target = db.now(), targets.get(db, name)
            live = [s for s in submissions.live(db) if s.target == name]
            assigned = [run for run in runs.going(db) if not run.cancelled]
            hosts = self._hosts() if live or assigned else []
            lengths = task_stats.lengths(db, name) if live else {}
            ended = submissions.outcomes(db, name, outcomes) if outcomes else []
        self._progress = {r.id: f for r in assigned if (f := self._progress.get(r.id))}
        numbers = {s.number for s in live}
        started = [run for run in assigned if run.started and run.target == name]
        stopped = [run for run in started if self._has_stopped(run, hosts, now)]
        run_views = [self._run_view(r, numbers, lengths, now) for r in started if r not in stopped]
        queued = [r for r in run_views if r.run.check is None]
        queue: tuple[SubmissionView, ...] = ()
        checks: list[SubmissionView] = []
        if live:
            from sluice.views.stall import StallDetector  # an idle queue cannot be stalled

            detector = StallDetector(self.repo, db, now, assigned, hosts)
            if waiting := [s for s in live if not s.is_check]:
                health = detector.health(target, waiting)
                queued = _adjusted(queued, health)
                queue = _submission_views(waiting, target, queued, stopped, health)
            for check in (s for s in live if s.is_check):
                health, unpaused = detector.health(target, [check]), target._replace(paused=False)
                adjusted = _adjusted(run_views, health)
                checks += _submission_views([check], unpaused, adjusted, stopped, health)
        return TargetView(
            target=target._replace(tip=self._tip(target)),
            now=now,
            queue=queue,
            checks=tuple(checks),
            run_views=tuple(queued),
            outcomes=tuple(ended),
        )

    def submission_view(self, submission: Submission) -> SubmissionView:
        if submission.ended is None:
            for view in self.target_view(submission.target, outcomes=0).live:
                if view.submission.number == submission.number:
                    return view._replace(moved_to=self._moved_to(submission))
            submission = submissions.get(self.db, submission.number) or submission
        return self._with_steps(SubmissionView(submission, moved_to=self._moved_to(submission)))

    def _with_steps(self, view: SubmissionView) -> SubmissionView:
        s = view.submission
        if not self._is_ours(s):  # a branch of that name here would be somebody else's
            return view._replace(steps=tuple(steps.read_only(s)))
        if s.failure and s.failure.parent:
            from sluice.views import restacking

            found, note = restacking.advice(self.repo, self.db, s)
            return view._replace(steps=tuple(found), note=note)
        return view._replace(steps=tuple(steps.after(s, self.repo)))

    def _is_ours(self, s: Submission) -> bool:
        if not self.db.shared:
            return True
        from sluice.store import identity

        return identity.is_ours(self.repo, s)

    def _moved_to(self, s: Submission) -> str | None:
        tip = refs.resolve(self.repo, f"refs/heads/{s.branch}")
        if tip in (None, s.commit, s.landed_as):
            return None
        newest = submissions.newest_of(self.db, s.branch, s.is_check) or s
        is_new = tip not in (newest.commit, self._tip(targets.get(self.db, s.target)))
        return tip if self._is_ours(s) and is_new else None

    def run_dir(self, run: Run) -> str | None:
        return self.repo.run_dir(run.id) if run.worker == self.db.worker else None

    def has_stopped(self, run: Run) -> bool:
        """Whether its processes are gone, though the store has no end for it."""
        if run.started is None or run.ended is not None:
            return False
        return self._has_stopped(run, self._hosts(), self.db.now())

    def _hosts(self) -> list[Worker]:
        from sluice.store import workers

        return workers.serving(self.db) if self.db.shared else []

    def _has_stopped(self, run: Run, hosts: list[Worker], now: float) -> bool:
        """For a run that has started. On another host, only that host's lease can tell."""
        if (run_dir := self.run_dir(run)) is None:
            return all(worker.id != run.worker for worker in hosts)
        from sluice.views import progress

        return progress.has_stopped(run_dir, age=now - (run.started or now))

    def _run_view(self, run: Run, live: set[int], lengths: Lengths, now: float) -> RunView:
        progress = None
        if run_dir := self.run_dir(run):
            from sluice.views.progress import ProgressReader  # an idle queue needs no runner loaded

            progress = self._progress.setdefault(run.id, ProgressReader(run_dir)).read()
        members = tuple(number for number in run.members if number in live)
        estimate = estimates.of_run(run, progress, lengths, now)
        age = now - (run.started or now)
        return RunView(run, members, run_dir, progress, estimate, age, lengths)

    def _tip(self, target: Target) -> str | None:
        if target.remote:
            return target.tip
        return refs.resolve(self.repo, f"refs/heads/{target.name}")


def _adjusted(run_views: list[RunView], health: "QueueHealth") -> list[RunView]:
    """In a stalled queue, no time left is shown."""
    if not health.stall:
        return run_views
    return [r._replace(estimate=Estimate(overdue=r.estimate.overdue)) for r in run_views]


def _submission_views(
    queue: list[Submission],
    target: Target,
    run_views: list[RunView],
    stopped: list[Run],
    health: "QueueHealth",
) -> tuple[SubmissionView, ...]:
    held = f"{target.name} is paused" if target.paused else target.hold
    left = [run_view.estimate for run_view in run_views if not run_view.run.hang]
    best: dict[int, RunView] = {}
    for run_view in sorted(run_views, key=_soonest_to_land, reverse=True):
        best |= dict.fromkeys(run_view.submissions, run_view)
    views, untested = [], 0
    for ahead, submission in enumerate(queue):
        shown = best.get(submission.number)
        if shown and shown.run.purpose == "gate":
            estimate = shown.estimate
        elif submission.length is not None:
            estimate = estimates.of_waiting(submission, untested, target, left)
            untested += 1
        else:
            # It is a suspect, or depends on another's outcome, so there is no estimate.
            estimate = Estimate()
            if not (shown or ahead) and submission.state == "testing":
                shown = next((r for r in run_views if _is_control(r.run, submission)), None)
        if not shown and submission.state == "testing" and _waits_for(stopped, submission):
            submission, estimate = submission._replace(state="queued", why=_STOPPED), Estimate()
        if held or health.stall:
            estimate = Estimate()
        views.append(SubmissionView(submission, ahead, shown, estimate, held, *health))
    return tuple(views)


def _waits_for(stopped: list[Run], submission: Submission) -> bool:
    return any(submission.number in run.members or _is_control(run, submission) for run in stopped)


def _is_control(run: Run, submission: Submission) -> bool:
    return not run.chain and run.check in (None, submission.number)


def _soonest_to_land(run_view: RunView) -> tuple[bool, bool, float, int]:
    run = run_view.run
    return run.purpose != "gate", run.hang is not None, run.started or 0, len(run.chain)
