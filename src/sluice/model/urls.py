"""Keeps the password in a URL out of messages."""

import re
from urllib.parse import unquote


def address(url: str) -> str:
    """The URL without its password or options."""
    return re.sub(r"(://[^:@/]*):[^@]*@", r"\1@", url).partition("?")[0]


def without_password(text: str, url: str) -> str:
    found = re.findall(r"://[^:@/]*:([^@]+)@|[?&](?:ssl)?password=([^&]+)", url)
    for secret in {form for pair in found for raw in pair for form in (raw, unquote(raw)) if form}:
        text = text.replace(secret, "***")
    return text
