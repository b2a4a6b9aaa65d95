"""The routes. Nothing in a request ever names a file: a log is found by its run's number."""

from collections.abc import Callable, Mapping
from importlib import resources
from threading import Lock

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from sluice.frontends.board.source import FAULTS, Source, explain
from sluice.frontends.board.web import colours
from sluice.frontends.board.web.access import Guard
from sluice.frontends.board.web.hub import Hub
from sluice.frontends.board.web.pages import front, history, run, shell, submission
from sluice.frontends.board.web.pages.shell import Page, Query, number_in
from sluice.model.errors import SluiceError
from sluice.model.runs import Run
from sluice.views import logs
from sluice.views.reader import QueueReader
from sluice.views.window import Pager

_PAGES: Mapping[str, Callable[[Source, Query], Page]] = {
    "": front.page,
    "timeline": history.timeline_page,
    "trends": history.trends_page,
    "submission": submission.page,
    "run": run.page,
}
_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_STATUSES = {"usage": 400, "log-gone": 410, "log-elsewhere": 404}
_MAX_PAGERS = 64


def build(hub: Hub, token: str) -> ASGIApp:
    site = _Site(hub)
    routes = [
        Route("/events", site.events),
        Route("/log", site.log),
        *_assets(),
        Route("/{name:path}", site.page),
    ]
    return Guard(Starlette(routes=routes), token)


class _Site:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._pagers: dict[tuple[int, float, str | None], Pager] = {}
        self._paging = Lock()

    async def events(self, _: Request) -> Response:
        return StreamingResponse(self._hub.events(), media_type="text/event-stream")

    async def page(self, request: Request) -> Response:
        name, query = request.path_params["name"], request.query_params

        def draw(source: Source) -> tuple[bytes, int]:
            status = 200
            try:
                page = _PAGES.get(name, _unknown)(source, query)
            except FAULTS as fault:
                page, status = shell.error_page(explain(fault)), _status(fault)
            document = shell.document(page, source.snapshot)
            return document.encode(errors="replace"), status

        if "/" in name:  # every link in a page is relative, so there is none to draw down here
            return Response("The board has no such page.\n", 404, media_type="text/plain")
        return HTMLResponse(*await self._hub.ask((name, str(query)), draw))

    async def log(self, request: Request) -> Response:
        query = request.query_params

        def find(source: Source) -> tuple[QueueReader, Run, bool]:
            reader, found = source.store.reader, run.find(source, query)
            return reader, found, found.ended is None and not reader.has_stopped(found)

        try:
            reader, found, growing = await self._hub.ask(("/log", query.get("id")), find)
            folder = logs.folder_of(reader, found)
            key = found.id, found.assigned, query.get("task")
            if key not in self._pagers and len(self._pagers) >= _MAX_PAGERS:
                self._pagers.clear()
            pager = self._pagers.setdefault(key, Pager(folder, query.get("task")))
            window = await run_in_threadpool(self._window, pager, query)
        except FAULTS as fault:
            return JSONResponse({"error": explain(fault)}, _status(fault))
        return JSONResponse({**window, "growing": growing})

    def _window(self, pager: Pager, query: Query) -> dict[str, object]:
        with self._paging:
            if "after" in query:
                window = pager.after(number_in(query, "after"))
            else:
                window = pager.before(number_in(query, "before") if "before" in query else None)
        unfinished = colours.lines([window.unfinished] if window.unfinished else [])
        return {**window._asdict(), "lines": colours.lines(window.lines), "unfinished": unfinished}


def _assets() -> list[Route]:
    """Read once, at the start."""

    def route(name: str, content: bytes) -> Route:
        async def asset(_: Request) -> Response:
            return Response(content, media_type=_TYPES[name.rpartition(".")[2]])

        return Route(f"/assets/{name}", asset)

    folder = resources.files("sluice.frontends.board.web") / "assets"
    served = (file for file in folder.iterdir() if file.name.rpartition(".")[2] in _TYPES)
    return [route(file.name, file.read_bytes()) for file in served]


def _unknown(source: Source, query: Query) -> Page:
    raise SluiceError("unknown-page", "the board has no such page")


def _status(fault: Exception) -> int:
    kind = fault.kind if isinstance(fault, SluiceError) else ""
    return 404 if kind.startswith("unknown-") else _STATUSES.get(kind, 503)
