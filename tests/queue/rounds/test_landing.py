"""A target moves only to a tree that passed, and the right branch is named when one does not."""

import pytest

from tests.policies import NO_BAD_FILES, lines, outcomes, policy, states, submit_together, why
from tests.project import eventually

pytestmark = pytest.mark.quick


def test_a_sound_branch_lands_as_the_commit_that_was_tested(project, tmp_path):
    project.policy(f'[tests]\ncommand = "git rev-parse HEAD >> {tmp_path}/tested"')
    branch = project.branch("feature")

    done = branch.json("submit")

    assert done["state"] == "landed"
    assert done["commit"] == branch.tip("HEAD")
    assert lines(tmp_path / "tested") == [done["landed_as"]] == [project.tip()]
    assert (project.path / "feature.txt").exists()
    assert project.git("status", "--porcelain") == ""
    assert "Sluice-Submission: 1" in project.git("log", "-1", "--format=%(trailers)")


def test_the_queue_drains_with_nobody_waiting(project):
    project.policy(policy(unit="true"))
    for name in "abc":
        project.branch(name).sluice("submit", "--no-wait")

    eventually(lambda: {"a.txt", "b.txt", "c.txt"} <= project.files())


def test_a_failure_says_all_that_an_agent_needs(project):
    project.policy(policy(lint="echo linted", unit=NO_BAD_FILES))
    for name in ("a", "bad", "c"):
        project.branch(name)
    numbers = submit_together(project, "a", "bad", "c")

    assert states(project, numbers) == ["landed", "failed", "landed"]
    failure = project.json("status", 2)["failure"]
    assert (failure["cause"], failure["task"], failure["tail"]) == ("submission", "unit", "bad.txt")
    assert failure["ahead"][0] == 1
    said = project.sluice("wait", 2, code=1).stdout
    for part in ("#2 bad · failed unit", "| bad.txt", "#1", "next: sluice log 2 --task unit"):
        assert part in said
    assert project.sluice("log", 2, "--task", "unit").stdout == "bad.txt\n"
    assert "bad.txt" not in project.files()


def test_a_failure_names_files_as_they_are_in_the_agents_worktree(project):
    project.policy(policy(unit='! ls "$(pwd -P)"/bad* 2>/dev/null'))

    assert project.branch("bad").json("submit", code=1)["failure"]["tail"] == "bad.txt"


def test_of_two_that_fail_only_together_the_later_is_blamed(project):
    project.policy(policy(unit="! { test -e a.txt && test -e b.txt; }"))
    for name in "ab":
        project.branch(name)

    first, second = outcomes(project, submit_together(project, "a", "b"))

    assert (first["state"], second["state"]) == ("landed", "failed")
    assert second["failure"]["ahead"] == [1]


def test_a_conflict_with_one_ahead_waits_for_its_fate(project, barrier):
    project.policy(policy(unit=f"{barrier.shell}; {NO_BAD_FILES}"))
    project.branch("bad", {"README": "one\n", "bad": ""})
    project.branch("two", {"README": "two\n"})
    project.branch("three", {"README": "three\n"})
    numbers = submit_together(project, "bad", "two", "three")
    assert "#1 in README" in why(project, 2, "conflicts with")
    barrier.open()

    assert states(project, numbers) == ["failed", "landed", "conflict"]
    assert project.json("wait", 3, code=2)["conflict"] == {"paths": ["README"], "with": [2]}


def test_a_conflict_with_the_target_runs_no_check(project, tmp_path):
    project.policy(policy(unit=f"touch {tmp_path}/ran"))
    branch = project.branch("late", {"README": "mine\n"})
    project.commit({"README": "theirs\n"})

    said = branch.sluice("submit", code=2).stdout

    assert "conflict with main in README" in said
    assert "next: git merge main" in said
    assert not (tmp_path / "ran").exists()


def test_a_target_that_fails_by_itself_blames_nobody_and_a_fix_lands(project):
    project.policy(policy(unit=NO_BAD_FILES)).commit({"bad": ""})

    done = project.branch("innocent").json("submit", code=2)

    assert done["failure"]["cause"] == "target"
    assert project.branch("fix", {"bad": None}).json("submit")["state"] == "landed"


