"""Where checkouts are, and what they are called."""

import os
import re
import time
from pathlib import Path

import pytest

from sluice.executors.local import checkouts
from sluice.system import host, locks
from tests.executors.local.rig import command
from tests.project import Project


def root_of(run):
    return Path(re.search(r"/.*", run.text)[0])


@pytest.mark.parametrize("cache", [None, ".hidden/cache", "link"])
def test_a_checkout_is_private_and_under_no_dot_folder(rig, home, tmp_path, monkeypatch, cache):
    (tmp_path / ".hidden").mkdir()
    (tmp_path / "link").symlink_to(".hidden")
    if cache:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
    root = root_of(rig.run(command("pwd -P")))
    assert [part for part in root.parts if part.startswith(".")] == []
    assert root.is_relative_to(home)
    assert root.parents[2].stat().st_mode & 0o077 == 0


def test_a_cache_folder_with_no_dot_is_used(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my caché"))
    run = rig.run(command('pwd -P; echo "in $PWD/src/a.py, $(dirname "$PWD")/lib/b.py"'))
    assert root_of(run).is_relative_to(tmp_path / "my caché")
    assert f"in src/a.py, {root_of(run).parent}/lib/b.py" in checkouts.without_root(run.text)


def test_each_checkout_has_a_name_of_its_own_that_compose_accepts(tmp_path):
    folders = ["a/My Shöp.v2", "a/My Shöp.v2", "b/My Shöp.v2", "_é"]
    for folder in set(folders):
        Project.create(tmp_path / folder)
    claimed = [checkouts.claim(str(tmp_path / folder / ".git")) for folder in folders]
    names = {os.path.basename(checkout.root) for checkout in claimed}
    for checkout in claimed:
        checkout.release()
    assert len(names) == 4
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name) for name in names)


def test_the_checkouts_of_an_earlier_version_go_once_they_are_free(project):
    pool = Path(host.cache_dir(), "checkouts-1/repo-0123")
    for name in ("idle", "busy"):
        (pool / name / "tree").mkdir(parents=True)
        (pool / f"{name}.lock").touch()
    (pool / "repository").symlink_to(project.path / ".git")
    lock = locks.acquire(str(pool / "busy.lock"))
    checkouts.prune(str(project.path / ".git"), time.time())
    assert [path.parent.name for path in pool.glob("*/tree")] == ["busy"]
    os.close(lock)
    checkouts.prune(str(project.path / ".git"), time.time())
    assert not pool.parent.exists()
