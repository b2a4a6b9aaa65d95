"""Resubmitting, withdrawing, pausing, going first, stacking and waiting."""

import signal

from tests.policies import NO_BAD_FILES, lines, outcomes, policy, states, submit_together
from tests.project import eventually, processes_under


def test_the_same_commit_joins_and_a_new_one_replaces(project):
    project.policy(policy(unit="true")).sluice("pause")
    branch = project.branch("a")
    assert [branch.json("submit", "--no-wait")["number"] for _ in range(2)] == [1, 1]
    branch.commit({"more": ""})
    assert branch.json("submit", "--no-wait")["number"] == 2
    project.sluice("resume")

    assert branch.json("wait", 1, code=4)["why"] == "replaced by #2"
    assert branch.json("wait")["number"] == 2
    assert branch.json("submit")["number"] == 2


def test_a_branch_with_nothing_new_has_nothing_to_land(project):
    before = project.policy(policy(unit="false")).tip()
    project.git("branch", "idle")

    assert "nothing to land" in project.sluice("submit", "idle").stdout
    assert project.tip() == before


def test_withdrawing_stops_the_run(project, barrier, home):
    before = project.policy(policy(unit=barrier.shell)).tip()
    branch = project.branch("a")
    waiter = branch.spawn("submit")
    barrier.wait()

    assert branch.json("withdraw")["state"] == "withdrawn"
    assert waiter.wait() == 4
    eventually(lambda: not processes_under(home))
    assert project.tip() == before


def test_what_has_landed_cannot_be_withdrawn(project):
    project.policy(policy(unit="true")).branch("a").sluice("submit")

    assert project.json("withdraw", 1, code=2)["error"]["kind"] == "already-ended"


def test_a_wait_that_is_cut_short_leaves_the_submission_queued(project, barrier):
    branch = project.policy(policy(unit=barrier.shell)).branch("a")
    assert branch.json("submit", "--timeout", "1s", code=5)["next"] == ["sluice wait 1"]
    waiter = branch.spawn("wait")
    assert "#1 a" in waiter.stderr.readline()
    waiter.send_signal(signal.SIGINT)
    assert waiter.wait() == 130

    barrier.open()
    assert branch.json("wait")["state"] == "landed"


def test_a_paused_target_lands_nothing_until_it_is_resumed(project, barrier, home):
    before = project.policy(policy(unit=barrier.shell)).tip()
    project.branch("a").sluice("submit", "--no-wait")
    barrier.wait()
    assert project.json("pause")["paused"] is True
    barrier.open()

    eventually(lambda: not processes_under(home))
    assert project.tip() == before
    assert "main is paused" in project.sluice("status", 1).stdout
    project.sluice("resume")
    assert states(project, [1]) == ["landed"]


def test_first_goes_ahead_of_those_that_wait(project):
    project.policy(policy(unit="true")).sluice("pause")
    project.branch("a", {"README": "a\n"}).sluice("submit", "--no-wait")
    project.branch("urgent", {"README": "urgent\n"}).sluice("submit", "--no-wait", "--first")

    assert [s["number"] for s in project.json("status", "main")["queue"]] == [2, 1]
    project.sluice("resume")
    assert states(project, [1, 2]) == ["conflict", "landed"]


def test_a_stacked_branch_lands_after_its_parent_or_falls_with_it(project):
    project.policy(policy(unit=NO_BAD_FILES)).sluice("pause")
    for number, name in ((1, "good"), (3, "bad")):
        project.branch(name).sluice("submit", "--no-wait")
        child = project.branch(f"on-{name}", start=name)
        assert child.json("submit", "--no-wait", "--after", number)["state"] == "waiting"
    project.sluice("resume")

    ended = outcomes(project, [1, 2, 3, 4])

    assert [outcome["state"] for outcome in ended] == ["landed", "landed", "failed", "failed"]
    assert ended[3]["failure"]["parent"] == 3
    assert "failed with its parent #3" in project.sluice("wait", 4, code=1).stdout
    assert child.json("submit", "--after", 3, code=2)["error"]["kind"] == "bad-parent"


def test_a_batch_of_one_tests_every_commit(project, tmp_path):
    before = project.policy(
        policy(main="batch = 1", unit=f"git rev-parse HEAD >> {tmp_path}/tested")
    ).tip()
    for name in "abc":
        project.branch(name)

    assert states(project, submit_together(project, *"abc")) == ["landed"] * 3
    landed = project.git("rev-list", "--first-parent", f"{before}..main").split()
    assert sorted(lines(tmp_path / "tested")) == sorted(landed)


def test_uncommitted_changes_are_named_as_not_included(project):
    branch = project.policy(policy(unit="true")).branch("a")
    branch.write({"README": "edited\n", "new file": ""})

    assert "not included, because not committed: README, new file" in branch.sluice("submit").stderr
    assert "new file" not in project.files()
    assert (branch.path / "README").read_text() == "edited\n"


def test_a_file_with_other_line_endings_than_its_attributes_ask_is_not_named(project):
    branch = project.policy(policy(unit="true")).branch("a", {"a b": "x\r\n", "c": "x\r\n"})
    branch.write({".gitattributes": "* text eol=lf\n"})
    branch.git("add", ".gitattributes")
    branch.git("commit", "-m", "Ask for LF")
    branch.write({"a b": "x\r\n", "c": "y\r\n"})
    assert "a b" in branch.git("status", "--porcelain")

    assert branch.sluice("submit", "--no-wait").stderr == "not included, because not committed: c\n"


def test_a_branch_that_was_reset_replaces_what_it_had_queued(project):
    branch = project.policy(policy(unit="true")).branch("a")
    project.sluice("pause")
    branch.sluice("submit", "--no-wait")
    branch.git("reset", "--hard", "main")

    assert "nothing to land" in branch.sluice("submit").stdout
    assert states(project, [1]) == ["withdrawn"]


def test_the_next_command_submits_the_same_branch_from_anywhere(project):
    project.policy(policy(unit=NO_BAD_FILES)).branch("bad")

    assert project.json("submit", "bad", code=1)["next"][-1] == "sluice submit bad --to main"
