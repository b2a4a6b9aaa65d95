import os

import pytest

from tests.executors.local.rig import Rig
from tests.project import TOOLS

RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")


@pytest.fixture
def rig(project, tmp_path):
    with Rig(project, tmp_path / "runs") as rig:
        yield rig


@pytest.fixture
def tool(monkeypatch):
    """Puts one of the pinned programs first on PATH."""

    def use(name):
        folder = TOOLS / name / "node_modules/.bin"
        assert folder.is_dir(), "run `make tools`"
        monkeypatch.setenv("PATH", str(folder.resolve()), prepend=os.pathsep)

    return use


@pytest.fixture
def cargo(monkeypatch):
    """Lets rustup find its toolchains from a scratch home, and keeps cargo's own files there."""
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    monkeypatch.delenv("CARGO_HOME", raising=False)


@pytest.fixture
def odd_place(tmp_path, monkeypatch):
    """Puts the checkouts in a folder whose name needs quoting."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "it's a caché"))
