"""Verdicts that weigh chance, and a queue that keeps moving, with real git and processes."""

import re
import subprocess

import pytest

from sluice.git import repository, trees
from tests.fleet import REMOTE, publish
from tests.policies import NO_BAD_FILES, lines, outcomes, policy, states, submit_together, why
from tests.project import POLICY, eventually


def decisions(project):
    return (project.path / ".git/sluice/driver.log").read_text()


def test_a_comment_in_a_policy_of_two_tasks_lands_after_one_run_under_each(project):
    text = policy(lint="true", unit="sleep 1")

    project.policy(text).branch("a", {POLICY: f"{text}# a comment\n"}).sluice("submit")

    assert decisions(project).count("start run") == 2


def test_a_new_policy_is_tried_with_its_own_timeout(project):
    def timeout(limit):
        return {POLICY: policy(main=f'timeout = "{limit}"', unit="sleep 1.3")}

    project.commit(timeout("1m"))
    lowered = project.branch("lower", timeout("1s")).json("submit", code=1)["failure"]
    assert (lowered["policy"], lowered["timed_out"]) == ("new", True)

    project.commit(timeout("1s"))
    raised = project.branch("raise", timeout("1h"))
    said = raised.sluice("submit", code=2).stdout
    assert "main times out by itself" in said
    assert "next: sluice submit raise --to main --new-policy" in said
    raised.sluice("submit", "--new-policy")


def test_one_flake_blames_nobody_and_is_counted(project, tmp_path):
    project.policy(policy(f'setup = "! mkdir {tmp_path}/setup"', unit=f"! mkdir {tmp_path}/unit"))

    project.branch("a").sluice("submit")

    flakes = {task["name"]: task["flakes"] for task in project.json("stats")["tasks"]}
    assert flakes == {"setup": 1, "unit": 1}


def test_a_blamed_change_needs_two_passes_whichever_commits_bring_it(project, tmp_path):
    lucky = tmp_path / "lucky"
    check = f"grep -q racy code || exit 0; rm {lucky} || exit 1"
    project.policy(policy(unit=check)).commit({"code": "1\n2\n3\n4\n5\n"})
    racy = project.branch("racy", {"code": "1\n2\n3\n4\nracy\n"})
    racy.sluice("submit", code=1)
    project.commit({"code": "0\n1\n2\n3\n4\n5\n"})
    racy.git("merge", "-q", "main")
    racy.git("switch", "-q", "-c", "renamed")

    lucky.touch()
    racy.sluice("submit", code=1)
    assert not lucky.exists()

    racy.commit({"code": "0\n1\n2\n3\n4\nracy, but mended\n"})
    lucky.touch()
    racy.sluice("submit")


def test_a_blame_says_how_often_and_the_log_gives_each_decision(project):
    project.policy(policy(unit=NO_BAD_FILES))

    said = project.branch("bad").sluice("submit", code=1).stdout

    assert said.splitlines()[1:] == [
        "  | bad.txt",
        "unit fails with this branch on main (3 of 3 runs), and passes without it.",
        "next: sluice log 1 --task unit",
        "next: sluice submit bad --to main",
    ]
    eventually(lambda: "fail #1" in decisions(project))
    assert re.search(
        r"start run 1 .*: unit of #1 on \w+, to see whether it passes\n(.*\n)*"
        r".*start run 2 .*: unit of the tip on \w+, to see whether it fails without any.*\n(.*\n)*"
        r".*fail #1, with the cause `submission`: unit failed 3 of 3 times with it",
        decisions(project),
    )


def test_a_task_that_is_killed_once_is_run_again_and_one_that_always_is_fails(project, tmp_path):
    kill = "sh -c 'kill -9 $$'; exit $?"
    project.policy(policy(unit=f"if [ -e hog.txt ] || mkdir {tmp_path}/once; then {kill}; fi"))

    project.branch("a").sluice("submit")
    assert "fails again" not in decisions(project)
    assert project.branch("hog").json("submit", code=1)["failure"]["task"] == "unit"


def test_a_tasks_own_timeout_fails_it(project):
    slow = {"run": "test ! -e a.txt || sleep 100", "timeout": "1s"}
    project.policy(policy(lint="true", unit=slow))

    failure = project.branch("a").json("submit", code=1)["failure"]

    assert (failure["task"], failure["timed_out"]) == ("unit", True)
    assert failure["tail"].count("timed out after 1s") == 1


def test_a_run_too_long_for_its_timeout_is_not_the_branchs_fault_if_the_tips_is_too(project):
    project.policy(policy("jobs = 1", 'timeout = "2s"', one="sleep 1.2", two="sleep 1.2"))

    assert project.branch("a").json("submit", code=2)["failure"]["cause"] == "target"


