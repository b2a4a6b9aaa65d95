"""The board in a real browser, against a real queue."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from tests.frontends.board.rig import Server, Session
from tests.policies import policy
from tests.project import eventually

MARKUP = "<img/src=x/onerror=alert(1)>"


def opened(context, url):
    page = context.new_page()
    page.goto(url)
    page.evaluate("window.neverReloaded = true")
    return page


def test_a_submission_appears_ticks_fails_and_shows_why(project, context, barrier):
    speak = rf"printf '\033[31mred\033[0m {MARKUP}\n'; {barrier.shell}; echo the last word"
    project.policy(policy(**{"<b>unit": f"test ! -e broken || {{ {speak}; exit 1; }}"}))
    agent = Session(project.branch(f"fix{MARKUP}", {"broken": ""})).begin_turn()
    page = opened(context, Server(project).url)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()

    submit = agent.spawn("submit")
    expect(page.locator(".queue")).to_contain_text(f"#1 fix{MARKUP}")
    expect(page.locator("#agents")).to_contain_text("waiting on the queue")
    expect(page.locator(".progress")).to_have_text(re.compile(r"0/1 tasks · running <b>unit \d+s"))
    link = page.locator(".queue a")
    link.focus()
    clock = page.locator(".task .clock")
    expect(clock).not_to_have_text(clock.inner_text())
    expect(link).to_be_focused()

    page.keyboard.press("Enter")
    log = page.locator("run-log")
    expect(log).to_contain_text(f"red {MARKUP}")
    expect(log.locator(".red")).to_have_text("red")
    expect(log).to_contain_text("Following")
    barrier.open()
    expect(page.locator(".evidence-card")).to_have_text(
        [re.compile("With #1<b>unit failed after"), re.compile("Without #1<b>unit passed in")]
    )
    expect(log.locator("pre")).to_have_text(f"red {MARKUP}\nthe last word")
    expect(page.locator("#runs summary")).to_contain_text(["test of #1", "control of main"])
    assert page.locator("main img, main b").count() == 0

    assert submit.wait() == 1
    agent.end_turn()
    page.go_back()
    expect(page.locator(".alerts")).to_contain_text("has stopped, and #1 failed <b>unit")
    expect(page).to_have_title("(1) Queue · repo · sluice")
    assert page.evaluate("window.neverReloaded")


def test_every_page_fits_a_phone_and_follows_the_colour_scheme(project, context):
    project.policy(policy(**{"a-long-name-" * 6: "echo " + "wide" * 100}))
    project.branch("a-long-name-" * 8).sluice("submit")
    page = opened(context, (url := Server(project).url))
    page.set_viewport_size({"width": 360, "height": 700})
    pages = {"": "landed on main", "timeline": "test of #1", "trends": "Time to land on main"}

    for address, said in (pages | {"submission?n=1": "widewide", "run?id=1": "widewide"}).items():
        page.goto(url + address)
        expect(page.locator("main")).to_contain_text(said)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address

    for scheme, is_dark in (("light", False), ("dark", True)):
        page.emulate_media(color_scheme=scheme)
        ground = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(re.search(r"\d+", ground)[0]) < 128) == is_dark


class Impostor(BaseHTTPRequestHandler):
    """Stands for another program that takes the port while the board is away."""

    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def test_stale_pages_say_what_to_do_and_trust_nothing_else_on_the_port(project, context):
    project.policy(policy(unit="true"))
    first = Server(project)
    page, other = opened(context, first.url), opened(context, first.url + "timeline")
    page.get_by_role("link", name="Trends").click()
    expect(page.get_by_text("Nothing has landed yet")).to_be_visible()

    first.stop()
    for each in (page, other):
        expect(each.locator("#connection")).to_contain_text("open the new address")
    with ThreadingHTTPServer(("127.0.0.1", first.port), Impostor) as impostor:
        impostor.asked = []
        threading.Thread(target=impostor.serve_forever, args=[0.02]).start()
        page.get_by_role("link", name="Timeline").click()
        page.wait_for_timeout(3500)  # longer than the browser would take to reconnect by itself
        impostor.shutdown()
    # The browser fetches the icon by itself, with a token that nothing accepts any more.
    assert set(impostor.asked) <= {f"/{first.token}/assets/icon.svg"}

    second = Server(project, first.port)
    fresh = opened(context, second.url + "timeline")
    project.branch("a").sluice("submit")

    expect(fresh.locator("main")).to_contain_text("test of #1")
    expect(fresh.locator("#connection")).to_be_empty()
    expect(other.locator("#connection")).to_contain_text("open the new address")
    assert other.reload().status == 403
    expect(other.locator("body")).to_contain_text("Open the address that `sluice board --web`")


def test_more_tabs_than_a_browser_has_connections_all_stay_live(project, context):
    project.policy(policy(unit="true"))
    url = Server(project).url
    *pages, listening = [opened(context, url) for _ in range(8)]
    listening.close()

    project.sluice("pause")

    for page in pages:
        expect(page.get_by_text("paused")).to_be_visible()


def test_a_long_log_opens_at_its_end_and_scrolls_in_bounded_memory(project, context):
    project.policy(policy(unit=f"seq -f '%g {'.' * 200}' 20000"))
    project.branch("a").sluice("submit")
    page = opened(context, Server(project).url + "run?id=1&task=unit")
    log = page.locator("run-log pre")

    def numbers():
        found = [int(line.split()[0]) for line in log.text_content().splitlines()]
        assert not found or found == list(range(found[0], found[-1] + 1))
        assert len(found) < 4000
        return found

    assert eventually(numbers)[-1] == 20000
    assert log.evaluate("pre => pre.scrollHeight - pre.clientHeight - pre.scrollTop") < 2
    eventually(lambda: [log.evaluate("pre => pre.scrollTop = 0"), numbers()][1][-1] < 20000)
    page.get_by_role("button", name="Start").click()
    eventually(lambda: numbers()[0] == 1)
    eventually(lambda: [log.evaluate("pre => pre.scrollTop = 1e9"), numbers()][1][0] > 1)
    page.get_by_role("button", name="End").click()
    eventually(lambda: numbers()[-1] == 20000)
