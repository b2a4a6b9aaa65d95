import pytest

from tests.policies import policy


@pytest.fixture
def project(project):
    """With a policy, and a text file long enough for edits that do not conflict."""
    project.commit({"text": "".join(f"line {n}\n" for n in range(20))})
    return project.policy(policy(unit="true"))
