"""Why a queue that has work makes no progress, or less than it could."""

from collections.abc import Sequence
from typing import NamedTuple

from sluice.git.repository import Repository
from sluice.model.records import Submission, Target
from sluice.model.runs import Run, Worker
from sluice.store.database import Database
from sluice.system import client_sandbox, heartbeat
from sluice.system.heartbeat import Problem

GRACE = 5.0
"""Seconds for a driver or a run to start, before it is reported as late."""
SILENCE = 10.0
"""Seconds without a finished pass, after which a driver that is alive counts as stuck."""
_NO_PASS = f"has not finished a pass for over {SILENCE:.0f}s"
_SERVE = ("sluice run --until-empty",)


class QueueHealth(NamedTuple):
    """For a target's queue, or for one check."""

    stall: Problem | None = None
    note: str | None = None
    """What slows it down, when nobody needs to act."""


class StallDetector:
    """The state of the drivers and hosts at one moment. Make one only if there is work."""

    def __init__(
        self,
        repo: Repository,
        db: Database,
        now: float,
        assigned: Sequence[Run],
        hosts: Sequence[Worker],
    ) -> None:
        self._repo, self._db, self._now = repo, db, now
        self._assigned, self._hosts = assigned, hosts
        self._last_round = db.fact(heartbeat.LAST_ROUND) if db.shared else None
        self._silence = heartbeat.age(repo.state_dir, heartbeat.REPORT)
        self._since_start = heartbeat.age(repo.state_dir, heartbeat.STARTED)
        is_fresh = self._silence < SILENCE
        self._report = heartbeat.read(repo.state_dir) if is_fresh else heartbeat.DriverReport()

    def health(self, target: Target, work: Sequence[Submission]) -> QueueHealth:
        """`work` is the target's queue, or one check."""
        check = work[0].number if work[0].is_check else None
        if target.paused and check is None and target.landing is None:
            return QueueHealth()
        runs = [r for r in self._assigned if (r.target, r.check) == (target.name, check)]
        waited = max(abs(self._now - submission.submitted) for submission in work)
        own, local_note = self._own_driver(waited), None
        if own and self._is_served_elsewhere():
            local_note = None if own.kind == "no-driver" else f"on this host, {own.message}"
            own = None
        stall = own or self._other_hosts(waited) or self._run_problem(runs)
        if target.stall and check is None:
            stall = stall or Problem("stalled", target.stall)
        wait = None if stall else self._wait_reason(runs)
        notes = (target.note if check is None else None, local_note, wait)
        return QueueHealth(stall, "; ".join(filter(None, notes)) or None)

    def _own_driver(self, waited: float) -> Problem | None:
        state_dir, quiet = self._repo.state_dir, min(waited, self._silence, self._since_start)
        if self._report.problem or quiet < GRACE:
            return self._report.problem
        if not heartbeat.is_locked(state_dir):
            return self._no_driver()
        if quiet < SILENCE:
            return None
        pid = heartbeat.holder(state_dir).pid
        who = f"the driver (process {pid})" if pid else "the driver"
        message = f"{who} {_NO_PASS}: it is suspended, or stuck in one step; it is safe to kill"
        steps = (f"ps -o pid,stat,etime,args -p {pid}",) if pid else ()
        return Problem("driver-stuck", message, steps)

    def _no_driver(self) -> Problem:
        cause = "no driver is running on any host" if self._db.shared else "no driver is running"
        if client_sandbox.inside(self._repo.common_dir):
            how = "none can start inside a client's sandbox; run `sluice run` outside it"
            return Problem("no-driver", f"{cause}, and {how}")
        if self._since_start < self._silence:
            how = "the last one ended before its first pass; `sluice run` shows why"
            return Problem("no-driver", f"{cause}, and {how}", _SERVE)
        return Problem("no-driver", f"{cause}; `sluice wait` or `sluice run` starts one", _SERVE)

    def _is_served_elsewhere(self) -> bool:
        """Whether other hosts serve the queue, and it waits for no run of this clone."""
        own = self._db.worker
        is_served = any(worker.id != own for worker in self._hosts)
        return is_served and all(run.worker != own for run in self._assigned)

    def _other_hosts(self, waited: float) -> Problem | None:
        if not self._hosts or min(waited, self._since_start) < GRACE:
            return None
        ended, _, leader = (self._last_round or "").partition(" ")
        if ended and min(waited, self._now - float(ended)) >= SILENCE:
            message = f"the driver on {leader}, which leads, {_NO_PASS}; run `sluice doctor` there"
            return Problem("driver-stuck", message)
        if not any(worker.cores for worker in self._hosts):
            message = (
                "no host offers a slot, because [runs] max is 0 on each one that serves;"
                " raise it, or keep `sluice run` going on another host"
            )
            return Problem("no-slots", message)
        return None

    def _run_problem(self, runs: Sequence[Run]) -> Problem | None:
        own = {run.id for run in runs if run.worker == self._db.worker}
        return next((problem for id, problem in self._report.runs if id in own), None)

    def _wait_reason(self, runs: Sequence[Run]) -> str | None:
        for run in runs:
            if run.started is None and self._now - run.assigned >= GRACE:
                where = run.host if self._db.shared else "this host"
                if run.alone:
                    return f"a run that must be alone waits for the other runs on {where} to end"
                return f"a run waits for its turn on {where}, behind other runs"
        is_crowded = self._report.crowded and not any(worker.slots for worker in self._hosts)
        if is_crowded and not any(run.started for run in runs):
            return "other repositories' runs have all of this host's slots"
        return None
