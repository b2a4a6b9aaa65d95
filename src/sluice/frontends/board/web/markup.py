"""Builds HTML so that text is always escaped: only what `tag` made is taken for markup."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias


class Html(str):
    __slots__ = ()


Content: TypeAlias = "str | Iterable[Content] | None"
_VOID = ("link", "meta")


def tag(selector: str, /, *content: Content, **attributes: object) -> Html:
    """`tag("a.big.red", "text", href=…, aria_label=…)`. None and False leave an attribute out."""
    name, *classes = selector.split(".")
    opening = f'{name} class="{escape(" ".join(classes))}"' if classes else name
    for key, value in attributes.items():
        if value is not None and value is not False:
            text = "" if value is True else escape(str(value))
            opening += f' {key.replace("_", "-")}="{text}"'
    return Html(f"<{opening}>" if name in _VOID else f"<{opening}>{join(content)}</{name}>")


def join(content: Content) -> Html:
    if isinstance(content, Html):
        return content
    if isinstance(content, str):
        return Html(escape(content, quote=False))
    return Html("".join(map(join, content or ())))
