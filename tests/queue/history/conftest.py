import pytest

from tests.policies import policy


@pytest.fixture(params=["merge", "squash", "rebase"])
def method(request, project):
    """Each way of landing, set in the project's policy."""
    project.policy(policy(main=f'land = "{request.param}"', unit="true"))
    return request.param