def test_a_stopped_database_blames_nobody(project, tmp_path):
    project.policy(policy(unit=f"test ! -e {tmp_path}/down"))
    project.branch("before").sluice("submit")
    (tmp_path / "down").touch()
    for name in "abc":
        project.branch(name)

    ended = outcomes(project, submit_together(project, *"abc"))

    assert [outcome["failure"]["cause"] for outcome in ended] == ["target"] * 3
    (tmp_path / "down").unlink()
    assert project.json("submit", "a")["state"] == "landed"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (policy(unit="no-such-program"), "no-such-program"),
        (policy('setup = "echo no network; false"', unit="true"), "no network"),
        (policy('env = ["NOT_SET_ANYWHERE"]', unit="true"), "NOT_SET_ANYWHERE"),
    ],
)
def test_checks_that_cannot_start_are_nobodys_fault(project, text, said):
    before = project.policy(text).tip()

    failure = project.branch("a").json("submit", code=2)["failure"]

    assert failure["cause"] == "setup"
    assert said in failure["tail"]
    assert project.tip() == before


def test_a_branch_that_breaks_setup_is_blamed(project):
    project.policy(policy(f'setup = "{NO_BAD_FILES}"', unit="true"))

    failure = project.branch("bad").json("submit", code=1)["failure"]

    assert (failure["cause"], failure["task"]) == ("submission", "setup")
    assert "bad.txt" in project.sluice("log", 1, "--task", "setup").stdout


def test_a_timeout_fails_the_task_that_was_going(project):
    project.policy(policy(main='timeout = "3s"', lint="true", unit="test ! -e a.txt || sleep 100"))

    failure = project.branch("a").json("submit", code=1)["failure"]

    assert (failure["task"], failure["timed_out"]) == ("unit", True)
    assert failure["tail"].count("timed out after 3s") == 1


def test_three_lost_runs_are_an_error_for_the_one_that_causes_them(project):
    project.policy(policy(unit="test ! -e killer.txt || kill -9 $$"))
    for name in ("a", "killer", "c"):
        project.branch(name)
    numbers = submit_together(project, "a", "killer", "c")

    assert states(project, numbers) == ["landed", "error", "landed"]
    assert "lost" in project.sluice("wait", 2, code=3).stdout


def test_local_files_in_the_way_hold_the_landing_until_they_are_cleared(project):
    project.policy(policy(unit="true"))
    project.branch("a")
    project.write({"a.txt": "my notes\n"})
    project.sluice("submit", "a", "--no-wait")

    why(project, 1, "a.txt")
    assert project.json("status", 1)["state"] == "passed"
    assert (project.path / "a.txt").read_text() == "my notes\n"
    project.write({"a.txt": None})
    assert project.json("wait", 1)["state"] == "landed"


def test_each_target_has_its_own_queue_and_policy(project):
    project.policy(policy(unit="true"))
    release = project.branch("release", {"x": ""})
    release.policy(f'[tests]\ncommand = "{NO_BAD_FILES}"\n[branches.release]\n')
    project.branch("bad")

    assert project.json("submit", "bad", "--to", "release", code=1)["target"] == "release"
    assert project.json("submit", "bad")["state"] == "landed"
    assert [b["branch"] for b in project.json("overview")["branches"]] == ["main", "release"]


@pytest.mark.parametrize("method", ["squash", "rebase"])
def test_a_rewritten_branch_lands_as_tested_and_can_go_on(project, tmp_path, method):
    project.policy(
        policy(main=f'land = "{method}"', unit=f"git rev-parse HEAD >> {tmp_path}/tested")
    )
    branch = project.branch("a", {"a": "one\n"})
    branch.git("commit", "--amend", "--no-edit", "--author=Author <author@example.com>")
    branch.sluice("submit")
    assert project.git("log", "-1", "--format=%an") == "Author"
    branch.commit({"a": "two\n"})

    assert branch.json("submit")["landed_as"] == lines(tmp_path / "tested")[-1]
    assert project.git("rev-list", "--merges", "main") == ""
    assert project.git("show", "main:a") == "two"


def test_a_foreground_run_takes_over_and_stops_when_empty(project, barrier):
    project.policy(policy(unit=barrier.shell))
    project.branch("a").sluice("submit", "--no-wait")
    barrier.wait()
    run = project.spawn("run", "--until-empty")
    lock = project.path / ".git/sluice/driver.lock"
    eventually(lambda: lock.read_text().startswith("foreground"))

    assert project.json("run", code=2)["error"]["kind"] == "already-running"
    barrier.open()
    assert "#1 a · landed" in run.communicate()[0]
    assert run.returncode == 0
