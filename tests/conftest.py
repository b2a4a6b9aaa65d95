"""Every test gets its own home, so none reads the user's settings or shares their slots."""

import compileall
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.postgres import Server
from tests.project import ROOT, TOOLS, Barrier, Project, isolate, stop_processes_under

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

ON_BOTH_GITS = ("tests/git",)


def pytest_sessionstart():
    # Under PYTHONDONTWRITEBYTECODE, each of thousands of commands would compile the source again.
    compileall.compile_dir(ROOT / "src", quiet=1)


def pytest_generate_tests(metafunc):
    on_both = any(metafunc.definition.path.is_relative_to(ROOT / path) for path in ON_BOTH_GITS)
    if on_both and "recent_git" not in metafunc.fixturenames:
        metafunc.parametrize("which_git", ["system_git", "recent_git"], indirect=True)


@pytest.fixture(autouse=True)
def which_git(request):
    if getattr(request, "param", None) == "recent_git":
        request.getfixturevalue("recent_git")


@pytest.fixture
def recent_git(home, monkeypatch):
    """Puts git 2.54 or newer on PATH, without the other programs that were installed with it."""
    program = TOOLS / "git/bin/git"
    assert program.exists(), "run `make tools` first"
    (folder := home / "recent-git").mkdir()
    (folder / "git").symlink_to(program)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    env = isolate(home := tmp_path / "home")
    for name in os.environ.keys() - env.keys():
        monkeypatch.delenv(name)
    for name, value in env.items() - os.environ.items():
        monkeypatch.setenv(name, value)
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
