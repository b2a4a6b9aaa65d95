"""Picks one task's output out of a run's log, for any runner."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from sluice.model import text
from sluice.runners import relay
from sluice.runners.lines import uncoloured
from sluice.runners.protocol import Plan, load_log_parser

MOST_BYTES = 4096
_BLOCK = 256 * 1024


def tail(plan: Plan | None, log_path: str, task: str | None, lines: int = 30) -> str:
    """The end of a task's output as plain text or, failing that, the end of the log."""
    found = ""
    if plan and task and any(task == planned.name for planned in plan.tasks):
        found = _last(_output_backwards(plan, log_path, task), lines)
    return found or _last(_backwards(log_path, 0, ""), lines)


def task_lines(plan: Plan, task: str, lines: Iterable[str]) -> Iterator[str]:
    """What `task` printed, from a log's lines in order. Colours and line ends are kept."""
    parser = load_log_parser(plan.runner)
    _, opener, closers = parser.section(plan, task)
    inside = not opener
    for line in lines:
        if not inside:
            inside = uncoloured(line).rstrip().endswith(opener)
        elif closers and uncoloured(line).rstrip().endswith(closers):
            inside = False
        elif (output := parser.output_of(plan, task, line)) is not None:
            yield output


def _output_backwards(plan: Plan, log_path: str, task: str) -> Iterator[str]:
    parser = load_log_parser(plan.runner)
    needle, opener, _ = parser.section(plan, task)
    # A runner whose prefix does not name the task repeats a failure's output with sluice's prefix.
    if opener:
        quoted = _backwards(log_path, plan.log_start, relay.prefix_of(task))
        own = (out for line in quoted if (out := relay.without_prefix(task, line)) is not None)
        if (newest := next(own, None)) is not None:
            yield from chain([newest], own)
            return
    for line in _backwards(log_path, plan.log_start, needle):
        if (output := parser.output_of(plan, task, line)) is not None:
            yield output


def _last(newest_first: Iterator[str], most: int) -> str:
    kept: list[str] = []
    size = 0
    for line in islice(newest_first, most):
        kept.append(text.plain(line[-4 * MOST_BYTES :]))
        if (size := size + len(kept[-1])) > MOST_BYTES:
            break
    joined = "\n".join(reversed(kept)).rstrip().lstrip("\n")
    return joined.encode()[-MOST_BYTES:].decode(errors="ignore")


def _backwards(log_path: str, start: int, word: str) -> Iterator[str]:
    """The lines after `start` that hold `word`, last first. An overlong one comes in parts."""
    needle = word.encode()
    try:
        with open(log_path, "rb", buffering=0) as log:
            end = log.seek(0, 2)
            while end > start:
                begin = log.seek(max(start, end - _BLOCK))
                block = log.read(end - begin).removesuffix(b"\n")
                cut = block.find(b"\n") + 1 if begin > start else 0
                if needle in block:
                    for line in reversed(block[cut:].split(b"\n")):
                        if needle in line:
                            yield line.decode(errors="replace")
                end = begin + cut
    except OSError:
        return
