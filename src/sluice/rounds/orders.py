"""Turns the planner's wish to start a run into a job that any host can carry out."""

from collections.abc import Collection
from typing import NamedTuple

from sluice import targets
from sluice.errors import SluiceError
from sluice.git.repository import Repository
from sluice.planner.model import Start
from sluice.policy import NEW_POLICY, SETUP
from sluice.rounds.builder import Built, Needs
from sluice.runs.model import Job
from sluice.targets import Tip


class Assignment(NamedTuple):
    job: Job
    tasks: tuple[str, ...] | None
    """What it will execute, where that is known before a task runner has planned."""
    trial: bool = False


def assignment(
    repo: Repository, tip: Tip, built: Built, needs: Needs, start: Start, settled: Collection[str]
) -> Assignment:
    """`settled` are the tasks that have passed on this combination."""
    gate, fresh = start.purpose == "gate", start.purpose in ("repeat", "control")
    wanted = needs.tasks if gate else start.tasks
    job = Job(
        "", built.commit, tip.commit, "", tip.settings.timeout, order=start.tasks, fresh=fresh
    )

    lacking = [task for task in wanted or () if not (gate and task in settled)]
    if NEW_POLICY in lacking and (len(lacking) == 1 or start.tasks == (NEW_POLICY,)):
        brought = targets.policy_at(repo, built.commit, tip.target)[1]
        if isinstance(brought, SluiceError):
            raise brought
        return Assignment(job._replace(base=None, policy=brought.source), (NEW_POLICY,), trial=True)

    policy = tip.require_policy()
    only = None if wanted is None else tuple(t for t in wanted if t not in (SETUP, NEW_POLICY))
    job = job._replace(policy=policy.source, only=only, passed=tuple(settled) if gate else ())
    if not policy.tasks:
        return Assignment(job._replace(only=None), None) if gate else Assignment(job, start.tasks)
    executed = policy.with_needs(task for task in lacking if task in policy.tasks)
    tasks = tuple(t for t in dict.fromkeys((*start.tasks, *policy.tasks)) if t in executed)
    return Assignment(job, tasks or (SETUP,))


def stand_in(tip: Tip, task: str) -> Assignment:
    """One task on the tip, whose result counts as that of a new policy without the submission."""
    source, timeout = tip.require_policy().source, tip.settings.timeout
    job = Job("", tip.commit, tip.commit, source, timeout, only=(task,), fresh=True)
    return Assignment(job, (NEW_POLICY,), trial=True)
