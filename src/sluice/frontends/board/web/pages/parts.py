"""Small parts that several pages have."""

from urllib.parse import urlencode

from sluice.frontends.board.web.markup import Content, Html, join, tag
from sluice.model.records import Run, Submission
from sluice.model.text import one_line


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
