"""Both boards follow a queue from a hung run to a dead one with no driver."""

from playwright.sync_api import expect

from tests import stalls
from tests.frontends.board.rig import Server, Terminal
from tests.frontends.board.test_browser import opened
from tests.policies import policy


def test_a_hang_a_dead_run_and_a_stall_appear_and_clear(project, context, barrier, home):
    project.policy(policy(unit=f"[ ! -e a.txt ] || {{ {barrier.shell}; }}"))
    project.branch("a").sluice("submit", "--no-wait")
    barrier.wait()
    page = opened(context, (url := Server(project).url))
    with Terminal(project, "board") as terminal:
        stalls.mark_hung(project)
        expect(page.locator("#live-1 .progress")).to_contain_text("unit is probably hung")
        terminal.shows("unit is probably hung")

        stalls.kill_all_but_the_board(home)
        stalls.queued_long_ago(project)
        stalls.silent_for_long(project)
        expect(page.locator(".alerts")).to_contain_text("main is stalled: no driver is running")
        expect(page).to_have_title("(1) Queue · repo · sluice")
        expect(page.locator(".queue .state")).to_have_text("queued")
        expect(page.locator(".run")).to_have_count(0)
        terminal.shows(r"^! main is stalled: no driver(.|\n)*○ #1 a  queued")
        assert "running unit" not in terminal.text()

    run = opened(context, f"{url}run?id=1")
    expect(run.locator(".subject .pill")).to_have_text("stopped")
    expect(run.locator("run-log")).not_to_contain_text("Following")

    barrier.open()
    project.sluice("wait", 1)
    expect(page.locator(".alerts")).to_have_count(0)
    assert page.evaluate("window.neverReloaded")
