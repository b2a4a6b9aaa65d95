"""The readers of a log, on any bytes and at any size."""

import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice.runners.output import MOST_BYTES, tail, task_lines
from sluice.runners.progress import LogCursor, advance
from sluice.runners.protocol import Mark, Plan, PlannedTask

pytestmark = pytest.mark.quick

RUNNERS = ["tasks", "moon", "turbo", "nx"]
TASKS = (PlannedTask("a:x"), PlannedTask("a:y", ("a:x",)), PlannedTask("b:z", replayed=True))
WORDS = "a:x|a:y|b:z|a#x|a: |: |\n|\r|\x1b[0m|\x1b[| |(|)|, |0badc0de|1s|cached|▮▮▮▮ |> nx run "
WORDS += "|sluice: started |sluice: passed |cache miss, executing | ERROR  command"
PIECES = st.sampled_from([word.encode() for word in WORDS.split("|")]) | st.binary(max_size=3)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "out.log"


@pytest.mark.parametrize("runner", RUNNERS)
@settings(max_examples=60)
@given(data=st.lists(PIECES, max_size=60).map(b"".join), cut=st.integers(0, 200))
def test_any_bytes_read_the_same_in_two_steps_as_in_one(log, runner, data, cut):
    plan = Plan(runner, TASKS, 2, "2.5.5")
    log.write_bytes(data[:cut])
    halfway = advance(plan, log, LogCursor())
    log.write_bytes(data)
    assert advance(plan, log, halfway) == advance(plan, log, LogCursor())
    assert halfway.marks["b:z"] == Mark("replayed")
    assert tail(plan, log, "a:x").replace("\n", "").isprintable()


def test_a_missing_log_reads_as_nothing(log):
    plan, cursor = Plan("tasks", TASKS, 2), LogCursor(7, {"a:x": Mark("running", 7)})
    assert advance(plan, log, cursor) == cursor
    assert tail(plan, log, "a:x") == ""


def test_bytes_before_the_cursor_or_the_plan_are_not_read(log):
    log.write_text(line := "sluice: started a:x\n")
    assert "a:x" in advance(Plan("tasks", TASKS, 2), log, LogCursor()).marks
    assert "a:x" not in advance(Plan("tasks", TASKS, 2), log, LogCursor(len(line))).marks
    assert "a:x" not in advance(Plan("tasks", TASKS, 2, "", len(line)), log, LogCursor()).marks


def test_a_checkpoint_at_the_end_of_an_endless_line_is_found_in_bounded_memory(log):
    start = "▮▮▮▮ a:x (0badc0de)\n".encode()
    log.write_bytes(start + b"a:x | " + b"." * 30_000_000 + "▮▮▮▮ a:x (1s, 0badc0de)\n".encode())
    plan = Plan("moon", TASKS, 2, "2.5.5")
    tracemalloc.start()
    marks, end = advance(plan, log, LogCursor()).marks, tail(plan, log, "a:x")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert marks["a:x"] == Mark("ended", len(start))
    assert end == "." * MOST_BYTES
    assert peak < 8_000_000


def test_the_tail_is_the_tasks_own_however_far_back(log):
    own = [f"  a:x | \x1b[31mline {number}\x1b[0m\n" for number in range(50)]
    log.write_text("".join(own) + "  a:y | noise\n" * 100_000 + "last words")
    plan = Plan("tasks", TASKS, 2)
    assert tail(plan, log, "a:x", lines=2) == "line 48\nline 49"
    assert next(task_lines(plan, "a:x", own)) == "\x1b[31mline 0\x1b[0m\n"
    for known, task in [(None, "a:x"), (plan, None), (plan, "setup"), (plan, "b:z")]:
        assert tail(known, log, task, lines=2) == "  a:y | noise\nlast words"


def test_views_import_nothing_heavy():
    code = f"""
import sys
from sluice.runners import output, progress
from sluice.runners.protocol import load_log_parser
for name in {RUNNERS}:
    load_log_parser(name)
slow = {{"subprocess", "pathspec", "sluice.config.policy", "psutil"}}
print(sorted(sys.modules.keys() & slow))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
