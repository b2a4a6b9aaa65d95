"""Small parts that several pages have."""

from functools import cache
from urllib.parse import urlencode

from sluice.frontends.board.web.markup import Content, Html, join, tag
from sluice.model.records import Submission
from sluice.model.runs import Run
from sluice.model.text import one_line

# Each state has its own shape, so that none is told apart by colour alone.
_RING = '<circle cx="8" cy="8" r="6.25"/>'
_DISC = '<circle cx="8" cy="8" r="6.25" class="solid"/>'
_SIGN = '<path d="M8 2 14.5 13.5h-13z" class="solid"/>'
_WAVE = "c2-2 4-2 6 0s4 2 6 0"
_SHAPES = {
    "logo": f'<path d="M2 2v12M14 2v12M2 4.5h12M2 9{_WAVE}M2 12.5{_WAVE}"/>',
    "queued": _RING,
    "waiting": '<circle cx="8" cy="8" r="6.25" stroke-dasharray="1.6 3.3"/>',
    "running": _RING + '<path d="M8 4.5a3.5 3.5 0 0 1 0 7z" class="solid"/>',
    "passed": _RING + '<path d="m5.2 8.2 2 2 3.6-4.2"/>',
    "landed": _DISC + '<path d="m5.2 8.2 2 2 3.6-4.2" class="cut"/>',
    "failed": _DISC + '<path d="m5.7 5.7 4.6 4.6m0-4.6-4.6 4.6" class="cut"/>',
    "conflict": '<path d="M8 1.2 14.8 8 8 14.8 1.2 8zM5.8 6.8h4.4M5.8 9.2h4.4"/>',
    "error": _SIGN + '<path d="M8 6v3.2m0 2.2v.1" class="cut"/>',
    "replayed": '<path d="M2.5 8a5.5 5.5 0 1 0 1.8-4.1M3.5 1.5v3h3"/>',
    "idle": _RING + '<path d="M6.5 6v4m3-4v4"/>',
    "stopped": _RING + '<path d="M5.2 8h5.6"/>',
}
_ALIKE = {"testing": "running", "started": "running", "working": "running", "stuck": "error"}

SPRITE = tag(
    "svg.sprite",
    (tag("g", Html(shape), id=f"icon-{name}") for name, shape in _SHAPES.items()),
    aria_hidden="true",
)


@cache
def icon(state: str, spoken: bool = False) -> Html:
    """`spoken` labels it for screen readers, for where no word beside it names the state."""
    shape = _ALIKE.get(state, state if state in _SHAPES else "stopped")
    label = {"role": "img", "aria_label": state} if spoken else {"aria_hidden": "true"}
    return tag(f"svg.icon.{state}", tag("use", href=f"#icon-{shape}"), viewBox="0 0 16 16", **label)


def address(page: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{page}?{urlencode(given, errors='replace')}" if given else page


def submission_address(number: int) -> str:
    return address("submission", n=number)


def run_address(run: Run, task: str | None = None) -> str:
    return address("run", id=run.id, task=task)


def name_of(submission: Submission) -> Html:
    number = "check of" if submission.is_check else f"#{submission.number}"
    return join([tag("span.number", number), " ", one_line(submission.branch)])


def number_link(number: int) -> Html:
    return tag("a", f"#{number}", href=submission_address(number))


def link_to(submission: Submission) -> Html:
    return tag("a.name", name_of(submission), href=submission_address(submission.number))


def commit(name: str | None) -> Html | None:
    return tag("code.commit", name[:10], title=name) if name else None


def prose(text: str) -> Html:
    """With what is between backticks set as code."""
    return join(tag("code", part) if n % 2 else part for n, part in enumerate(text.split("`")))


def section(
    title: Content, *content: Content, aside: Content = None, id: str | None = None
) -> Html:
    return tag("section", tag("header.heading", tag("h2", title), aside), *content, id=id)


def empty(text: str) -> Html:
    return tag("p.card.nothing", prose(text))


def facts(**rows: Content) -> Html:
    shown = (tag("div", tag("dt", k.replace("_", " ")), tag("dd", v)) for k, v in rows.items() if v)
    return tag("dl.facts", shown)
