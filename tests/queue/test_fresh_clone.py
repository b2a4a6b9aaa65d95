import pytest

from tests.differential import play


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("kind", "seed"), [("uv", 1), ("pip", 1), ("npm", 1)])
def test_each_verdict_is_that_of_a_fresh_clone(tmp_path, kind, seed):
    history = list(play(tmp_path, kind, seed, steps=6))

    assert [(title, landed) for title, landed, _ in history] == [
        (title, passes) for title, _, passes in history
    ]
    assert {landed for _, landed, _ in history} == {True, False}
