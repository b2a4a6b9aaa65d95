"""A run as a waterfall: each task's start, its length so far, and its usual length."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sluice.model import durations, forecast
from sluice.model.graphs import SETUP
from sluice.model.records import Submission
from sluice.model.results import TaskResult
from sluice.model.runs import Run
from sluice.model.text import listing, one_line
from sluice.store import run_results, submissions, task_stats
from sluice.store.database import Database
from sluice.views import estimates, wording
from sluice.views.progress import Progress
from sluice.views.reader import RunView

_IMPORTANCE = {"failed": 0, "running": 1, "started": 1, "passed": 2, "ended": 2, "waiting": 3}
_MAX_CACHED = 200
_PURPOSES = {"gate": "test", "probe": "probe", "repeat": "repeat", "control": "control"}


class Bar(NamedTuple):
    name: str
    state: str
    """As in a run's progress; or `unfinished`, if the run ended without it."""
    start: float | None = None
    """Seconds into the run. For a task that waits, the soonest that it could start."""
    secs: float | None = None
    usual: float | None = None
    overdue: bool = False

    @property
    def is_running(self) -> bool:
        return self.state in ("running", "started")

    @property
    def expected_end(self) -> float:
        unfinished = self.is_running or self.state == "waiting"
        return (self.start or 0) + max(self.secs or 0, (self.usual or 0) * unfinished)

    @property
    def clock(self) -> str:
        """`25m03s` for a task that is running or has passed; for any other, its state too."""
        length = durations.elapsed(self.secs) if self.secs is not None else None
        if length and self.state in ("running", "passed"):
            return length
        return f"{self.state} {length}" if length and self.state != "replayed" else self.state

    @property
    def usually(self) -> str:
        usual, overdue = self.usual, self.overdue
        if usual is None or self.state == "replayed" or (usual < 0.5 and not overdue):
            return ""
        return f"{'slow, ' if overdue else ''}usually {durations.elapsed(round(usual))}"


class Waterfall(NamedTuple):
    run: Run
    state: str
    """`testing`, or how it ended: `passed`, `failed`, `cancelled`, `lost` or `stopped`."""
    secs: float
    bars: tuple[Bar, ...]
    live: RunView | None = None
    """Only while it runs."""
    check: Submission | None = None
    """The `sluice check` that it serves."""

    @classmethod
    def of_live(cls, live: RunView, check: Submission | None = None) -> "Waterfall":
        bars = _live_bars(live.progress, live.age, live.lengths) if live.progress else []
        return cls(live.run, "testing", live.age, _in_order(bars), live, check)

    @property
    def start(self) -> float:
        return self.run.started or self.run.assigned

    @property
    def span(self) -> float:
        """How long it took, or is expected to take."""
        left = self.live.estimate.left if self.live else None
        return max(self.secs + (left or 0), 0.1, *(bar.expected_end for bar in self.bars))

    @property
    def failed_task(self) -> str | None:
        return next((bar.name for bar in self.bars if bar.state == "failed"), None)

    def by_importance(self) -> list[Bar]:
        """The failed and the running before the rest, and of each kind the longest first."""
        return sorted(
            self.bars, key=lambda b: (_IMPORTANCE.get(b.state, 9), -(b.secs or b.usual or 0))
        )

    def most_important(self, most: int) -> list[Bar]:
        """They keep their order by start."""
        chosen = {bar.name for bar in self.by_importance()[:most]}
        return [bar for bar in self.bars if bar.name in chosen]

    @property
    def title(self) -> str:
        """`testing #5, #6` while it runs, and `test of #5, #6` afterwards."""
        run = self.run
        if self.check and run.chain:
            return wording.label(self.check)
        if self.live:
            return wording.run_phrase(self.live)
        who = wording.numbers(run.members) or f"{one_line(run.target)} by itself"
        return f"{_PURPOSES[run.purpose]} of {who}"

    @property
    def verdict(self) -> str:
        """`about 4m left`, `failed unit`, `passed`."""
        if self.live:
            hang = wording.hang_phrase(self.live)
            return hang or wording.time_left(self.live.estimate) or "running"
        if failed := [one_line(bar.name) for bar in self.bars if bar.state == "failed"]:
            names = listing(failed)
            return f"{names} timed out" if self.run.how == "timeout" else f"failed {names}"
        return f"lost: {one_line(self.run.reason)}" if self.state == "lost" else self.state

    def summarise_hidden(self, shown: Sequence[Bar]) -> str | None:
        """`+14 more: 9 passed, 5 waiting`."""
        names = {bar.name for bar in shown}
        states = [bar.state for bar in self.bars if bar.name not in names]
        if len(set(states)) == 1:
            return f"+{len(states)} more {states[0]}"
        counts = ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
        return f"+{len(states)} more: {counts}" if states else None


