"""Reads once for every open page, and tells them all when there is something new to fetch."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

from sluice.frontends.board.source import Source
from sluice.frontends.board.web.pages import front, shell
from sluice.git.repository import Repository

_Answer = TypeVar("_Answer")
_MOST_KEPT = 64


class Hub:
    def __init__(self, repo: Repository) -> None:
        # The store's connection belongs to this one thread.
        self._thread = ThreadPoolExecutor(1, "source")
        self._source = self._thread.submit(Source, repo).result()
        self._kept: dict[Hashable, object] = {}
        self._listeners: set[asyncio.Event] = set()
        self._watcher: asyncio.Task[None] | None = None
        self._news = ""
        self._is_over = False

    async def ask(self, key: Hashable, question: Callable[[Source], _Answer]) -> _Answer:
        """All who ask with the same key before the next read share one answer."""

        def answer() -> _Answer:
            if not self._listeners:
                self._refresh()
            return self._once(key, question)

        return await asyncio.wrap_future(self._thread.submit(answer))

    async def events(self) -> AsyncIterator[str]:
        """Server-sent events. One that reads slowly misses editions; none pile up for it."""
        self._listeners.add(bell := asyncio.Event())
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        else:
            bell.set()
        try:
            while await bell.wait() and not self._is_over:
                bell.clear()
                yield f"data: {self._news}\n\n"
        finally:
            self._listeners.discard(bell)

    def hang_up(self) -> None:
        self._is_over = True
        self._ring()

    def close(self) -> None:
        self._thread.submit(self._source.close)
        self._thread.shutdown()

    async def _watch(self) -> None:
        """Runs only while a page is open."""
        told: object = None
        while self._listeners:
            shown = await asyncio.wrap_future(self._thread.submit(self._look))
            if shown != told:
                told = shown
                self._news = json.dumps({"badge": shell.badge(self._source.snapshot)})
                self._ring()
            await asyncio.sleep(self._source.pause())

    def _look(self) -> object:
        """Whatever moves on any page moves the store, a run's clock, or the front page."""
        self._refresh()
        snapshot = self._source.snapshot
        face = snapshot.now if snapshot.going else self._once("face", lambda s: front.page(s, {}))
        return self._source.changes, snapshot.trouble, face

    def _refresh(self) -> None:
        if self._source.refresh():
            self._kept.clear()

    def _once(self, key: Hashable, question: Callable[[Source], _Answer]) -> _Answer:
        if key not in self._kept:
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            self._kept[key] = question(self._source)
        return cast(_Answer, self._kept[key])

    def _ring(self) -> None:
        for bell in self._listeners:
            bell.set()
