"""Makes docs/board.png: `.venv/bin/python -m docs.board_picture`, after `make test`.

The queue is that of `sluice demo`. Once the tour is over, five agents carry on in its repository.
They are played here, by sending the hooks what their clients would.
"""

import os
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.frontends.board.rig import Server, Session, chromium
from tests.project import Project, isolate, stop_processes_under

PICTURE = Path(__file__).with_name("board.png")
PACE = 24
ARRIVALS = (
    ("fix-login", "claude", 0.3),
    ("gift-cards", "codex", 0.2),
    ("faster-cart", "claude", 0.2),
)
"""Each branch, its client, and how far ahead of the next it submits, as a share of the pace."""


def stage(folder: Path, pace: float) -> Project:
    env = isolate(folder / "home") | {"SLUICE_HOST": "studio"}
    env |= {f"XDG_{kind.upper()}_HOME": str(folder / kind) for kind in ("cache", "config")}
    os.environ.clear()
    os.environ.update(env)
    assert (
        Project(folder).spawn("demo", "--dir", folder, "--pace", pace, stdout=None).wait(300) == 0
    )
    shop = Project(folder / "repo")

    def agent(name: str, client: str) -> Session:
        shop.git("worktree", "add", "-q", "-b", name, f"../{name}")
        worktree = Project(folder / name)
        worktree.commit({f"{name.replace('-', '_')}.py": "\n"})
        return Session(worktree, client).begin_turn()

    agent("tax-rates", "claude")
    careless = Session(Project(folder / "round-prices")).begin_turn()
    careless.sluice("submit", code=1)
    careless.end_turn()
    waiting = [(agent(name, client), lead) for name, client, lead in ARRIVALS]
    for session, lead in waiting:
        session.spawn("submit")
        time.sleep(pace * lead)
    return shop


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch).resolve()
        try:
            page = chromium(playwright).new_page(viewport={"width": 1200, "height": 850})
            page.goto(Server(stage(folder, PACE)).url)
            page.screenshot(path=PICTURE)
        finally:
            stop_processes_under(folder)


if __name__ == "__main__":
    main()
