"""Shares the hosts' slots among a repository's queues, and picks a host for each run."""

from collections import Counter

from sluice.store.records import Run, Worker


class Capacity:
    def __init__(self, workers: list[Worker], going: list[Run]) -> None:
        self.workers = {worker.id: worker for worker in workers}
        self._busy = Counter(run.worker for run in going if not run.cancelled)

    def allowance(self, going: int, queues_left: int, cores_per_run: float) -> int:
        """How many runs a queue that has `going` may have, with others still to be served."""
        free = sum(max(0, self._free(worker, 0)) for worker in self.workers.values())
        bearable = sum(_bearable(worker, cores_per_run) for worker in self.workers.values())
        return min(bearable, going + -(-free // queues_left))

    def release(self, run: Run) -> None:
        self._busy[run.worker] -= 1

    def take(self, cores_per_run: float, wanted: str | None) -> Worker | None:
        """The `wanted` worker even if the run must wait there, or else the least busy one."""
        workers = self.workers.values()
        worker = max(workers, key=lambda each: self._free(each, cores_per_run), default=None)
        if wanted in self.workers and self.workers[wanted].slots:
            worker = self.workers[wanted]
        elif worker is None or self._free(worker, 0) <= 0:
            return None
        self._busy[worker.id] += 1
        return worker

    def _free(self, worker: Worker, cores_per_run: float) -> int:
        return _bearable(worker, cores_per_run) - self._busy[worker.id]


def _bearable(worker: Worker, cores_per_run: float) -> int:
    """More runs than the cores can feed would only slow the one that could land."""
    fed = int(worker.cores / cores_per_run + 0.3) if cores_per_run else worker.slots
    return min(worker.slots, max(1, fed))
