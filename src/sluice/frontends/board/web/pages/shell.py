"""The document around every page's body."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from sluice.frontends.board.snapshot import BoardSnapshot
from sluice.frontends.board.web.markup import Content, Html, tag
from sluice.frontends.board.web.pages.parts import SPRITE, icon, prose
from sluice.model.errors import SluiceError

Query = Mapping[str, str]
_TABS = {"Queue": "./", "Timeline": "timeline", "Trends": "trends"}
_STYLES = ("base", "queue", "charts", "details")


class Page(NamedTuple):
    title: str
    body: Html

    @classmethod
    def of(cls, title: str, *body: Content) -> "Page":
        return cls(title, tag("div.page", *body))


def document(page: Page, snapshot: BoardSnapshot) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", name="color-scheme", content="light dark"),
        tag("title", badge(snapshot), f"{page.title} · {snapshot.name} · sluice"),
        tag("link", rel="icon", href="assets/icon.svg"),
        (tag("link", rel="stylesheet", href=f"assets/{name}.css") for name in _STYLES),
        tag("script", type="module", src="assets/board.js"),
    )
    banner = snapshot.store_error and tag(
        "p.banner", icon("error"), prose(f"{snapshot.store_error}; trying again"), role="alert"
    )
    body = tag(
        "body",
        SPRITE,
        tag("a.skip", "Skip to the content", href="#content"),
        tag("p.banner.offline", role="status", id="connection"),
        tag(
            "div",
            _masthead(page, snapshot),
            banner,
            tag("main", page.body, id="content", tabindex=-1),
            id="board",
        ),
    )
    return "<!doctype html>" + tag("html", head, body, lang="en")


def badge(snapshot: BoardSnapshot) -> str:
    """Goes before the title, so that a tab in the background can call for attention."""
    return f"({count}) " if (count := len(snapshot.alerts())) else ""


def error_page(message: str) -> Page:
    text = tag("h1", prose(message[:1].upper() + message[1:]))
    back = tag("a", "Back to the queue", href="./")
    return Page.of("Nothing to show", tag("div.card.empty", icon("queued"), text, back))


def number_in(query: Query, name: str) -> int:
    if not re.fullmatch(r"-?\d{1,18}", query.get(name, ""), re.ASCII):
        raise SluiceError("usage", f"this address needs a number as `{name}`")
    return int(query[name])


def _masthead(page: Page, snapshot: BoardSnapshot) -> Html:
    tabs = (
        tag("a", name, href=href, aria_current=name == page.title and "page")
        for name, href in _TABS.items()
    )
    name = tag("span.repository", snapshot.name)
    return tag(
        "header.masthead",
        tag("a.brand", icon("logo"), tag("b", "sluice"), name, href="./"),
        tag("nav", tabs, aria_label="Pages"),
        tag("span.summary", snapshot.summary()),
    )
