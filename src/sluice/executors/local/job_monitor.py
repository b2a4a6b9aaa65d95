"""The job's second thread. It takes the supervisor's messages, and saves the log cursor."""

import os
import select
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sluice.executors.folder import LOG_CURSOR, RunFolder
from sluice.runners.progress import LogCursor, advance
from sluice.runners.protocol import NoVerdict, Plan
from sluice.system import disk
from sluice.system.process_tree import ProcessTree

HALT = b"h"
"""Record nothing more."""
HALT_FOR_TIMEOUT = b"m"
"""The same, and parse the log to its end."""
_ACK = b"\n"
_INTERVAL = 0.5
_MOST_UNPARSED = 256 * 1024


class JobMonitor:
    def __init__(
        self,
        folder: RunFolder,
        channel: socket.socket,
        tree: ProcessTree,
        release_run: Callable[[], None],
    ) -> None:
        """`release_run` is called if the supervisor dies, to free what it would have freed."""
        self._release_run = release_run
        self.plan: Plan | None = None
        self._folder, self._channel, self._tree = folder, channel, tree
        self._supervisor = tree.parent
        self._cursor = LogCursor()
        self._halted = False
        self._timed_out_at: float | None = None
        self._record_lock, self._abort_lock = threading.Lock(), threading.Lock()
        self._shortage: str | None = None

    def start(self) -> None:
        signal.signal(signal.SIGTERM, self._on_sigterm)
        threading.Thread(target=self._watch, daemon=True).start()

    def require_running(self) -> None:
        if self._halted:
            raise NoVerdict("the run was told to stop")

    @contextmanager
    def recording(self, passed_ago: float | None = None) -> Iterator[None]:
        """Raises NoVerdict after a halt, and delays a halt that comes while results are written.

        A pass from before a timeout is allowed, because an outside runner reports only as it stops.
        """
        with self._record_lock:
            timeout = self._timed_out_at
            if passed_ago is None or timeout is None or time.monotonic() - passed_ago >= timeout:
                self.require_running()
            yield

    def shortage(self) -> str | None:
        """A full disk is remembered, because a task may free the space before it fails."""
        self._shortage = self._shortage or disk.shortage(self._tree.checkout, self._folder.path)
        return self._shortage

    def finish(self) -> None:
        if os.getppid() != self._supervisor:
            self._abort()

    def _on_sigterm(self, *_: object) -> None:
        halted, self._halted = self._halted, True
        if not halted and (parent := os.getppid()) == self._supervisor:
            os.kill(parent, signal.SIGTERM)

    def _watch(self) -> None:
        while True:
            if not select.select([self._channel], [], [], _INTERVAL)[0]:
                self.shortage()
                self._save_cursor(unread=_MOST_UNPARSED)
                continue
            try:
                if not (message := self._channel.recv(1)):
                    raise ConnectionError
                with self._record_lock:
                    self._halted = True
                if message == HALT_FOR_TIMEOUT:
                    self._timed_out_at = time.monotonic()
                    self._save_cursor(unread=0)
                self._channel.sendall(_ACK)
            except ConnectionError:
                self._abort()

    def _save_cursor(self, unread: int) -> None:
        with suppress(OSError):
            if self.plan and os.fstat(1).st_size - self._cursor.offset >= unread:
                self._cursor = advance(self.plan, self._folder.log, self._cursor)
                self._folder.save(LOG_CURSOR, self._cursor.to_json())

    def _abort(self) -> None:
        """End the run's processes and exit, because the supervisor has died."""
        with self._record_lock:
            self._halted = True
        self._abort_lock.acquire()
        try:
            self._tree._replace(parent=os.getpid(), adopted=False).end()
            self._release_run()
        finally:
            os._exit(1)
