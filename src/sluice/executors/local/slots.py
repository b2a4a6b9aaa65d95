"""The host's slots, shared by all of the user's repositories.

A slot in use, or a wish for one, is a locked file, so it lapses with its process. A slot's file
is empty until another run overlaps it. A file named `hung.` and the slot's name says that its run
no longer counts against the limit.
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

_SLOT = "slot"
_HUNG = "hung."
UNSHARED = "unshared"
PATIENCE = 10.0
"""Seconds that a wish stands without being renewed: a suspended driver must not hold up others."""


class Slot:
    def __init__(self, path: str, lock: int) -> None:
        self.path, self.lock = path, lock

    def assign_to(self, run_dir: str) -> None:
        with open(os.path.join(run_dir, _SLOT), "wb") as file:
            file.write(os.fsencode(self.path))

    def release(self) -> None:
        """Let go in this process. A run that was handed the slot keeps it."""
        if self.lock >= 0:
            os.close(self.lock)
            self.lock = -1


class _Notice(NamedTuple):
    common_dir: str
    wish: SlotRequest


class _Host(NamedTuple):
    held: list[str]
    """The names of the files of the slots that count: KIND.REPOSITORY.RANDOM."""
    hung: list[str]
    """The same for the slots of hung runs."""
    wishes: list[SlotRequest]
    """Those of other repositories."""

    @property
    def holders(self) -> list[str]:
        return [name.split(".")[1] for name in self.held]


class Slots:
    def __init__(self, repository_key: str, most: int) -> None:
        """If the key is the repository's git folder, its driver is woken when a slot comes free."""
        self._folder, self._common_dir = _folder(), repository_key
        self._key, self.most = locks.name_for(repository_key), most
        self._wish: SlotRequest | None = None
        self._posted: Slot | None = None
        self._alone_until = 0.0
        self._ran_alone = False
        self.has_hung_run = False
        """Whether the host had one at the last look. A lone run then holds nobody back."""

    def available(self) -> int:
        """How many more slots this repository may take now."""
        with self._survey() as seen:
            if seen is None:
                return 0
            count = self._share(seen)
            if self._wish:
                self._post(self._mine()._replace(hungry=not count))
            return count

    def want(self, wanted: bool) -> None:
        if not wanted:
            if self._posted:
                self._posted.release()
            self._wish = self._posted = None
            self._alone_until = 0.0
        elif not self._wish:
            self._wish = self._mine()
            with self._survey() as seen:
                if seen is not None:
                    self._post(self._wish)

    def take(self, alone: bool = False) -> Slot | None:
        """A slot, if it is this repository's turn. Asking in vain for one `alone` holds others
        back, so that the host empties: ask again each round."""
        self._alone_until = time.monotonic() + PATIENCE if alone else 0.0
        with self._survey() as seen:
            if seen is None or not self.most:
                return None
            mine = self._mine()
            if alone and (seen.hung or not fairness.may_run_alone(mine, seen.wishes, seen.holders)):
                self._post(mine)
                return None
            if not alone and not self._share(seen):
                return None
            slot = self._create("alone" if alone else "slot")
            if others := seen.held + seen.hung:
                for name in (*others, slot.path):
                    os.truncate(os.path.join(self._folder, name), 1)
            self._alone_until, self._ran_alone = 0.0, alone
            if self._wish:
                after = seen._replace(held=[*seen.held, os.path.basename(slot.path)])
                self._wish = SlotRequest(self._key, time.monotonic())
                self._post(self._wish._replace(hungry=not self._share(after)))
            return slot

    def discount(self, run_dir: str) -> None:
        """Stop counting a hung run's slot, for every repository."""
        with suppress(FileNotFoundError):  # the run or the cache is gone, and the slot with it
            name = _HUNG + os.path.basename(_slot_of(run_dir))
            with open(os.path.join(self._folder, name), "wb"):
                _wake_others(self._common_dir)

    def _mine(self) -> SlotRequest:
        now = time.monotonic()
        alone = now < self._alone_until
        wish = self._wish or SlotRequest(self._key, now)
        return wish._replace(alone=alone, urgent=alone and not self._ran_alone)

    def _share(self, seen: _Host) -> int:
        if any(name.startswith("alone.") for name in seen.held):
            return 0
        mine, others = self._mine()._replace(hungry=True), seen.wishes
        if seen.hung:
            mine, others = mine._replace(alone=False), fairness.without_lone_runs(others)
        return fairness.share(mine, others, seen.holders, self.most)

    def _post(self, wish: SlotRequest) -> None:
        self._wish = wish
        if self._posted and not os.path.exists(self._posted.path):
            self._posted.release()
            self._posted = None
        self._posted = self._posted or self._create("wish")
        notice = json.dumps([time.monotonic(), self._common_dir, wish]).encode()
        os.pwrite(self._posted.lock, notice, 0)
        os.ftruncate(self._posted.lock, len(notice))

    def _create(self, kind: str) -> Slot:
        path = os.path.join(self._folder, f"{kind}.{self._key}.{os.urandom(8).hex()}")
        lock = locks.acquire(path)
        assert lock is not None, "the name is new, and nobody looks while we hold the gate"
        return Slot(path, lock)

    @contextmanager
    def _survey(self) -> Iterator[_Host | None]:
        """The state of the host, held still. None if another holds it for more than a moment."""
        os.makedirs(self._folder, 0o700, exist_ok=True)
        for _ in range(200):
            if (gate := locks.acquire(os.path.join(self._folder, "gate"))) is not None:
                try:
                    yield self._read()
                finally:
                    os.close(gate)
                return
            time.sleep(0.0005)
        yield None

    def _read(self) -> _Host:
        seen, names = _Host([], [], []), os.listdir(self._folder)
        for name in names:
            path, kind = os.path.join(self._folder, name), name.partition(".")[0]
            if name.startswith(_HUNG) and name.removeprefix(_HUNG) not in names:
                os.unlink(path)
            if kind not in ("slot", "alone", "wish"):
                continue
            if not locks.is_held(path):
                os.unlink(path)
            elif kind != "wish":
                (seen.hung if _HUNG + name in names else seen.held).append(name)
            elif (notice := _notice(path)) and notice.wish.repository != self._key:
                seen.wishes.append(notice.wish)
        self.has_hung_run = bool(seen.hung)
        return seen


