"""Formats the status box, the status line and the list of turns."""

import time
from typing import TYPE_CHECKING, NamedTuple

from sluice.frontends.agents import live_sessions
from sluice.frontends.agents.box import Box, has_moved
from sluice.frontends.agents.turns import Turn
from sluice.git.repository import Repository
from sluice.model import durations

if TYPE_CHECKING:
    from sluice.views.reader import SubmissionView

_LABEL_WIDTH = 9
_MIN_WIDTH, _MAX_WIDTH = 43, 58  # of a row's text, to fit 80 columns after a client's indent
_MAX_SUBMISSIONS = 3
_DOT = " · "
NO_SESSION = "No such agent session is known here. `sluice setup CLIENT` installs the hooks."


class Row(NamedTuple):
    label: str
    lines: list[str]


def rows(repo: Repository, box: Box) -> list[Row]:
    clocks, check, listed = box.clocks, box.check(), box.submissions()
    queue = [line for each in listed[:_MAX_SUBMISSIONS] for line in _submission(each, box.now)]
    if len(listed) > _MAX_SUBMISSIONS:
        queue.append(f"+{len(listed) - _MAX_SUBMISSIONS} more")
    peers = [
        f"{n} {doing}" for doing in live_sessions.ACTIVITIES if (n := clocks.peers.count(doing))
    ]
    every = (
        Row("session", [] if clocks.session is None else [durations.rough(clocks.session)]),
        Row("turn", [turn_clock(clocks.turn)] if clocks.turn else []),
        Row("qa", _check(repo, check, box.now) if check else []),
        Row("queue", queue),
        Row("peers", [", ".join(peers)] if peers else []),
    )
    return [row for row in every if row.lines]


def frame(shown: list[Row]) -> list[str]:
    body = []
    for row in shown:
        pieces = [piece for line in row.lines for piece in _wrap(line)]
        body += [("" if n else row.label).ljust(_LABEL_WIDTH) + p for n, p in enumerate(pieces)]
    if not body:
        return []
    width = max(_LABEL_WIDTH + _MIN_WIDTH, *map(_columns, body))
    return [
        "┌─ sluice ".ljust(width + 4, "─") + "┐",
        *(f"│ {line}{' ' * (width - _columns(line))}  │" for line in body),
        "└".ljust(width + 4, "─") + "┘",
    ]


def status_line(repo: Repository, box: Box) -> str:
    parts = [f"turn {turn_clock(box.clocks.turn)}"] if box.clocks.turn else []
    check, listed = box.check(), box.submissions()
    live = [view for view in listed if view.submission.ended is None]
    if check and check.submission.ended is None:
        parts += [f"check {_DOT.join(_check(repo, check, box.now))}"]
    elif listed:
        parts += _submission((live or listed)[0], box.now)
    return _DOT.join(parts)


def turn_clock(turn: Turn) -> str:
    waited = f" ({durations.elapsed(turn.waited)} waiting on the queue)" if turn.waited >= 1 else ""
    return durations.elapsed(turn.elapsed) + waited


def turn_line(turn: Turn) -> str:
    """`Mar 04 14:02:11  4m12s (2m05s waiting on the queue) · 1 bounce`."""
    counts = ((turn.bounces, "bounce"), (turn.wakes, "wake-up"))
    parts = [turn_clock(turn), *(f"{n} {thing}{'s' * (n > 1)}" for n, thing in counts if n)]
    if turn.interrupted or not turn.complete:
        parts.append("interrupted" if turn.interrupted else "running")
    return f"{time.strftime('%b %d %H:%M:%S', time.localtime(turn.started))}  {_DOT.join(parts)}"


def _submission(view: "SubmissionView", now: float) -> list[str]:
    from sluice.views import wording

    submission = view.submission
    if submission.ended is None:
        first, *rest = _progress(view)
        return [f"#{submission.number} {first}", *rest]
    age = wording.ago(submission.ended, now)
    return [f"#{submission.number} {wording.joined(wording.state_phrase(view), age)}"]


def _check(repo: Repository, view: "SubmissionView", now: float) -> list[str]:
    from sluice.views import wording

    check = view.submission
    moved = "the branch has moved since" if has_moved(repo, check) else None
    if check.ended is None:
        first, *rest = _progress(view)
        return [wording.joined(first, moved), *rest]
    verdict = "passed" if check.state == "passed" else wording.state_phrase(view)
    took = durations.elapsed(check.ended - check.submitted)
    return [wording.joined(f"{verdict} {wording.ago(check.ended, now)}", took, moved)]


def _progress(view: "SubmissionView") -> list[str]:
    from sluice.views import wording

    state = wording.joined(wording.state_phrase(view), wording.time_left(view.estimate))
    progress = view.run_view and wording.progress_line(view.run_view)
    return [line for line in (state, progress, wording.reason(view)) if line]


def _wrap(text: str) -> list[str]:
    """Break between a line's parts if that is enough, else between words, else anywhere."""
    lines = []
    while _columns(text) > _MAX_WIDTH:
        fits = next(n for n in range(_MAX_WIDTH, 0, -1) if _columns(text[:n]) <= _MAX_WIDTH)
        gaps = (gap for gap in (_DOT, " ") if text.rfind(gap, 1, fits + len(gap)) > 0)
        gap = next(gaps, "")
        end = text.rfind(gap, 1, fits + len(gap))
        lines.append(text[:end])
        text = text[end + len(gap) :]
    return [*lines, text]


def _columns(text: str) -> int:
    if text.replace("·", "").isascii():
        return len(text)
    from unicodedata import category, east_asian_width

    return sum(
        0 if category(c) in ("Mn", "Me") else 1 + (east_asian_width(c) in "WF") for c in text
    )
