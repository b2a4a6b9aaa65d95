import pytest

from tests.frontends.agents.agent import CLIENTS, Agent


@pytest.fixture
def claude(project):
    """A session that started at second 0."""
    agent = Agent(project)
    agent.start()
    return agent


@pytest.fixture(params=CLIENTS)
def agent(project, request):
    """The same, on each client."""
    agent = Agent(project, request.param)
    agent.start()
    return agent
