"""Reads once for every open page, and tells them all when there is something new to fetch."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

from sluice.frontends.board.source import Source
from sluice.frontends.board.web.pages import front, shell
from sluice.git.repository import Repository

_Result = TypeVar("_Result")
_MAX_CACHED = 64


class Hub:
    def __init__(self, repo: Repository) -> None:
        # The store's connection belongs to this one thread.
        self._thread = ThreadPoolExecutor(1, "source")
        self._source = self._thread.submit(Source, repo).result()
        self._cache: dict[Hashable, object] = {}
        self._listeners: set[asyncio.Event] = set()
        self._watcher: asyncio.Task[None] | None = None
        self._news = ""
        self._is_over = False

    async def ask(self, key: Hashable, compute: Callable[[Source], _Result]) -> _Result:
        """Requests with the same key share one result until the next read."""

        def answer() -> _Result:
            if not self._listeners:
                self._refresh()
            return self._cached(key, compute)

        return await asyncio.wrap_future(self._thread.submit(answer))

    async def events(self) -> AsyncIterator[str]:
        """Server-sent events. A slow reader skips updates, so none pile up."""
        self._listeners.add(changed := asyncio.Event())
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        else:
            changed.set()
        try:
            while await changed.wait() and not self._is_over:
                changed.clear()
                yield f"data: {self._news}\n\n"
        finally:
            self._listeners.discard(changed)

    def end_streams(self) -> None:
        self._is_over = True
        self._notify()

    def close(self) -> None:
        self._thread.submit(self._source.close)
        self._thread.shutdown()

    async def _watch(self) -> None:
        """Runs only while a page is open."""
        announced: object = None
        while self._listeners:
            shown = await asyncio.wrap_future(self._thread.submit(self._fingerprint))
            if shown != announced:
                announced = shown
                self._news = json.dumps({"badge": shell.badge(self._source.snapshot)})
                self._notify()
            await asyncio.sleep(self._source.next_delay())

    def _fingerprint(self) -> object:
        """Changes whenever any page would: with the store, a run's clock, or the front page."""
        self._refresh()
        snapshot = self._source.snapshot
        if snapshot.live_runs:
            return self._source.changes, snapshot.store_error, snapshot.now
        page = self._cached("fingerprint", lambda source: front.page(source, {}))
        return self._source.changes, snapshot.store_error, page

    def _refresh(self) -> None:
        if self._source.refresh():
            self._cache.clear()

    def _cached(self, key: Hashable, compute: Callable[[Source], _Result]) -> _Result:
        if key not in self._cache:
            if len(self._cache) >= _MAX_CACHED:
                self._cache.clear()
            self._cache[key] = compute(self._source)
        return cast(_Result, self._cache[key])

    def _notify(self) -> None:
        for changed in self._listeners:
            changed.set()
