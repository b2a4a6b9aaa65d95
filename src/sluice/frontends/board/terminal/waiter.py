"""The live display of a command that waits for one submission."""

from typing import TextIO

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live

from sluice.frontends.board.terminal.cells import GAP, console_on, marked, task_rows, wrapped
from sluice.frontends.board.terminal.frame import WIDEST
from sluice.views import wording
from sluice.views.reader import SubmissionView
from sluice.views.waterfall import Waterfall

_MAX_TASKS = 8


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

    def show(self, view: SubmissionView) -> None:
        self._view = view
        self._live.update(self, refresh=self._live.is_started)
        if not self._live.is_started:
            self._live.start(refresh=True)
            # A waiter may be killed or suspended, and the shell must not be left without a cursor.
            self._live.console.show_cursor(True)

    def close(self) -> None:
        self._live.stop()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        # With room for an echoed ^C, which would wrap and leave a line behind.
        view, width = self._view, min(options.max_width - 3, WIDEST)
        yield from marked(view.submission.shown_state, wording.headline(view), width, "bold")
        if run_view := view.run_view:
            yield from wrapped(wording.progress_line(run_view), width, GAP)
            most = max(0, min(_MAX_TASKS, console.height - 6))
            yield from task_rows(Waterfall.of_live(run_view), most, width, GAP)
        if why := wording.reason(view):
            yield from wrapped(why, width, GAP, "dim")
