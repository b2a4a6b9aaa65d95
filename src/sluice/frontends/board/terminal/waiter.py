"""The live display of a command that waits for one submission."""

from typing import TextIO

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live

from sluice.frontends.board.terminal.cells import GAP, console_on, marked, task_rows, wrapped
from sluice.frontends.board.terminal.frame import WIDEST
from sluice.views import waterfall, wording
from sluice.views.reader import SubmissionView

_MOST_TASKS = 8


class Display:
    """Draws in place, and leaves nothing behind."""

    def __init__(self, stream: TextIO) -> None:
        self._live = Live(
            console=console_on(stream),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def show(self, standing: SubmissionView) -> None:
        self._live.update(_Lines(standing), refresh=self._live.is_started)
        if not self._live.is_started:
            self._live.start(refresh=True)
            # A waiter may be killed or suspended, and the shell must not be left without it.
            self._live.console.show_cursor(True)

    def close(self) -> None:
        self._live.stop()


class _Lines:
    def __init__(self, standing: SubmissionView) -> None:
        self._standing = standing

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        # With room for an echoed ^C, which would wrap and leave a line behind.
        standing, width = self._standing, min(options.max_width - 3, WIDEST)
        yield from marked(
            standing.submission.shown_state, wording.headline(standing), width, "bold"
        )
        if combination := standing.combination:
            yield from wrapped(wording.progress_line(combination), width, GAP)
            most = max(0, min(_MOST_TASKS, console.height - 6))
            yield from task_rows(waterfall.going(combination), most, width, GAP)
        if why := wording.reason(standing):
            yield from wrapped(why, width, GAP, "dim")
