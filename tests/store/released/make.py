"""Has release 0.1.0 make the state that is saved beside this file. From the repository's root:

mkdir /tmp/0.1.0 && git archive ab102e4 | tar -x -C /tmp/0.1.0
python3 -m venv /tmp/0.1.0/venv && /tmp/0.1.0/venv/bin/pip install '/tmp/0.1.0[postgres]'
.venv/bin/python -m tests.store.released.make /tmp/0.1.0/venv/bin/sluice
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import psutil

import tests.project
from tests.postgres import Server
from tests.project import Barrier, Project, eventually, isolate, processes_under
from tests.store.released import saved
from tests.store.released.saved import AS_AGENT, hook

POLICY = """\
[tasks.lint]
run = "echo tidy"

[tasks.unit]
run = "sh unit.sh"
after = ["lint"]

[branches.main]
"""
# A file in the home folder holds every run that has the branch of the same name.
UNIT = """\
for file in *.txt; do while [ -e "$HOME/${file%.txt}.hold" ]; do sleep 0.1; done; done
! grep broken *.txt && echo all is well
"""
VIEWS = [
    "status main --json",
    *(f"status {number} --json" for number in range(1, 12)),
    "overview --json",
    *(f"log {number}" for number in (1, 2, 8, 9)),
    "log 2 --task unit",
    f"turns --session {saved.SESSION} --json",
    "stats --json",
]


def make(root, url):
    home = root / "home"
    env = isolate(home) | {"SLUICE_HOST": saved.HOST, "SLUICE_STORE": url or ""}
    os.environ.clear()
    os.environ.update(env)
    # A commit's date cannot be moved later, so have it old from the start.
    os.environ.update(dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "1600000000 +0000"))
    (home / ".config/sluice").mkdir(parents=True)
    (home / ".config/sluice/config.toml").write_text("[runs]\nmax = 4\n")
    project = Project.create(root / "repo")
    project.commit({"unit.sh": UNIT, "price.txt": "1\n"}, "Add a check")
    project.policy(POLICY + ('remote = "origin"\n' if url else ""))
    if url:
        saved.add_remote(project)
        project.git("push", "-q", "origin", "main")
    try:
        settle_some(project)
        leave_some(project, home, Barrier(root), url)
    finally:
        kill(home)
    # Git lets go of the ref once the driver is dead.
    eventually(lambda: not (project.path / ".git/refs/heads/main.lock").exists())
    eventually(lambda: not project.json("overview")["hosts"])  # its lease runs out
    saved.save(project, url, {view: project.sluice(*view.split()).stdout for view in VIEWS})


def settle_some(project):
    """#1 lands, #2 fails, #3 conflicts, #4 is withdrawn, and #6 replaces #5 and lands.

    The agent sees #1, #2 and a check end. #3 and #6 end after it has stopped. #7 is a human's.
    """
    lands = project.branch("lands", {"price.txt": "2\n"})
    conflicts = project.branch("conflicts", {"price.txt": "3\n"})
    hook(project, "SessionStart", source="startup")
    hook(project, "UserPromptSubmit", prompt_id="1", prompt="Raise the price")
    lands.sluice("check", env=AS_AGENT)
    lands.sluice("submit", env=AS_AGENT)
    project.branch("fails", {"fails.txt": "broken\n"}).sluice("submit", env=AS_AGENT, code=1)
    hook(project, "Stop", prompt_id="1", stop_hook_active=False)

    hook(project, "UserPromptSubmit", prompt_id="2", prompt="Do the rest")
    project.sluice("pause")
    project.branch("withdrawn")
    replaced = project.branch("replaced")
    for branch in ("conflicts", "withdrawn", "replaced"):
        project.sluice("submit", branch, "--no-wait", env=AS_AGENT)
    project.sluice("withdraw", "withdrawn", env=AS_AGENT)
    replaced.commit({"replaced.txt": "better\n"})
    replaced.sluice("submit", "--no-wait", env=AS_AGENT)
    hook(project, "Stop", prompt_id="2", stop_hook_active=False)
    project.sluice("resume")
    conflicts.sluice("wait", code=2)
    replaced.sluice("wait")
    project.branch("by-hand").sluice("submit", env={"SLUICE_AGENT": "ada"})


def leave_some(project, home, landing, url):
    """#8 is landing, #9 is in a run, #10 is stacked on it, and #11 is going to fail."""

    def is_in_unit(number):
        return "started unit" in project.sluice("log", number, code=None).stdout

    project.branch("landing", {"landing.txt": "new\n", "price.txt": "4\n"})
    project.branch("running")
    project.branch("stacked", start="running")
    project.branch("doomed", {"doomed.txt": "broken\n"})
    for number, branch in ((8, "landing"), (9, "running")):
        (home / f"{branch}.hold").touch()
        project.sluice("submit", branch, "--no-wait", env=AS_AGENT)
        eventually(lambda number=number: is_in_unit(number))

    if url:  # the remote has taken the push, and the driver has not heard
        script = project.path.with_name("origin") / "hooks/post-receive"
        condition = "grep -q refs/heads/main"
    else:  # the files are written, and neither the index nor the ref has moved
        script = project.path / ".git/hooks/post-index-change"
        condition = f"[ -L '{project.path}/.git/index.lock' ]"
    script.write_text(f"#!/bin/sh\nif {condition}; then {landing.shell}; fi\n")
    script.chmod(0o755)
    (home / "landing.hold").unlink()
    landing.wait()
    script.unlink()
    project.sluice("submit", "stacked", "--after", 9, "--no-wait", env=AS_AGENT)
    project.sluice("submit", "doomed", "--no-wait", env=AS_AGENT)


def kill(home):
    """All are stopped first, so that none sees another die and clears up."""
    found = processes_under(home)
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in found:
            with contextlib.suppress(psutil.Error):
                if "update-ref" not in process.cmdline():
                    act(process)


if __name__ == "__main__":
    tests.project.SLUICE = os.path.abspath(sys.argv[1])
    with Server() as server:
        for store in (None, server.new_database()):
            with tempfile.TemporaryDirectory() as scratch:
                make(Path(scratch).resolve(), store)
