"""Every test gets its own home, so none reads the user's settings or shares their slots."""

import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.postgres import Server
from tests.project import Barrier, Project, stop_processes_under

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

INHERITED = ("GIT_", "SLUICE_", "XDG_", "CLAUDE", "CODEX_", "GEMINI_", "SANDBOX", "NO_COLOR")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
    )
    for name in list(os.environ):
        if name.startswith(INHERITED):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    yield home
    stop_processes_under(home)


@pytest.fixture
def project(tmp_path):
    """A repository with one commit on main and no policy."""
    return Project.create(tmp_path / "repo")


@pytest.fixture
def barrier(tmp_path):
    return Barrier(tmp_path)


@pytest.fixture
def host_settings(home):
    """Writes the host's settings."""

    def write(text):
        (home / ".config/sluice").mkdir(parents=True, exist_ok=True)
        (home / ".config/sluice/config.toml").write_text(text)

    return write


@pytest.fixture(scope="session")
def postgres_server():
    with Server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    return postgres_server.new_database()
