"""Writes a run's folder, so that a reader sees each record whole or not at all."""

import json
import os
from collections.abc import Mapping
from typing import Any

from sluice.runs.folder import FORMAT, OUTCOMES, RunFolder
from sluice.runs.model import Outcome


def save(folder: RunFolder, name: str, data: Mapping[str, Any]) -> None:
    draft = folder.file(f"{name}.draft")
    with open(draft, "wb") as file:
        file.write(_encode(data))
    os.replace(draft, folder.file(name))


def add_outcome(folder: RunFolder, outcome: Outcome) -> None:
    with open(folder.file(OUTCOMES), "ab") as file:
        file.write(_encode(outcome._asdict()))


def say(folder: RunFolder, message: str) -> None:
    """Add a line of sluice's own to the log. No runner can take what it quotes for a mark."""
    text = "sluice: " + message.rstrip().replace("\n", "\n    ") + "\n"
    with open(folder.log, "a+b", buffering=0) as log:
        length = log.seek(0, os.SEEK_END)
        if length and os.pread(log.fileno(), 1, length - 1) != b"\n":
            text = "\n" + text
        log.write(text.encode(errors="backslashreplace"))


def _encode(data: Mapping[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, **data}).encode() + b"\n"
