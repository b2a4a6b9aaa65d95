"""Keeps other people's text inert on its way to a terminal, a store or a commit message."""

import re

_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
# Unicode's other spaces. Python does not count them as printing, but they only leave a gap.
_SPACES = frozenset(map(chr, (0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000)))


def one_line(text: str) -> str:
    """A name, with every character that does not print spelled as an escape."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in _SPACES else c.encode("unicode_escape").decode() for c in text
    )


def plain(output: str) -> str:
    """A program's output as a terminal would leave it, without colours or control codes."""
    if output.isprintable():
        return output
    lines = re.sub(_ESCAPE, "", output).split("\n")
    # A progress bar redraws itself after a carriage return; only its last state matters.
    return "\n".join(one_line(line.rstrip("\r").rpartition("\r")[2].expandtabs()) for line in lines)


def joined_lines(output: str) -> str:
    """A program's answer as one plain line, to quote in a message."""
    lines = [line.strip() for line in plain(output).split("\n") if line.strip()]
    ended = [line if line[-1] in ".,:;!?" else f"{line};" for line in lines[:-1]]
    return " ".join(ended + lines[-1:])


def with_colours(line: str) -> str:
    """One line of output with its colours, and no other say over the terminal."""
    parts = re.split(r"(\x1b\[[0-9;:]*m)", line.rstrip("\r").rpartition("\r")[2])
    parts[::2] = map(plain, parts[::2])
    return "".join(parts) + ("\x1b[0m" if len(parts) > 1 else "")


def listing(items: list[str], most: int = 3) -> str:
    """`a, b, c, +2 more`."""
    more = [f"+{len(items) - most} more"] if len(items) > most else []
    return ", ".join(items[:most] + more)
