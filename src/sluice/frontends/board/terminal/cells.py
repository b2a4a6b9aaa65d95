"""The terminal's small parts: marks, columns and bars. The waiter's display uses them too."""

from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from sluice.model.text import one_line
from sluice.views.waterfall import Bar, Waterfall

# Only the terminal's own sixteen colours, which its user has chosen to suit their background.
_MARKS = {
    "waiting": ("◌", "dim"),
    "queued": ("○", ""),
    "testing": ("●", "cyan"),
    "running": ("●", "cyan"),
    "started": ("●", "cyan"),
    "working": ("●", "cyan"),
    "idle": ("○", "dim"),
    "passed": ("✓", "green"),
    "landed": ("✓", "green"),
    "replayed": ("=", "dim"),
    "failed": ("✗", "red"),
    "error": ("!", "red"),
    "stuck": ("!", "bold yellow"),
    "conflict": ("≠", "yellow"),
}
_OTHER = ("–", "dim")
_LONGEST_NAME, _SHORTEST_BAR = 24, 8
_WRAPPER = Console()  # rich asks for one in order to wrap; nothing is printed on it
GAP = "  "


def console_on(stream: TextIO) -> Console:
    return Console(file=stream, markup=False, emoji=False, highlight=False)


def style_of(state: str) -> str:
    return _MARKS.get(state, _OTHER)[1]


def mark(state: str) -> Text:
    return Text.assemble(_MARKS.get(state, _OTHER))


def fit(text: Text, width: int, pad: bool = True) -> Text:
    fitted = text.copy() if width > 0 else Text()
    fitted.truncate(max(0, width), overflow="ellipsis", pad=pad)
    return fitted


def spread(left: Text, right: Text, width: int) -> Text:
    """One at each edge. The left one is cut if they do not fit."""
    if not right:
        return fit(left, width, pad=False)
    return fit(Text.assemble(fit(left, width - right.cell_len - len(GAP)), GAP, right), width)


def widest(texts: Iterable[str], most: int) -> int:
    return min(most, max(map(cell_len, texts), default=0))


def task_rows(waterfall: Waterfall, most: int, width: int, indent: str) -> list[Text]:
    """`● e2e   ━━━━━━━━╌╌╌╌   25m03s  usually 30m00s`, for the most important tasks."""
    if not most:
        return []
    bars = waterfall.most_important(most if len(waterfall.bars) <= most else most - 1)
    cells = [(one_line(bar.name), bar.clock, bar.usually) for bar in bars]
    names = widest((name for name, _, _ in cells), min(_LONGEST_NAME, width // 3))
    # The columns have room to grow, so that the bars do not jump as the clocks tick.
    clocks = max(7, widest((clock for _, clock, _ in cells), 14))
    usuals = widest((usual for _, _, usual in cells), 20) if width >= 64 else 0
    track = width - len(indent) - 2 - names - clocks - usuals - len(GAP) * (3 if usuals else 2)
    rows, span = [], waterfall.span
    for bar, (name, clock, usual) in zip(bars, cells, strict=True):
        row = Text.assemble(indent, mark(bar.state), " ", fit(Text(name), names), GAP)
        if track >= _SHORTEST_BAR:
            row += _track(bar, span, track) + GAP
        row.append(clock.rjust(clocks), "bold" if bar.is_running else "dim")
        row.append(GAP + usual if usuals else "", "yellow" if bar.overdue else "dim")
        rows.append(row)
    if rest := waterfall.summarise_hidden(bars):
        rows.append(Text(f"{indent}  {rest}", "dim"))
    return [fit(row, width, pad=False) for row in rows]


def wrapped(text: str, width: int, indent: str, style: str = "") -> Sequence[Text]:
    """For what must be shown whole, such as the progress line. It breaks between its parts."""
    lines = [""]
    for part in text.split(" · "):
        if lines[-1] and cell_len(f"{indent}{lines[-1]} · {part}") > width:
            lines.append(part)
        else:
            lines[-1] += f" · {part}" if lines[-1] else part
    return [
        Text.assemble(indent, piece)
        for line in lines
        for piece in Text(line, style).wrap(_WRAPPER, max(1, width - len(indent)))
    ]


def marked(state: str, text: str, width: int, style: str) -> list[Text]:
    first, *rest = wrapped(text, width, GAP, style)
    return [Text.assemble(mark(state), first[1:]), *rest]


def _track(bar: Bar, span: float, width: int) -> Text:
    if bar.start is None or bar.state == "replayed":
        return Text(" " * width)

    def column(secs: float) -> int:
        return min(width, round(secs / span * width))

    start = min(width - 1, column(bar.start))
    solid = 0 if bar.secs is None else max(1, column(bar.start + bar.secs) - start)
    dotted = max(0, column(bar.expected_end) - start - solid)
    colour = "yellow" if bar.overdue else style_of(bar.state)
    return fit(Text.assemble(" " * start, ("━" * solid, colour), ("╌" * dotted, "dim")), width)
