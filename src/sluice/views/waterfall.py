"""A run as a waterfall: each task's start, its length so far, and its usual length."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sluice.config import policy
from sluice.model import durations, forecast
from sluice.model.records import Run, Submission
from sluice.model.results import TaskResult
from sluice.model.text import listing, one_line
from sluice.store import runs, submissions, task_stats
from sluice.store.database import Database
from sluice.views import estimates, wording
from sluice.views.progress import Progress
from sluice.views.reader import RunView

_GOING = ("running", "started")
_NOTICE = {"failed": 0, "running": 1, "started": 1, "passed": 2, "ended": 2, "waiting": 3}
_REMEMBERED = 200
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
    def is_going(self) -> bool:
        return self.state in _GOING

    @property
    def expected_end(self) -> float:
        unfinished = self.is_going or self.state == "waiting"
        return (self.start or 0) + max(self.secs or 0, (self.usual or 0) * unfinished)


class Waterfall(NamedTuple):
    run: Run
    state: str
    """`testing`, or how it ended: `passed`, `failed`, `cancelled`, `lost` or `stopped`."""
    secs: float
    bars: tuple[Bar, ...]
    combination: RunView | None = None
    """Only while it is going."""
    check: Submission | None = None
    """The `sluice check` that it serves."""

    @property
    def span(self) -> float:
        """How long it took, or is expected to take."""
        left = self.combination.estimate.left if self.combination else None
        return max(self.secs + (left or 0), 0.1, *(bar.expected_end for bar in self.bars))

    @property
    def failed_task(self) -> str | None:
        return next((bar.name for bar in self.bars if bar.state == "failed"), None)

    def by_notice(self) -> list[Bar]:
        """The failed and the running before the rest, and of each kind the longest first."""
        return sorted(
            self.bars, key=lambda bar: (_NOTICE.get(bar.state, 9), -(bar.secs or bar.usual or 0))
        )

    def notable(self, most: int) -> list[Bar]:
        """The first few by notice, in their own order."""
        chosen = {bar.name for bar in self.by_notice()[:most]}
        return [bar for bar in self.bars if bar.name in chosen]


def going(combination: RunView, check: Submission | None = None) -> Waterfall:
    progress, age = combination.progress, combination.age
    bars = _live_bars(progress, age, combination.lengths) if progress else []
    return Waterfall(combination.run, "testing", age, _in_order(bars), combination, check)


class Archive:
    """The runs that are not going. Keep one: it reads each ended run's results only once."""

    def __init__(self, db: Database, has_stopped: Callable[[Run], bool] = lambda _: False) -> None:
        self._db, self._has_stopped = db, has_stopped
        self._ended: dict[int, Waterfall] = {}

    def of(self, run: Run) -> Waterfall:
        if known := self._ended.get(run.id):
            return known
        lengths = task_stats.lengths(self._db, run.target)
        stored = runs.results_of(self._db, [run.id])
        every = [each.result for each in stored]
        results = [result for result in every if result.state != "absent"]
        bars = [
            _reported(result, result.started - (run.started or result.started), lengths)
            for result in results
            if _earns_a_row(result)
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
            if len(self._ended) >= _REMEMBERED:
                del self._ended[next(iter(self._ended))]
            self._ended[run.id] = found
        return found


def title(fall: Waterfall) -> str:
    """`testing #5, #6` while it goes, and `test of #5, #6` afterwards."""
    run = fall.run
    if fall.check and run.chain:
        return wording.label(fall.check)
    if fall.combination:
        return wording.combination_phrase(fall.combination)
    who = wording.numbers(run.members) or f"{one_line(run.target)} by itself"
    return f"{_PURPOSES[run.purpose]} of {who}"


def verdict(fall: Waterfall) -> str:
    """`about 4m left`, `failed unit`, `passed`."""
    if fall.combination:
        hang = wording.hang_phrase(fall.combination)
        return hang or wording.time_left(fall.combination.estimate) or "running"
    if failed := [one_line(bar.name) for bar in fall.bars if bar.state == "failed"]:
        return (
            f"{listing(failed)} timed out"
            if fall.run.how == "timeout"
            else f"failed {listing(failed)}"
        )
    return f"lost: {one_line(fall.run.reason)}" if fall.state == "lost" else fall.state


def clock(bar: Bar) -> str:
    """`25m03s` for a task that is running or has passed; for any other, its state too."""
    length = durations.elapsed(bar.secs) if bar.secs is not None else None
    if length and bar.state in ("running", "passed"):
        return length
    return f"{bar.state} {length}" if length and bar.state != "replayed" else bar.state


def usually(bar: Bar) -> str:
    if bar.usual is None or bar.state == "replayed" or (bar.usual < 0.5 and not bar.overdue):
        return ""
    return f"{'slow, ' if bar.overdue else ''}usually {durations.elapsed(round(bar.usual))}"


def the_rest(fall: Waterfall, shown: Sequence[Bar]) -> str | None:
    """`+14 more: 9 passed, 5 waiting`."""
    names = {bar.name for bar in shown}
    states = [bar.state for bar in fall.bars if bar.name not in names]
    if len(set(states)) == 1:
        return f"+{len(states)} more {states[0]}"
    counts = ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
    return f"+{len(states)} more: {counts}" if states else None


def _live_bars(progress: Progress, age: float, lengths: estimates.Lengths) -> list[Bar]:
    bars = {o.task: _reported(o, o.started, lengths) for o in progress.results if _earns_a_row(o)}
    for task in progress.tasks:
        past = lengths.get(task.name, ())
        bar = Bar(task.name, task.state, usual=forecast.usual(past))
        if task.started:
            secs = max(0.0, progress.seen - task.started)
            bar = bar._replace(start=max(0.0, age - secs), secs=secs if bar.is_going else None)
            if past and task.state == "running":
                bar = bar._replace(overdue=estimates.countdown(past, secs).overdue)
        bars.setdefault(task.name, bar)
    for planned in progress.plan.tasks:
        if bars[planned.name].state == "waiting":
            before = (bars[n].expected_end for n in planned.needs + planned.after if n in bars)
            bars[planned.name] = bars[planned.name]._replace(start=max([age, *before]))
    return list(bars.values())


def _reported(report: TaskResult, start: float, lengths: estimates.Lengths) -> Bar:
    usual = forecast.usual(lengths.get(report.task, ()))
    return Bar(report.task, report.state, max(0.0, start), report.secs, usual)


def _earns_a_row(report: TaskResult) -> bool:
    """Set-up does so only by failing or taking time."""
    return report.task != policy.SETUP or report.state == "failed" or report.secs >= 1


def _state(run: Run, results: list[TaskResult]) -> str:
    if run.how == "timeout" or any(result.state == "failed" for result in results):
        return "failed"
    if run.how == "finished":
        return "passed"
    return run.how or ("cancelled" if run.cancelled else "queued")


def _in_order(bars: list[Bar]) -> tuple[Bar, ...]:
    """By start, to the second: a finer key would let rows trade places as their times firm up."""

    def place(bar: Bar) -> tuple[int, int]:
        if bar.state == "replayed":
            return 2, 0
        return (1, 0) if bar.state == "waiting" or bar.start is None else (0, round(bar.start))

    return tuple(sorted(bars, key=place))
