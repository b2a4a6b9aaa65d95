"""What a run's bars say, for states that a real run holds only for a moment or after hours."""

from sluice.model.records import Link
from sluice.model.results import TaskResult
from sluice.model.runs import Run
from sluice.runners.protocol import Plan, PlannedTask
from sluice.store import runs, schema
from sluice.store.local import Local
from sluice.views import timeline
from sluice.views.estimates import Estimate
from sluice.views.progress import Progress, TaskProgress
from sluice.views.reader import RunView
from sluice.views.waterfall import RunArchive, Waterfall

RUN = Run(1, "main", None, "", (Link(7, ""),), "", "", "gate", False, False, 60, None, "", "", 0)


def going(tasks, lengths, outcomes=()):
    plan = Plan("nx", tuple(PlannedTask(t.name, ("slow",) * (t.name == "last")) for t in tasks), 2)
    progress = Progress(plan, tuple(tasks), 1100.0, outcomes)
    return Waterfall.of_live(RunView(RUN, (7,), "here", progress, Estimate(), 100, lengths))


def test_each_state_has_its_words_and_its_place():
    tasks = [
        TaskProgress("last", "waiting", None),
        TaskProgress("slow", "running", 1020.0),
        TaskProgress("late", "running", 1030.0),
        TaskProgress("vague", "started", 1040.0),
        TaskProgress("over", "ended", 1050.0),
        TaskProgress("untimed", "running", None),
        TaskProgress("lint", "passed", 1011.0),
    ]
    lengths = {"last": [5], "slow": [200], "late": [10, 20], "vague": [1]}
    waterfall = going(
        tasks, lengths, (TaskResult("setup", "passed", 0, 10), TaskResult("lint", "passed", 10, 4))
    )

    assert [(b.name, b.start, b.clock, b.usually) for b in waterfall.bars] == [
        ("setup", 0, "10s", ""),
        ("lint", 10, "4s", ""),
        ("slow", 20, "1m20s", "usually 3m20s"),
        ("late", 30, "1m10s", "slow, usually 15s"),
        ("vague", 40, "started 1m00s", "usually 1s"),
        ("over", 50, "ended", ""),
        ("last", 220, "waiting", "usually 5s"),
        ("untimed", None, "running", ""),
    ]
    assert waterfall.span == 225
    assert [bar.name for bar in waterfall.most_important(2)] == ["slow", "late"]
    rest = waterfall.summarise_hidden(waterfall.most_important(4))
    assert rest == "+4 more: 2 passed, 1 ended, 1 waiting"
    assert waterfall.summarise_hidden(waterfall.most_important(7)) == "+1 more waiting"


def test_the_timeline_shows_the_latest_stretch_of_work_unless_asked_for_more():
    schema.upgrade(db := Local.empty())
    for id, age in enumerate((80_000, 7_300, 7_200), 1):
        times = {"started": db.now() - age, "ended": db.now() - age + 60}
        runs.TABLE.insert(db, RUN._replace(id=id, how="finished", **times))

    def read(period):
        return timeline.recent(db, RunArchive(db), [], period)

    assert [waterfall.run.id for waterfall in read(None).waterfalls] == [3, 2]
    assert [waterfall.run.id for waterfall in read(86_400).waterfalls] == [3, 2, 1]
    assert read(3600).waterfalls == ()
    for shown in (read(None), read(86_400)):
        assert 3 <= len(shown.ticks()) <= 7
        assert all(shown.start <= instant <= shown.end for instant, _ in shown.ticks())
