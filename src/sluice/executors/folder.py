"""A run's folder. Readers take no lock, and see each record whole or not at all."""

import json
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from sluice.model.codec import decode
from sluice.model.jobs import Ending, Job
from sluice.model.results import TaskResult
from sluice.runners.progress import LogCursor
from sluice.runners.protocol import Plan, plan_from_json
from sluice.system import files

FORMAT = 1
JOB = "job.json"
PLAN = "plan.json"
RESULTS = "outcomes.jsonl"
LOG_CURSOR = "bookmark.json"
CANCEL = "cancel"
ENDING = "ending.json"

_T = TypeVar("_T")


class RunFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.log = self.file("out.log")
        self.damaged: set[str] = set()
        """The files in which a record could not be read. Such a record counts as absent."""

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    def job(self) -> Job | None:
        return self._record(JOB, partial(decode, Job))

    def plan(self) -> Plan | None:
        return self._record(PLAN, plan_from_json)

    def results(self, run_started: float = 0.0) -> list[TaskResult]:
        """Those so far, in order. Their times are stored as seconds since the run started."""

        def build(data: dict[str, Any]) -> TaskResult:
            _require(data["state"], "passed", "failed", "replayed")
            renamed = {"started": run_started + data["began"], "output": data.get("note", "")}
            return decode(TaskResult, data | renamed)

        *lines, _being_written = files.read_or_empty(self.file(RESULTS)).split(b"\n")
        return [result for line in lines if (result := self._decode(RESULTS, line, build))]

    def ending(self) -> Ending | None:
        def build(data: dict[str, Any]) -> Ending:
            _require(data["how"], "finished", "timeout", "cancelled", "lost")
            return decode(Ending, data)

        return self._record(ENDING, build)

    def log_cursor(self) -> LogCursor:
        return self._record(LOG_CURSOR, LogCursor.from_json) or LogCursor()

    def save(self, name: str, data: Mapping[str, Any]) -> None:
        files.write_atomically(self.file(name), _encode(data))

    def add_result(self, result: TaskResult) -> None:
        """Its start is in seconds since the run started."""
        data = result._asdict()
        data |= {"began": max(0.0, data.pop("started")), "note": data.pop("output")}
        with open(self.file(RESULTS), "ab") as file:
            file.write(_encode(data))

    def say(self, message: str) -> None:
        """Add sluice's own message to the log. Later lines are indented, so parsers skip them."""
        text = "sluice: " + message.rstrip().replace("\n", "\n    ") + "\n"
        with open(self.log, "a+b", buffering=0) as log:
            length = log.seek(0, os.SEEK_END)
            if length and os.pread(log.fileno(), 1, length - 1) != b"\n":
                text = "\n" + text
            log.write(text.encode(errors="backslashreplace"))

    def _record(self, name: str, build: Callable[[dict[str, Any]], _T]) -> _T | None:
        content = files.read_or_empty(self.file(name))
        return self._decode(name, content, build) if content else None

    def _decode(self, name: str, text: bytes, build: Callable[[dict[str, Any]], _T]) -> _T | None:
        try:
            data = json.loads(text)
            _require(data.pop("format"), FORMAT)
            return build(data)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            self.damaged.add(name)
            return None


def _require(value: object, *allowed: object) -> None:
    if value not in allowed:
        raise ValueError(value)


def _encode(data: Mapping[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, **data}).encode() + b"\n"
