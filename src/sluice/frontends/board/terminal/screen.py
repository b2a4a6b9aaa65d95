"""Takes over the terminal, redraws the lines that change, and gives it back as it was."""

import os
import re
import select
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from rich.text import Text

from sluice.frontends.board.source import Source
from sluice.frontends.board.terminal import frame
from sluice.frontends.board.terminal.cells import console_on, fit
from sluice.model.errors import SluiceError

# The alternate screen, with no cursor and no wrapping: a line that a terminal takes to be wider
# than rich does must not push the others down.
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"
_KEY = re.compile(r"\x1b[\[O][0-9;]*.|.", re.DOTALL)
_LINES = {"j": 1, "\x1b[B": 1, "\x1bOB": 1, "k": -1, "\x1b[A": -1, "\x1bOA": -1}
_PAGES = {" ": 1, "\x1b[6~": 1, "b": -1, "\x1b[5~": -1, "G": 10**6, "g": -(10**6)}
_SIGNALS = (signal.SIGWINCH, signal.SIGTSTP, signal.SIGTERM, signal.SIGHUP)


def print_once(source: Source) -> None:
    if source.snapshot.store_error:
        raise SluiceError("store", source.snapshot.store_error, ["sluice doctor"])
    console = console_on(sys.stdout)
    for line in frame.lines(source.snapshot, console.width, frame.EVERYTHING):
        console.print(line, soft_wrap=True)


def watch(source: Source) -> None:
    screen = _Screen(source)
    with _signals() as signals:
        while True:
            with _terminal() as keyboard:
                caught = screen.show(keyboard, signals)
            if caught != signal.SIGTSTP:
                return
            os.kill(os.getpid(), signal.SIGSTOP)  # now that the shell has its terminal back


class _Screen:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._console = console_on(sys.stdout)
        self._drawn: list[Text] = []
        self._everything = False
        self._top = 0
        self._page = 1

    def show(self, keyboard: list[int], signals: int) -> int | None:
        """Until the user quits, or a signal arrives that the caller must handle."""
        self._drawn, stale = [], True
        while True:
            if self._source.refresh() or stale:
                self._draw()
            ready = select.select([*keyboard, signals], [], [], self._source.next_delay())[0]
            stale = bool(ready)
            if signals in ready:
                self._drawn = []
                if (caught := os.read(signals, 1)[0]) != signal.SIGWINCH:
                    return caught
            elif ready:
                keys = _KEY.findall(os.read(ready[0], 1024).decode(errors="ignore"))
                if not keys or "q" in keys:
                    return None
                for key in keys:
                    self._press(key)

    def _press(self, key: str) -> None:
        if key == "a":
            self._everything, self._top = not self._everything, 0
        elif key == "\f":
            self._drawn = []
        self._top += _LINES.get(key, 0) + _PAGES.get(key, 0) * self._page

    def _draw(self) -> None:
        width, height = os.get_terminal_size(sys.stdout.fileno())
        width, self._page = width or 80, max(1, (height or 24) - 1)
        snapshot, page = self._source.snapshot, self._page
        if self._everything:
            lines = frame.lines(snapshot, width, frame.EVERYTHING)
        else:
            lines = frame.fitted(snapshot, width, page)
        self._top = top = max(0, min(self._top, len(lines) - page))
        shown = lines[top : top + page]
        keys = f"q quit · a {'fit the window' if self._everything else 'show all'}"
        if len(lines) > page:
            keys += f" · ↑↓ lines {top + 1}–{top + page} of {len(lines)}"
        shown += [*[Text()] * (page - len(shown)), fit(Text(keys, "dim"), width, pad=False)]
        self._paint(shown)

    def _paint(self, lines: list[Text]) -> None:
        output = ""
        for row, line in enumerate(lines):
            old = self._drawn[row] if row < len(self._drawn) else None
            if old is None or (line, line.style) != (old, old.style):
                with self._console.capture() as styled:
                    self._console.print(line, end="", soft_wrap=True)
                output += f"\x1b[{row + 1};1H\x1b[2K{styled.get()}"
        self._drawn = lines
        print(output, end="", flush=True)


@contextmanager
def _terminal() -> Iterator[list[int]]:
    """Yields the keyboard, if standard input is one."""
    keyboard = [0] if os.isatty(0) else []
    saved = [termios.tcgetattr(each) for each in keyboard]
    try:
        for each in keyboard:
            tty.setcbreak(each)
        print(_ENTER, end="", flush=True)
        yield keyboard
    finally:
        with suppress(OSError, termios.error):  # the terminal may be gone
            print(_LEAVE, end="", flush=True)
            for each, settings in zip(keyboard, saved, strict=True):
                termios.tcsetattr(each, termios.TCSAFLUSH, settings)


@contextmanager
def _signals() -> Iterator[int]:
    """Yields a pipe that carries each signal's number, so that one `select` waits for all."""
    with ExitStack() as stack:
        reader, writer = os.pipe()
        stack.callback(os.close, reader)
        stack.callback(os.close, writer)
        os.set_blocking(writer, False)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
        for number in _SIGNALS:
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield reader
