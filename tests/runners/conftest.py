import pytest

from tests.runners.harness import Monorepo


@pytest.fixture
def repo(tool, tmp_path):
    return Monorepo.of(tool, tmp_path / "a répo")


@pytest.fixture(autouse=True)
def _warm_moon(home, tmp_path_factory):
    """moon 2 spends seconds compiling its plugins in each new home."""
    (shared := tmp_path_factory.getbasetemp() / "moon").mkdir(exist_ok=True)
    (home / ".moon").symlink_to(shared)