def test_on_a_red_target_a_branch_is_shown_its_own_output(project):
    check = "test ! -e bug.txt || echo FAILED test_mine; echo FAILED test_old; exit 1"
    project.policy(policy(unit=check))

    guilty = project.branch("bug").sluice("submit", code=2).stdout
    innocent = project.branch("fine").sluice("submit", code=2).stdout

    assert guilty.splitlines()[1:6] == [
        "  | FAILED test_mine",
        "  | FAILED test_old",
        "main fails unit by itself, but with other output, so this branch may have a failure of"
        " its own too. A submission that mends main can still land.",
        "On main by itself:",
        "  | FAILED test_old",
    ]
    assert "test_mine" in project.sluice("log", 1).stdout
    assert "its output ends the same way as this branch's" in innocent


def test_a_red_target_is_established_once_for_the_whole_queue(project):
    project.policy(policy(unit=f"sleep 0.2; {NO_BAD_FILES}")).commit({"bad": ""})
    for name in "abcdef":
        project.branch(name)

    ended = outcomes(project, submit_together(project, *"abcdef"))

    assert [outcome["failure"]["cause"] for outcome in ended] == ["target"] * 6
    assert len(re.findall("start run .* of the tip", decisions(project))) <= 4


def test_a_hung_task_gives_its_slot_to_those_behind_and_to_other_targets(project, host_settings):
    host_settings("[runs]\nmax = 1\n")
    project.policy(policy(unit="test ! -e hangs.txt || sleep 300") + "[branches.release]\n")
    project.git("branch", "release")
    project.branch("warm-up").sluice("submit")
    project.branch("hangs").sluice("submit", "--no-wait")
    why(project, 2, "probably hung")

    project.branch("behind").sluice("submit")
    project.branch("other", start="release").sluice("submit", "--to", "release")

    assert project.json("status", 2)["state"] == "testing"


def test_a_slow_merge_holds_up_neither_its_own_target_nor_another(project, barrier):
    project.policy(policy(unit="true") + "[branches.release]\n")
    project.commit({".gitattributes": "notes merge=slow\n", "notes": "one\n"})
    project.git("config", "merge.slow.driver", barrier.shell)
    project.git("branch", "release")
    slow = project.branch("slow", {"notes": "mine\n"})
    project.commit({"notes": "theirs\n"})
    slow.sluice("submit", "--no-wait")
    why(project, 1, "is being merged, and others go ahead")

    project.branch("other", start="release").sluice("submit", "--to", "release")
    project.branch("behind").sluice("submit")
    barrier.open()

    assert states(project, [1]) == ["landed"]


def test_a_slow_landing_does_not_hold_up_the_checks_of_another_target(project, barrier, tmp_path):
    project.policy(policy(unit=f"echo $PWD >> {tmp_path}/ran") + "[branches.release]\n")
    project.git("branch", "release")
    slow, other = project.branch("slow"), project.branch("other", start="release")
    hook = project.path / ".git/hooks/reference-transaction"
    hook.write_text(f"#!/bin/sh\ngrep -q refs/heads/main || exit 0\n{barrier.shell}\n")
    hook.chmod(0o755)
    slow.sluice("submit", "--no-wait")
    barrier.wait()

    other.sluice("check", "--to", "release")
    assert len(lines(tmp_path / "ran")) == 2
    barrier.open()

    assert states(project, [1]) == ["landed"]


def test_a_check_stays_on_its_tip_while_others_land(project, barrier, host_settings):
    host_settings("[runs]\nmax = 4\n")
    project.policy(policy(unit=f"test ! -e mine.txt || {{ {barrier.shell}; }}"))
    check = project.branch("mine").spawn("check")
    barrier.wait()

    project.branch("other").sluice("submit")
    barrier.open()

    assert check.wait() == 0
    assert len(re.findall("start run .* of check 1", decisions(project))) == 1


def test_a_driver_that_is_relieved_first_finishes_its_push(project, barrier):
    remote = publish(project.policy(policy(main=REMOTE, unit="true")))
    hook = remote.path / "hooks/pre-receive"
    hook.write_text(f"#!/bin/sh\n{barrier.shell}\n")
    hook.chmod(0o755)
    project.branch("a").sluice("submit", "--no-wait")
    barrier.wait()
    project.sluice("pause")
    successor, withdrawal = project.spawn("run", "--until-empty"), project.spawn("withdraw", 1)

    with pytest.raises(subprocess.TimeoutExpired):
        withdrawal.wait(3)
    barrier.open()

    assert (withdrawal.wait(), successor.wait()) == (2, 0)
    assert states(project, [1]) == ["landed"]


def test_a_change_of_white_space_alone_is_another_diff(project):
    start, repo = project.tip(), repository.find(project.path)
    ends = [project.commit({"a.py": text}) for text in ("if a:\n  b\nc\n", "if a:\n  b\n  c\n")]
    ends += [project.commit({"a.py": None, "image": b"\0a"}), project.commit({"image": b"\0b"})]

    assert len({trees.diff_id(repo, start, end) for end in ends}) == 4
