"""Reads a run's folder. It writes nothing, takes no lock, and reads damage as absence."""

import json
import os
from collections.abc import Callable
from typing import Any, TypeVar

from sluice.runners.progress import Bookmark
from sluice.runners.protocol import Plan, plan_from_json
from sluice.runs.model import Ending, Job, Outcome

FORMAT = 1
JOB = "job.json"
PLAN = "plan.json"
OUTCOMES = "outcomes.jsonl"
BOOKMARK = "bookmark.json"
CANCEL = "cancel"
ENDING = "ending.json"

_T = TypeVar("_T")


class RunFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.log = self.file("out.log")

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    def job(self) -> Job | None:
        return _decode(self._read(JOB), _job)

    def plan(self) -> Plan | None:
        return _decode(self._read(PLAN), plan_from_json)

    def outcomes(self) -> list[Outcome]:
        """Those so far, in the order in which they came."""
        decoded = (_decode(line, _outcome) for line in self._read(OUTCOMES).splitlines())
        return [outcome for outcome in decoded if outcome]

    def ending(self) -> Ending | None:
        return _decode(self._read(ENDING), _ending)

    def bookmark(self) -> Bookmark:
        return _decode(self._read(BOOKMARK), Bookmark.from_json) or Bookmark()

    def _read(self, name: str) -> bytes:
        try:
            with open(self.file(name), "rb") as file:
                return file.read()
        except OSError:
            return b""


def _decode(content: bytes, build: Callable[[dict[str, Any]], _T]) -> _T | None:
    try:
        data = json.loads(content)
        return build(data) if data.pop("format") == FORMAT else None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


def _job(data: dict[str, Any]) -> Job:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in data.items()}
    return Job(**fields)


def _outcome(data: dict[str, Any]) -> Outcome | None:
    outcome = Outcome(**data)
    return outcome if outcome.state in ("passed", "failed", "replayed") else None


def _ending(data: dict[str, Any]) -> Ending | None:
    ending = Ending(**data)
    return ending if ending.how in ("finished", "timeout", "cancelled", "lost") else None
