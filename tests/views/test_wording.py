"""The exact words, from states that take too long to reach for real."""

import pytest

from sluice.model import forecast
from sluice.model.records import Submission, Target
from sluice.model.runs import Run
from sluice.runners.protocol import Plan, PlannedTask
from sluice.views import estimates, wording
from sluice.views.estimates import Estimate
from sluice.views.progress import Progress, TaskProgress
from sluice.views.reader import RunView, SubmissionView

pytestmark = pytest.mark.quick

NOW = 10_000.0
RUN = Run(
    1, "main", None, "", (), "", "", "gate", False, False, 2700, None, "far", "", 0, NOW - 1570
)
SEVEN = Submission(7, "main", "fix-login", "", "", "", 0.0, state="testing", length=100.0)


def progress(*tasks, jobs=2, needs=None):
    """Each task is a name, a state, and how long ago it started."""
    planned = tuple(PlannedTask(name, (needs or {}).get(name, ())) for name, _, _ in tasks)
    shown = tuple(TaskProgress(name, state, ago and NOW - ago) for name, state, ago in tasks)
    return Progress(Plan("tasks", planned, jobs), shown, NOW)


def run_view(shown, run_dir="here"):
    return RunView(RUN, (5, 6, 7), run_dir, shown, Estimate(240), 1570, {})


def test_the_two_lines():
    done = [(f"d{n}", ("passed", "replayed")[n % 2], None) for n in range(7)]
    going = [("site:prose", "running", 40), ("sluice:e2e", "running", 1503)]
    shown = run_view(progress(*done, *going, *[(f"w{n}", "waiting", None) for n in range(3)]))

    assert wording.report(SubmissionView(SEVEN, 2, shown, shown.estimate)) == [
        "#7 fix-login · testing with #5, #6 · about 4m left",
        "7/12 tasks · running sluice:e2e 25m03s, site:prose 40s · 26m10s of 45m",
    ]


@pytest.mark.parametrize(
    ("ages", "line"),
    [
        ([1, None, 3, 2, 4], "0/5 tasks · running t4 4s, t2 3s, t3 2s, +2 more · 26m10s of 45m"),
        ([None, 180], "0/2 tasks · running t1 3m00s, t0 · 26m10s of 45m"),
        ([], "0/0 tasks · 26m10s of 45m"),
    ],
)
def test_running_tasks_come_longest_first(ages, line):
    tasks = [(f"t{n}", "running", age) for n, age in enumerate(ages)]
    assert wording.progress_line(run_view(progress(*tasks))) == line


def test_from_another_host_the_line_is_its_last_part():
    assert wording.progress_line(run_view(None, run_dir=None)) == "26m10s of 45m"


@pytest.mark.parametrize(
    ("jobs", "needs", "left"), [(1, {}, 130), (2, {}, 70), (3, {}, 60), (3, {"c": ("a",)}, 90)]
)
def test_time_left_follows_the_graph(jobs, needs, left):
    tasks = [("a", "running", 40), ("b", "waiting", None), ("c", "waiting", None)]
    lengths = {"a": [100], "b": [40], "c": [30]}
    shown = progress(*tasks, jobs=jobs, needs=needs)

    assert estimates.of_run(RUN, shown, lengths, NOW) == Estimate(left)


def test_one_task_without_history_leaves_no_estimate():
    shown = progress(("a", "running", 1), ("new", "waiting", None))
    assert estimates.of_run(RUN, shown, {"a": [100]}, NOW) == Estimate()


def test_a_task_past_its_mean_counts_down_to_its_longer_runs_and_then_is_overdue():
    def estimate(age):
        return estimates.of_run(RUN, progress(("a", "running", age)), {"a": [10, 10, 40]}, NOW)

    assert (estimate(25), estimate(45)) == (Estimate(15), Estimate(overdue=True))


def test_one_cold_cache_does_not_sway_the_usual_length():
    assert forecast.usual([600, 10, 11, 12, 9]) == 11


@pytest.mark.parametrize(
    ("ahead", "going", "left"),
    [(0, [], 100), (0, [30], 100), (0, [30, 60], 130), (4, [30, 60], 160)],
)
def test_a_queued_submission_waits_for_a_slot_and_then_its_own_run(ahead, going, left):
    target = Target("main", batch=4, slots=2)
    assert estimates.of_waiting(SEVEN, ahead, target, [*map(Estimate, going)]).left == left
