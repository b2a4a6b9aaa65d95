"""Paging through a log gives what reading it from the top gives, in either direction."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice.executors.folder import PLAN, RunFolder
from sluice.frontends.board.web import colours
from sluice.runners.protocol import Plan, PlannedTask, plan_to_json
from sluice.views import logs, window
from sluice.views.window import Pager
from tests.runners.test_captures import CAPTURES, plan_of

PLAN_OF_TWO = Plan("tasks", (PlannedTask("a"), PlannedTask("b")), 2)


def folder_with(path, plan, log):
    folder = RunFolder(str(path))
    folder.save(PLAN, plan_to_json(plan))
    (path / "out.log").write_bytes(log)
    return folder


def paged(pager):
    backwards = [pager.before(None)]
    while not backwards[0].at_start:
        backwards.insert(0, pager.before(backwards[0].start))
    forwards = [pager.after(0)]
    while not forwards[-1].at_end:
        forwards.append(pager.after(forwards[-1].end))
    return [
        [line for each in windows for line in each.lines]
        + [*filter(None, [windows[-1].unfinished])]
        for windows in (backwards, forwards)
    ]


def read_through(folder, task):
    return [line.removesuffix("\n") for line in logs.lines(folder, task, lambda: False)]


@settings(max_examples=60)
@given(
    lines=st.lists(
        st.tuples(st.sampled_from(["  a | ", "  b | ", ""]), st.text("xé\r", max_size=9))
    ),
    last=st.sampled_from(["", "  a | unfinished"]),
    task=st.sampled_from([None, "a"]),
)
def test_any_log_in_tiny_windows(tmp_path, monkeypatch, lines, last, task):
    for name, value in {"_BLOCK": 32, "_MAX_LINES": 3, "_MAX_SEARCHED": 40}.items():
        monkeypatch.setattr(window, name, value)
    log = "".join(f"{prefix}{text}\n" for prefix, text in lines) + last
    folder = folder_with(tmp_path, PLAN_OF_TWO, log.encode())

    assert paged(Pager(folder, task)) == [read_through(folder, task)] * 2


def test_every_task_of_the_real_runners_logs(tmp_path, monkeypatch):
    monkeypatch.setattr(window, "_MAX_LINES", 2)
    compared = 0
    for case, capture in CAPTURES.items():
        folder = folder_with(tmp_path, plan := plan_of(case), capture["log"].encode())
        for task in plan.tasks:
            expected = read_through(folder, task.name)
            assert paged(Pager(folder, task.name)) == [expected] * 2, (case, task.name)
            compared += len(expected)
    assert compared > 100


def test_a_line_with_no_end_comes_in_bounded_parts(tmp_path):
    pager = Pager(folder_with(tmp_path, PLAN_OF_TWO, b"x" * 1_000_000), None)

    assert sum(map(len, pager.before(None).lines)) < 200_000
    assert ["".join(lines) for lines in paged(pager)] == ["x" * 1_000_000] * 2


@pytest.mark.parametrize(
    ("line", "html"),
    [
        ("\x1b[1;92mok\x1b[0m <i>", '<span class="green bold">ok</span> &lt;i&gt;'),
        ("\x1b[38;2;250;40;40mhot", '<span class="red">hot</span>'),
        ("\x1b[30;41m FAIL \x1b[m", '<span class="red badge"> FAIL </span>'),
        ("\x1b]8;;javascript:1\x07link\x1b]8;;\x07\x1b[2J", "link"),
        ("10%\r100%", "100%"),
        (f"\x1b[{'9' * 5000};38;5;999;38;2mx", "x"),
    ],
    ids=["named", "exact", "ground", "controls", "redrawn", "nonsense"],
)
def test_colours_are_kept_and_nothing_else_has_any_effect(line, html):
    assert colours.lines([line]).replace("<span>x</span>", "x") == f"{html}\n"
