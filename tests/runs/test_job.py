from tests.runs.rig import command


def test_a_passing_run(rig):
    run = rig.run(command("cat README", setup="echo hi"))
    assert run.ending().how == "finished", run.text
    assert run.states == {"setup": "passed", "test": "passed"}, run.text
    run = rig.run(command("sleep 100"), timeout=1)
    assert run.states == {"setup": "passed", "test": "timed out"}, run.text
