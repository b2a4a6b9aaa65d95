"""The job's second thread: it heeds the supervisor, and keeps the bookmark near the log's end."""

import os
import select
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sluice.executors.folder import BOOKMARK, RunFolder
from sluice.runners.progress import LogCursor, advance
from sluice.runners.protocol import NoVerdict, Plan
from sluice.system import disk
from sluice.system.process_tree import ProcessTree

HALT = b"h"
"""Record nothing more."""
HALT_AND_MARK = b"m"
"""The same, and save a bookmark of the whole log."""
HALTED = b"\n"
_INTERVAL = 0.5
_MUCH = 256 * 1024


class JobMonitor:
    def __init__(
        self,
        folder: RunFolder,
        channel: socket.socket,
        tree: ProcessTree,
        leave: Callable[[], None],
    ) -> None:
        """`leave` does the supervisor's last duties, should it die."""
        self._leave = leave
        self.plan: Plan | None = None
        self._folder, self._channel, self._tree = folder, channel, tree
        self._supervisor = tree.parent
        self._bookmark = LogCursor()
        self._halted = False
        self._timed_out_at = float("-inf")
        self._pen, self._abandoned = threading.Lock(), threading.Lock()
        self._shortage: str | None = None

    def start(self) -> None:
        signal.signal(signal.SIGTERM, self._on_sigterm)
        threading.Thread(target=self._watch, daemon=True).start()

    def require_running(self) -> None:
        if self._halted:
            raise NoVerdict("the run was told to stop")

    @contextmanager
    def recording(self, passed_ago: float | None = None) -> Iterator[None]:
        """The supervisor signals no task until this is over, and afterwards it is refused.

        An outside runner reports only as it stops, so a pass from before a timeout still stands.
        """
        with self._pen:
            if passed_ago is None or time.monotonic() - passed_ago >= self._timed_out_at:
                self.require_running()
            yield

    def shortage(self) -> str | None:
        """Why, if a disk has been seen full: a task may tidy up before it fails."""
        self._shortage = self._shortage or disk.shortage(self._tree.checkout, self._folder.path)
        return self._shortage

    def finish(self) -> None:
        """Before the job exits, see to what is left if the supervisor cannot."""
        if os.getppid() != self._supervisor:
            self._abandon()

    def _on_sigterm(self, *_: object) -> None:
        halted, self._halted = self._halted, True
        if not halted and (parent := os.getppid()) == self._supervisor:
            os.kill(parent, signal.SIGTERM)

    def _watch(self) -> None:
        while True:
            if not select.select([self._channel], [], [], _INTERVAL)[0]:
                self.shortage()
                self._save_bookmark(unread=_MUCH)
                continue
            try:
                if not (order := self._channel.recv(1)):
                    raise ConnectionError
                with self._pen:
                    self._halted = True
                if order == HALT_AND_MARK:
                    self._timed_out_at = time.monotonic()
                    self._save_bookmark(unread=0)
                self._channel.sendall(HALTED)
            except ConnectionError:
                self._abandon()

    def _save_bookmark(self, unread: int) -> None:
        with suppress(OSError):
            if self.plan and os.fstat(1).st_size - self._bookmark.offset >= unread:
                self._bookmark = advance(self.plan, self._folder.log, self._bookmark)
                self._folder.save(BOOKMARK, self._bookmark.to_json())

    def _abandon(self) -> None:
        """The supervisor is dead, and nothing may run on without one."""
        with self._pen:
            self._halted = True
        self._abandoned.acquire()
        try:
            self._tree._replace(parent=os.getpid(), adopted=False).end()
            self._leave()
        finally:
            os._exit(1)
