"""The board: how soon a change shows, what it costs when idle, and how it bears a large queue."""

import contextlib
import statistics
import time
from functools import partial
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright
from rig import quiet, scratch, timed
from status import logging, used

from sluice.git import repository
from sluice.model.records import Submission
from sluice.store import opening, submissions, targets
from tests.frontends.board.rig import Server, Session, Terminal, chromium
from tests.project import processes_under

ROUNDS = 9
IDLE_SECS = 30
_PAINTED = "performance.getEntriesByName('first-contentful-paint')[0]?.startTime"


def report(name, figure):
    print(f"{name:58}{figure}", flush=True)


def spread(times):
    return f"median {statistics.median(times) * 1000:4.0f} ms, worst {max(times) * 1000:4.0f} ms"


def shares_of_a_core(processes, secs, meanwhile):
    """With the children that they have waited for, such as git."""

    def spent():
        return [sum(psutil.Process(process.pid).cpu_times()[:4]) for process in processes]

    before, began = spent(), time.monotonic()
    while time.monotonic() - began < secs:
        meanwhile()
    elapsed = time.monotonic() - began
    return [f"{(b - a) / elapsed:.1%} of a core" for a, b in zip(before, spent(), strict=True)]


def memory(server):
    return f"{psutil.Process(server.process.pid).memory_info().rss / 1e6:.0f} MB"


def delay(project, wait_for):
    """From a write to the store until the board shows it, at every phase of its polling."""
    times = []
    with opening.for_writing(repository.find(project.path)) as db:
        for number in range(ROUNDS):
            time.sleep(0.3 + number * 0.037)
            with db.writing():
                targets.change(db, "main", serial=(word := f"task-{time.monotonic_ns()}",))
            times.append(timed(wait_for, word))
    return spread(times)


def until_shown(page, selector, word):
    """Looks on every frame. Waiting on a locator would look less and less often."""
    has = "([where, word]) => document.querySelector(where)?.textContent.includes(word)"
    page.wait_for_function(has, arg=[selector, word])


def idle(folder, browser):
    project = used(folder / "idle", past=100)
    for number in range(10):
        Session(project.branch(f"agent{number}")).begin_turn()
    project.git("pack-refs", "--all")
    quiet()
    server, page = Server(project), browser.new_page()
    page.goto(server.url)
    with Terminal(project, "board", size=(100, 40)) as terminal:
        terminal.shows("agents")
        report("a change shows in the browser", delay(project, partial(until_shown, page, "main")))
        report("a change shows in the terminal", delay(project, terminal.shows))
        costs = shares_of_a_core(
            [server.process, terminal.process], IDLE_SECS, lambda: (terminal.text(), time.sleep(1))
        )
    report("idle, ten agents' clocks ticking: server with a tab open", costs[0])
    report("idle, ten agents' clocks ticking: terminal", costs[1])
    page.close()
    server.stop()


def crowded(path, scale=1):
    """A real run of 500 tasks that has printed 200 MB, with the rest put straight in the store."""
    project = logging(path, 500, 200)
    for process in processes_under(Path.home()):
        with contextlib.suppress(psutil.Error):
            if "drive" in process.cmdline():
                process.kill()  # the run goes on without a driver, which would reject these commits
    past, queued, now = 100_000 * scale, 200 * scale, time.time()
    with opening.for_writing(repository.find(project.path)) as db, db.writing():
        for n in range(2, past + queued + 1):
            row = Submission(n, "main", f"branch-{n}", f"{n:040}", "agent", "host", now, length=60)
            if n < past + 2:
                times = {"submitted": now - past + n - 60 - n * n % 97, "ended": now - past + n - 2}
                row = row._replace(state="landed", landed_on="a", landed_as="b", **times)
            submissions.TABLE.insert(db, row)
    return project


def first_paints(project, browser):
    def in_terminal():
        with Terminal(project, "board") as terminal:
            terminal.shows("in the queue")

    def in_browser(address):
        server = Server(project)  # a new one, which has drawn nothing yet
        server.get("assets/icon.svg")
        with browser.new_page() as page:
            page.goto(server.url + address)
            painted = page.wait_for_function(f"() => {_PAINTED}").json_value()
        server.stop()
        return painted / 1000

    report(
        "  terminal, from the command to the screen",
        spread([timed(in_terminal) for _ in range(ROUNDS)]),
    )
    # The last is one line of plain text: the floor that a new browser process sets.
    for address in ("", "timeline", "trends", "submission?n=1", "run?id=1", "no/page"):
        report(
            f"  browser, first paint of /{address}", spread([in_browser(address) for _ in range(5)])
        )


def long_log(project, browser):
    server = Server(project)
    server.get()
    before = memory(server)
    for name, task in (("all", ""), ("its loudest task", "noisy"), ("a task at its top", "task0")):

        def open_log(task=task):
            page.goto(f"{server.url}run?id=1{task and '&task='}{task}", wait_until="commit")
            until_shown(page, "run-log", "done" if task == "task0" else "12 ms")

        with browser.new_page() as page:
            report(
                f"  a 200 MB log on the screen: {name}", spread([timed(open_log) for _ in range(5)])
            )
    report("  the server's memory, before and after", f"{before}, {memory(server)}")
    server.stop()


def tabs(project, browser):
    server = Server(project)
    with browser.new_context() as context:
        for count in (1, 20):
            while len(context.pages) < count:
                context.new_page().goto(server.url)
            [cost] = shares_of_a_core([server.process], 10, lambda: time.sleep(1))
            report(f"  server with {count} visible tabs", cost)
    server.stop()


def main():
    with sync_playwright() as playwright:
        browser = chromium(playwright)
        with scratch(slots=4) as folder:
            idle(folder, browser)
            print("200 queued, 500 tasks, 100,000 past submissions")
            project = crowded(folder / "crowded")
            for measure in (first_paints, long_log, tabs):
                measure(project, browser)
            print("2,000 queued, 500 tasks, 1,000,000 past submissions")
            first_paints(crowded(folder / "tenfold", scale=10), browser)


if __name__ == "__main__":
    main()
