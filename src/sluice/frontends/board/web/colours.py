"""A log's lines as HTML, in the page's own eight colours, which are legible in light and dark."""

import colorsys
import re
from collections.abc import Iterable
from functools import lru_cache

from rich.color import Color
from rich.style import Style
from rich.text import Text

from sluice.frontends.board.web.markup import Html, join, tag
from sluice.model.text import with_colours

_NAMES = ("grey", "red", "green", "yellow", "blue", "magenta", "cyan", "")
_ABSURD = re.compile(r"\x1b\[[0-9;:]{100,}m")  # rich would fail to read so long a number
_HUES = ("red", "yellow", "green", "cyan", "blue", "magenta")


def lines(output: Iterable[str]) -> Html:
    return join((_line(with_colours(line)), "\n") for line in output)


def _line(line: str) -> Html:
    if "\x1b" not in line:
        return join(line)
    text, parts, done = Text.from_ansi(_ABSURD.sub("", line)), [], 0
    for start, end, style in text.spans:
        parts += [text.plain[done:start], tag(_selector(style), text.plain[start:end])]
        done = end
    return join([*parts, text.plain[done:]])


@lru_cache(maxsize=512)
def _selector(style: Style) -> str:
    classes = [name for name in ("bold", "dim", "italic", "underline") if getattr(style, name)]
    background = _name(style.bgcolor)
    colour = _name(style.color)
    if background or style.reverse:
        classes.append("badge")
    return ".".join(["span", *filter(None, [background or colour]), *classes])


def _name(colour: Color | None) -> str:
    if colour is None or colour.is_default:
        return ""
    if colour.number is not None and colour.number < 16:
        return _NAMES[colour.number % 8]
    hue, saturation, value = colorsys.rgb_to_hsv(*colour.get_truecolor().normalized)
    if saturation < 0.25:
        return "grey" if value < 0.7 else ""
    return _HUES[round(hue * 6) % 6]
