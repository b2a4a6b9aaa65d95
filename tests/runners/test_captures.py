"""Recorded runs of the real runners read as they should, however they are cut."""

import json
from pathlib import Path

import pytest

from sluice.runners.progress import LogCursor, advance
from sluice.runners.protocol import NoVerdict, Plan, PlannedTask, load_task_runner
from sluice.runners.report import trusted_results
from sluice.runners.tool import ToolExit

pytestmark = pytest.mark.quick

CAPTURES = {
    f"{path.stem}/{capture['case']}": capture
    for path in sorted(Path(__file__).with_name("captures").glob("*.jsonl"))
    for capture in map(json.loads, path.read_text().splitlines())
}
NEEDS = {"api:build": "core:build", "api:test": "api:build", "web:e2e": "api:build"}
NEEDS |= {"core:test": "core:build"}
# What the log may show of a task, by how it really ended.
TRUTHFUL = {
    "passed": {"waiting", "running", "started", "ended", "passed"},
    "failed": {"waiting", "running", "started", "ended", "failed"},
    "running": {"waiting", "running", "started", "ended"},
    "replayed": {"waiting", "replayed"},
    "skipped": {"waiting"},
}


def plan_of(case):
    runner, version = case.split("/")[0].split("-")
    names = CAPTURES[case]["expect"]["tasks"]
    tasks = (PlannedTask(n, (NEEDS[n],) if NEEDS.get(n) in names else ()) for n in names)
    return Plan(runner, tuple(tasks), 2, version)


def judge(case, report_path, interrupted=None):
    plan, results = plan_of(case), {}
    exit = ToolExit(CAPTURES[case]["exit"], interrupted)
    report = load_task_runner(plan.runner).read_report(plan, report_path, exit)
    try:
        for result in trusted_results(plan, report, exit):
            results[result.task] = result
    except NoVerdict as error:
        return "no-verdict", results, str(error)
    return "failed" if any(r.state == "failed" for r in results.values()) else "passed", results, ""


def report_file(case, tmp_path):
    path = tmp_path / "report.json"
    # A run removes any older report before it starts, as test_outside.py shows.
    if (report := CAPTURES[case]["report"]) and "stale-report" not in case:
        path.write_text(json.dumps(report))
    return path


@pytest.mark.parametrize("case", CAPTURES)
def test_the_verdict(case, tmp_path):
    expect = CAPTURES[case]["expect"]
    path = report_file(case, tmp_path)
    verdict, results, _ = judge(case, path)
    assert verdict == expect["verdict"]
    ended = {
        name: "passed" if task.get("allow_failure") else task["state"]
        for name, task in expect["tasks"].items()
        if task["state"] not in ("running", "skipped") and path.exists()
    }
    assert {name: result.state for name, result in results.items()} == ended
    assert sorted(name for name in ended if ended[name] == "failed") == sorted(expect["failed"])
    flaked = [name for name, result in results.items() if result.flaked]
    assert flaked == (["api:test"] if "retry-passes" in case else [])


@pytest.mark.parametrize("case", CAPTURES)
def test_progress_is_true_at_every_byte(case, tmp_path):
    plan, tasks = plan_of(case), CAPTURES[case]["expect"]["tasks"]
    data, path, cursor = CAPTURES[case]["log"].encode(), tmp_path / "out.log", LogCursor()
    with path.open("wb", buffering=0) as log:
        for length in range(1, len(data) + 1):
            log.write(data[length - 1 : length])
            cursor = LogCursor.from_json(advance(plan, path, cursor).to_json())
            assert cursor.offset == data.rfind(b"\n", 0, length) + 1
            for name, task in tasks.items():
                mark = cursor.marks.get(name)
                assert (mark.state if mark else "waiting") in TRUTHFUL[task["state"]], name
                if "start_end" in task:
                    start = task["start_end"] if (task["start_end"] or 0) <= length else None
                    assert (mark and mark.start_end) == start, name
    assert cursor == advance(plan, path, LogCursor())
    for name, task in tasks.items():
        state = cursor.marks[name].state if name in cursor.marks else "waiting"
        if task["state"] == "replayed":
            assert state == "replayed"
        elif task["state"] in ("passed", "failed") and plan.runner == "moon":
            assert state in ("ended", "passed"), name
        elif task["state"] != "skipped" and "default" not in case:
            assert state != "waiting", name


@pytest.mark.parametrize("case", [case for case in CAPTURES if "/all-pass" in case])
def test_a_truncated_report_gives_no_verdict(case, tmp_path):
    path = report_file(case, tmp_path)
    whole = path.read_bytes()
    for damaged in [*(whole[:length] for length in range(0, len(whole), 7)), b"[]", b"{}", b"\xff"]:
        path.write_bytes(damaged)
        verdict, results, why = judge(case, path)
        assert (verdict, results) == ("no-verdict", {})
        assert "cut short or damaged" in why


@pytest.mark.parametrize("case", [case for case in CAPTURES if "/all-pass" in case])
def test_a_pass_after_the_run_was_told_to_stop_does_not_stand(case, tmp_path):
    path = report_file(case, tmp_path)
    last = judge(case, path)[1]["web:e2e"]
    verdict, results, _ = judge(case, path, interrupted=last.started + last.secs - 0.01)
    assert verdict == "no-verdict"
    assert "core:build" in results
    assert "web:e2e" not in results