def overlapped(run_dir: str) -> bool:
    """Whether another run may have overlapped this one, so far or up to its end."""
    # In this order, because a run that ends leaves the mark and then gives up its slot.
    with suppress(OSError):
        if locks.is_held(slot := _slot_of(run_dir)) and not os.path.getsize(slot):
            return False
    return not os.path.exists(os.path.join(run_dir, UNSHARED))


def give_back(run_dir: str, lock: int, common_dir: str) -> None:
    """Release the slot of a run whose processes are all gone, and tell other repositories."""
    status = os.fstat(lock)
    if status.st_nlink and not status.st_size:
        with suppress(OSError), open(os.path.join(run_dir, UNSHARED), "wb"):
            pass
    os.close(lock)
    _wake_others(common_dir)


def _slot_of(run_dir: str) -> str:
    with open(os.path.join(run_dir, _SLOT), "rb") as file:
        return os.fsdecode(file.read())


def _wake_others(common_dir: str) -> None:
    with suppress(OSError):
        for name in os.listdir(_folder()):
            notice = name.startswith("wish.") and _notice(os.path.join(_folder(), name))
            if notice and notice.common_dir and notice.common_dir != common_dir:
                driver_wakeup.wake_driver(notice.common_dir, start=False)


def _notice(path: str) -> _Notice | None:
    with suppress(ValueError, FileNotFoundError), open(path, "rb") as file:
        renewed, common_dir, wish = json.load(file)
        if time.monotonic() - renewed < PATIENCE:
            return _Notice(common_dir, SlotRequest(*wish))
    return None


def _folder() -> str:
    return os.path.join(host.cache_dir(), "slots-1")
