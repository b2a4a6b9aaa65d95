"""The host's slots, shared by all of the user's repositories.

Each is a locked file named KIND.REPOSITORY.RANDOM, so it lapses when its process dies.

    slot.*, alone.*  a slot in use; the file is empty until another run overlaps it
    wish.*           a request for a slot
    hung.SLOT        not locked; says that SLOT no longer counts against the limit
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from sluice.executors.local import fairness
from sluice.executors.local.fairness import SlotRequest
from sluice.system import driver_wakeup, host, locks
from sluice.system.files import read_or_empty

_SLOT = "slot"
_HUNG = "hung."
_UNSHARED = "unshared"
REQUEST_SECS = 10.0
"""A request expires unless it is renewed, so that a suspended driver does not block others."""


class Slot(NamedTuple):
    path: str
    lock: int

    def assign_to(self, run_dir: str) -> None:
        with open(os.path.join(run_dir, _SLOT), "wb") as file:
            file.write(os.fsencode(self.path))

    def release(self) -> None:
        """Only in this process. A run that was handed the slot keeps it."""
        os.close(self.lock)


class _SlotUsage(NamedTuple):
    held: list[str]
    """The file names of the slots that count against the limit."""
    hung: list[str]
    requests: list[SlotRequest]
    """Those of other repositories."""

    @property
    def holders(self) -> list[str]:
        return [name.split(".")[1] for name in self.held]


class Slots:
    def __init__(self, common_dir: str, limit: int = 0) -> None:
        self._folder, self._common_dir = _folder(), common_dir
        self._key, self._limit = locks.name_for(common_dir), limit
        self._request: SlotRequest | None = None
        self._request_file: Slot | None = None
        self._alone_since: float | None = None
        self._ran_alone = False
        self.has_hung_run = False
        """Whether the host had one when the slots were last read."""

    def free(self, limit: int, wanted: bool) -> int:
        """How many more this repository may take now. Renews its request, or withdraws it."""
        self._limit = limit
        if not (wanted and limit):
            self.withdraw()
        if not limit:
            return 0
        with self._locked() as usage:
            if usage is None:
                return 0
            count = self._share(usage)
            if wanted:
                self._publish(self._mine()._replace(wants_more=not count))
            return count

    def withdraw(self) -> None:
        if self._request_file:
            self._request_file.release()
        self._request = self._request_file = self._alone_since = None

    def take(self, alone: bool = False) -> Slot | None:
        """None if it is not our turn. Ask each round for one `alone`: that drains the host."""
        self._alone_since = time.monotonic() if alone else None
        with self._locked() as usage:
            if usage is None or not self._limit:
                return None
            mine = self._mine()
            if alone and (
                usage.hung or not fairness.may_run_alone(mine, usage.requests, usage.holders)
            ):
                self._publish(mine)
                return None
            if not alone and not self._share(usage):
                return None
            slot = self._create("alone" if alone else "slot")
            if others := usage.held + usage.hung:
                for name in (*others, slot.path):
                    os.truncate(os.path.join(self._folder, name), 1)
            self._alone_since, self._ran_alone = None, alone
            if self._request:
                usage.held.append(os.path.basename(slot.path))
                self._request = SlotRequest(self._key, time.monotonic())
                self._publish(self._request._replace(wants_more=not self._share(usage)))
            return slot

    def mark_hung(self, run_dir: str) -> None:
        with suppress(FileNotFoundError):  # the run or the cache is gone, and the slot with it
            name = _HUNG + os.path.basename(_slot_of(run_dir))
            with open(os.path.join(self._folder, name), "wb"):
                _wake_others(self._common_dir)

    def _mine(self) -> SlotRequest:
        now = time.monotonic()
        alone = self._alone_since is not None and now - self._alone_since < REQUEST_SECS
        request = self._request or SlotRequest(self._key, now)
        return request._replace(alone=alone, urgent=alone and not self._ran_alone)

    def _share(self, usage: _SlotUsage) -> int:
        if any(name.startswith("alone.") for name in usage.held):
            return 0
        mine, others = self._mine()._replace(wants_more=True), usage.requests
        if usage.hung:
            mine, others = mine._replace(alone=False), fairness.without_lone_runs(others)
        return fairness.share(mine, others, usage.holders, self._limit)

    def _publish(self, request: SlotRequest) -> None:
        self._request = request
        if self._request_file and not os.path.exists(self._request_file.path):
            self._request_file.release()
            self._request_file = None
        self._request_file = self._request_file or self._create("wish")
        content = json.dumps([time.monotonic(), self._common_dir, request]).encode()
        os.pwrite(self._request_file.lock, content, 0)
        os.ftruncate(self._request_file.lock, len(content))

    def _create(self, kind: str) -> Slot:
        path = os.path.join(self._folder, f"{kind}.{self._key}.{os.urandom(8).hex()}")
        lock = locks.acquire(path)
        assert lock is not None, "the name is new, and the folder is locked"
        return Slot(path, lock)

    @contextmanager
    def _locked(self) -> Iterator[_SlotUsage | None]:
        """Locks the folder and reads it. None if another process keeps it locked too long."""
        os.makedirs(self._folder, 0o700, exist_ok=True)
        for _ in range(200):
            if (lock := locks.acquire(os.path.join(self._folder, "gate"))) is not None:
                try:
                    yield self._read()
                finally:
                    os.close(lock)
                return
            time.sleep(0.0005)
        yield None

    def _read(self) -> _SlotUsage:
        usage, names = _SlotUsage([], [], []), os.listdir(self._folder)
        for name in names:
            path, kind = os.path.join(self._folder, name), name.partition(".")[0]
            if name.startswith(_HUNG) and name.removeprefix(_HUNG) not in names:
                os.unlink(path)
            if kind not in ("slot", "alone", "wish"):
                continue
            if not locks.is_held(path):
                os.unlink(path)
            elif kind != "wish":
                (usage.hung if _HUNG + name in names else usage.held).append(name)
        usage.requests.extend(request for _, request in _requests(self._folder, self._common_dir))
        self.has_hung_run = bool(usage.hung)
        return usage


def overlapped(run_dir: str) -> bool:
    """Whether another run may have overlapped this one, so far or up to its end."""
    # In this order, because a run that ends writes `unshared` before it releases its slot.
    with suppress(OSError):
        if locks.is_held(slot := _slot_of(run_dir)) and not os.path.getsize(slot):
            return False
    return not os.path.exists(os.path.join(run_dir, _UNSHARED))


def give_back(run_dir: str, lock: int, common_dir: str) -> None:
    """Release the slot of a run whose processes are all gone, and tell other repositories."""
    status = os.fstat(lock)
    if status.st_nlink and not status.st_size:
        with suppress(OSError), open(os.path.join(run_dir, _UNSHARED), "wb"):
            pass
    os.close(lock)
    _wake_others(common_dir)


def _slot_of(run_dir: str) -> str:
    with open(os.path.join(run_dir, _SLOT), "rb") as file:
        return os.fsdecode(file.read())


def _wake_others(common_dir: str) -> None:
    with suppress(OSError):
        for other, _ in _requests(_folder(), common_dir):
            driver_wakeup.wake_driver(other, start=False)


def _requests(folder: str, ours: str) -> Iterator[tuple[str, SlotRequest]]:
    """Other repositories' unexpired requests, each with its git folder."""
    for name in os.listdir(folder):
        if name.startswith("wish."):
            with suppress(ValueError):
                renewed, common_dir, request = json.loads(read_or_empty(f"{folder}/{name}"))
                if common_dir != ours and time.monotonic() - renewed < REQUEST_SECS:
                    yield common_dir, SlotRequest(*request)


def _folder() -> str:
    return os.path.join(host.cache_dir(), "slots-1")
