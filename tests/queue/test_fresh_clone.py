import pytest

from tests.differential import play


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("kind", "seed", "steps"), [("uv", 4, 10), ("pip", 4, 3), ("npm", 8, 5)])
def test_each_verdict_is_that_of_a_fresh_clone(tmp_path, kind, seed, steps):
    history = list(play(tmp_path, kind, seed, steps))

    assert [(title, landed) for title, landed, _ in history] == [
        (title, passes) for title, _, passes in history
    ]
    assert {landed for _, landed, _ in history} == {True, False}