class RunArchive:
    """Waterfalls of the runs that are not live. It caches those that have ended."""

    def __init__(self, db: Database, has_stopped: Callable[[Run], bool] = lambda _: False) -> None:
        self._db, self._has_stopped = db, has_stopped
        self._ended: dict[int, Waterfall] = {}

    def of(self, run: Run) -> Waterfall:
        if known := self._ended.get(run.id):
            return known
        lengths = task_stats.lengths(self._db, run.target)
        stored = run_results.results_of(self._db, [run.id])
        every = [each.result for each in stored]
        results = [result for result in every if result.state != "absent"]
        bars = [
            _reported(result, result.started - (run.started or result.started), lengths)
            for result in results
            if _is_shown(result)
        ]
        reported = {result.task for result in every}
        bars += [Bar(task, "unfinished") for task in run.tasks or () if task not in reported]
        state, until = _state(run, results), run.ended or self._db.now()
        if state == "queued" and self._has_stopped(run):
            state, until = "stopped", max((each.ended for each in stored), default=0.0)
        secs = max(0.0, until - run.started) if run.started else 0.0
        check = submissions.get(self._db, run.check) if run.check else None
        found = Waterfall(run, state, secs, _in_order(bars), check=check)
        if run.ended is not None:
            if len(self._ended) >= _MAX_CACHED:
                del self._ended[next(iter(self._ended))]
            self._ended[run.id] = found
        return found


def _live_bars(progress: Progress, age: float, lengths: estimates.Lengths) -> list[Bar]:
    bars = {r.task: _reported(r, r.started, lengths) for r in progress.results if _is_shown(r)}
    for task in progress.tasks:
        past = lengths.get(task.name, ())
        bar = Bar(task.name, task.state, usual=forecast.usual(past))
        if task.started:
            secs = max(0.0, progress.seen - task.started)
            bar = bar._replace(start=max(0.0, age - secs), secs=secs if bar.is_running else None)
            if past and task.state == "running":
                bar = bar._replace(overdue=estimates.countdown(past, secs).overdue)
        bars.setdefault(task.name, bar)
    for planned in progress.plan.tasks:
        if bars[planned.name].state == "waiting":
            before = (bars[n].expected_end for n in planned.needs + planned.after if n in bars)
            bars[planned.name] = bars[planned.name]._replace(start=max([age, *before]))
    return list(bars.values())


def _reported(result: TaskResult, start: float, lengths: estimates.Lengths) -> Bar:
    usual = forecast.usual(lengths.get(result.task, ()))
    return Bar(result.task, result.state, max(0.0, start), result.secs, usual)


def _is_shown(result: TaskResult) -> bool:
    """Set-up gets a row only if it fails or takes time."""
    return result.task != SETUP or result.state == "failed" or result.secs >= 1


def _state(run: Run, results: list[TaskResult]) -> str:
    if run.how == "timeout" or any(result.state == "failed" for result in results):
        return "failed"
    if run.how == "finished":
        return "passed"
    return run.how or ("cancelled" if run.cancelled else "queued")


def _in_order(bars: list[Bar]) -> tuple[Bar, ...]:
    """By start, to the second: with a finer key, rows would swap as times get more exact."""

    def place(bar: Bar) -> tuple[int, int]:
        if bar.state == "replayed":
            return 2, 0
        return (1, 0) if bar.state == "waiting" or bar.start is None else (0, round(bar.start))

    return tuple(sorted(bars, key=place))
