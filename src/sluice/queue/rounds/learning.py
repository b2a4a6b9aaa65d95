"""Stores what the core has learnt."""

from collections.abc import Callable, Sequence

from sluice.decide.model import Flaked, Lesson, PassedTogether, SetHang, Strike
from sluice.model import records
from sluice.queue import decisions
from sluice.queue.rounds.context import TargetContext
from sluice.queue.rounds.task_history import TaskHistory
from sluice.store import runs, strikes, task_stats


def store(
    context: TargetContext,
    lessons: Sequence[Lesson],
    known: TaskHistory,
    diff_of: Callable[[int], str],
) -> None:
    db, policy_id = context.db, context.builder.tip.policy_id
    diffs = {each.number: diff_of(each.number) for each in lessons if isinstance(each, Strike)}
    with db.writing():
        for lesson in lessons:
            match lesson:
                case Flaked(failure, collided):
                    is_new = runs.mark_flaked(db, failure.run.id, failure.task)
                    if is_new and collided and failure.run.host in known.host_names:
                        task_stats.add_collision(db, policy_id, failure.run.host, failure.task)
                case PassedTogether(worker, task, is_safe):
                    task_stats.clear_collisions(db, policy_id, worker, task, is_safe)
                case Strike():
                    strikes.put(db, records.StrikeRow(*lesson, diffs[lesson.number], db.now()))
                case SetHang(run, hang):
                    runs.change(db, run, hang=hang)
    for lesson in lessons:
        context.record(decisions.lesson(lesson))
