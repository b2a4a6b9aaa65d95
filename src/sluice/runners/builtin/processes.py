"""Runs commands in parallel, relaying their output, and tells when each has ended."""

import os
import selectors
import threading
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sluice.runners.relay import Log, Relay
from sluice.runners.spawn import spawn
from sluice.system.processes import signal_group, terminate

_PIPE_BYTES = 1024 * 1024  # the most that a pipe can be made to hold
_LONGEST_WAIT = 3600.0  # epoll refuses a timeout of more than 24 days


class TaskExit(NamedTuple):
    name: str
    code: int
    started: float
    secs: float


class Overdue(NamedTuple):
    """A command that has gone past its timeout, and is still running."""

    name: str
    started: float
    timeout: float


class _Child(NamedTuple):
    pid: int
    pipe: int
    relay: Relay
    started: float
    """Seconds since the epoch."""
    began: float
    """The same instant on the monotonic clock."""
    timeout: float


class Processes:
    def __init__(self, root: str, env: Mapping[str, str], log: Log) -> None:
        self._root, self._env, self._log = root, env, log
        self.running: dict[str, _Child] = {}
        self._relays: dict[int, Relay] = {}
        self._exits: list[TaskExit] = []
        self._selector = selectors.DefaultSelector()
        self._woken, self._wake = os.pipe()
        self._selector.register(self._woken, selectors.EVENT_READ)

    def start(self, name: str, argv: Sequence[str], timeout: float | None) -> None:
        pipe, child_end = os.pipe()
        os.set_blocking(pipe, False)
        self._relays[pipe] = Relay(self._log, name)
        self._selector.register(pipe, selectors.EVENT_READ)
        started, began = time.time(), time.monotonic()
        try:
            process = spawn(argv, self._root, self._env, output=child_end)
        finally:
            os.close(child_end)
        self.running[name] = _Child(
            process.pid, pipe, self._relays[pipe], started, began, timeout or float("inf")
        )

        # Waiting for the pipe to close would not do: a daemon may keep it open.
        def await_exit() -> None:
            self._exits.append(TaskExit(name, process.wait(), started, time.monotonic() - began))
            os.write(self._wake, b".")

        threading.Thread(target=await_exit, daemon=True).start()

    def wait(self) -> TaskExit | Overdue:
        """Relay output until a command ends, or goes past its timeout."""
        name, child = min(self.running.items(), key=lambda item: item[1].began + item[1].timeout)
        ended = self._next_exit(child.began + child.timeout)
        return ended or Overdue(name, child.started, child.timeout)

    def _next_exit(self, deadline: float) -> TaskExit | None:
        """None once the monotonic clock reaches `deadline`."""
        # A command may have ended in time while the caller was busy.
        while self._exits or time.monotonic() < deadline:
            soonest = min([deadline, *(r.due for r in self._relays.values() if r.due)])
            ready = self._selector.select(min(soonest - time.monotonic(), _LONGEST_WAIT))
            for key, _ in ready:
                if key.fd != self._woken:
                    self._copy(key.fd)
            for relay in self._relays.values():
                if relay.due and relay.due <= time.monotonic():
                    relay.flush()
            if any(key.fd == self._woken for key, _ in ready):
                os.read(self._woken, 1)
                ended = self._exits.pop(0)
                self._drain(self.running.pop(ended.name))
                return ended
        return None

    def close(self) -> list[str]:
        """End the commands that are still running, and name them."""
        stopped = dict(self.running)

        def send(number: int) -> None:
            for child in stopped.values():
                signal_group(child.pid, number)

        terminate(send, self._wait_for_all)
        for pipe, relay in self._relays.items():
            relay.flush()
            os.close(pipe)
        self._log.end_line()
        self._selector.close()
        if not self.running:
            os.close(self._woken)
            os.close(self._wake)
        return list(stopped)

    def _wait_for_all(self, secs: float) -> None:
        deadline = time.monotonic() + secs
        while self.running and self._next_exit(deadline):
            pass

    def _drain(self, child: _Child) -> None:
        copied = 0
        # Once closed, the pipe's number may have gone to another command.
        while self._relays.get(child.pipe) is child.relay and copied < _PIPE_BYTES:
            copied += self._copy(child.pipe) or _PIPE_BYTES
        child.relay.flush()

    def _copy(self, pipe: int) -> int:
        try:
            data = os.read(pipe, 64 * 1024)
        except BlockingIOError:
            return 0
        if data:
            self._relays[pipe].feed(data)
        else:
            self._relays.pop(pipe).flush()
            self._selector.unregister(pipe)
            os.close(pipe)
        return len(data)
