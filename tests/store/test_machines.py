"""One machine at a time uses a state folder's SQLite files.

The commands and files are real. A machine is its ids, its uptime and its view of the mounts.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import pytest

from sluice.git import repository
from sluice.model.errors import SluiceError
from sluice.store import machine, opening
from tests.frontends.agents.agent import Agent
from tests.project import Project

ON_A_MACHINE = """
import sys, time, types, psutil
from sluice.system import host
from sluice.cli.main import main
kernel, system, mount, uptime = sys.argv[1:5]
del sys.argv[1:5]
host.kernel_id, host.system_id = lambda: kernel, lambda: system
time.clock_gettime = lambda clock: float(uptime)
psutil.disk_partitions = lambda all: [types.SimpleNamespace(mountpoint="/", fstype=mount)]
sys.exit(main())
"""


def on(kernel, system, mount, uptime=1000, name=None):
    def run(project, *args, input=""):
        argv = [sys.executable, "-c", ON_A_MACHINE, kernel, system, mount, str(uptime), *args]
        # The sandbox's mark keeps it from starting a driver, which would be on the real machine.
        done = project._run(argv, input, {"SLUICE_HOST": name or system, "SANDBOX_RUNTIME": "1"})
        assert "Traceback" not in done.stderr
        return done.stderr if done.returncode else "ok"

    return run


def contents(project):
    return {f.name: f.read_bytes() for f in (project.path / ".git/sluice").iterdir() if f.is_file()}


@pytest.fixture
def project(project):
    return project.policy('[tasks.unit]\nrun = "true"')


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (on("1", "desk", "nfs4"), on("2", "laptop", "nfs4", uptime=0)),
        (on("1", "desk", "apfs"), on("2", "vm", "virtiofs", uptime=0)),
        (on("1", "desk", "9p"), on("2", "outer", "ext4")),
        (on("1", "desk", "nfs4"), on("2", "desk", "nfs4")),
    ],
    ids=["network", "guest", "host", "made-from-one-image"],
)
def test_a_second_machine_is_refused_and_touches_nothing(project, first, second):
    assert first(project, "pause") == "ok"
    before = contents(project)

    for command in ("resume", "status", "run"):
        said = second(project, command)
        assert ("another machine, desk," in said, "PostgreSQL" in said) == (True, True)
    second(project, "hook", "claude", input=Agent(project).payload("SessionStart"))

    assert contents(project) == before
    assert first(project, "pause") == "ok"


@pytest.mark.parametrize(
    "later",
    [
        [on("1", "desk", "nfs4", name="renamed")],
        [on("2", "desk", "nfs4", uptime=0, name="rebooted")],
        [on("1", "container", "nfs4"), on("2", "container", "nfs4", 0), on("3", "desk", "nfs4", 0)],
        [on("", "sandbox", "nfs4"), on("1", "desk", "nfs4")],
    ],
    ids=["renamed", "rebooted", "container", "sandbox"],
)
def test_the_same_machine_goes_on(project, later):
    for each in (on("1", "desk", "nfs4"), *later):
        assert each(project, "pause") == "ok"


def test_a_disk_may_move_to_another_machine_and_only_a_writer_claims_it(project):
    on("1", "desk", "ext4")(project, "pause")
    laptop, claim = on("2", "laptop", "ext4"), project.path / ".git/sluice" / machine.FILE

    assert (laptop(project, "status"), json.loads(claim.read_text())["name"]) == ("ok", "desk")
    assert (laptop(project, "pause"), json.loads(claim.read_text())["name"]) == ("ok", "laptop")


def test_a_copy_belongs_to_the_machine_that_uses_it_first(project, tmp_path):
    desk, laptop = on("1", "desk", "nfs4"), on("2", "laptop", "nfs4")
    desk(project, "pause")
    time.sleep(2.1)  # a copy is known by being younger than the claim that it holds
    copy = Project(shutil.copytree(project.path, tmp_path / "copy"))

    assert laptop(copy, "pause") == "ok"
    assert "another machine, laptop," in desk(copy, "pause")
    assert "another machine, desk," in laptop(project, "pause")


def test_a_driver_stops_writing_once_the_folder_is_given_to_another_machine(project):
    with opening.for_writing(repository.find(project.path)) as db:
        (project.path / ".git/sluice" / machine.FILE).unlink()
        assert on("2", "vm", "virtiofs")(project, "pause") == "ok"

        with pytest.raises(SluiceError, match="another machine, vm,"), db.writing():
            pass


def test_a_claim_that_a_power_cut_left_empty_is_made_again(project):
    repo = repository.find(project.path)
    Path(repo.make_state_dir(), machine.FILE).touch()
    opening.for_writing(repo).close()

    assert "another machine" in on("2", "vm", "virtiofs")(project, "pause")
