import pytest

from tests.runs.rig import Rig


@pytest.fixture
def rig(project, tmp_path):
    with Rig(project, tmp_path / "runs") as rig:
        yield rig
