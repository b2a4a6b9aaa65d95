"""Which tasks run, which passes are reused, and which failures count."""

import pytest

from tests.policies import NO_BAD_FILES, lines, outcomes, policy, states, submit_together
from tests.project import POLICY, Project, eventually


def noting(log, name, **settings):
    return {"run": f"echo {name} >> {log}", **settings}


def test_a_task_with_paths_runs_only_when_what_it_reads_changes(project, tmp_path):
    log = tmp_path / "ran"
    tasks = {
        "assets": noting(log, "assets", paths=["assets/"]),
        "api": noting(log, "api", paths=["api/**"]),
        "web": noting(log, "web", paths=["web/**"], needs=["assets"]),
    }
    project.policy(policy('ignore = ["*.md"]', **tasks)).commit({"api/old": "moved\n"})

    def ran(name, files):
        log.write_text("")
        project.branch(name, files).sluice("submit")
        return sorted(lines(log))

    assert ran("docs", {"docs/a.md": ""}) == []
    assert ran("api", {"api/x": ""}) == ["api"]
    assert ran("web", {"web/x": ""}) == ["assets", "web"]
    assert ran("assets", {"assets/x": ""}) == ["assets", "web"]
    assert ran("rename", {"api/old": None, "docs/old.md": "moved\n"}) == ["api"]
    assert ran("lockfile", {"uv.lock": ""}) == ["api", "assets", "web"]


def test_submit_reuses_the_passes_of_check(project, tmp_path):
    log = tmp_path / "ran"
    tasks = {"api": noting(log, "api", paths=["api/"]), "all": noting(log, "all")}
    before = project.policy(policy('ignore = ["*.txt"]', **tasks)).tip()
    one, two = project.branch("one", {"api/x": ""}), project.branch("two", {"api/y": ""})

    assert one.json("check")["state"] == "passed"
    assert project.tip() == before
    assert one.json("submit")["number"] == 1
    assert sorted(lines(log)) == ["all", "api"]

    two.sluice("check")
    project.commit({"notes.txt": ""})
    log.write_text("")
    two.sluice("submit")
    assert lines(log) == ["all"]


def test_a_failed_check_names_the_task_and_has_a_log(project):
    branch = project.policy(policy(unit=NO_BAD_FILES)).branch("bad")

    assert "next: sluice log --check --task unit" in branch.sluice("check", code=1).stdout
    assert branch.sluice("log", "--check", "--task", "unit").stdout == "bad.txt\n"
    assert project.json("overview")["branches"][0]["outcomes"] == []


def test_a_pass_does_not_outlive_an_amended_message(project):
    branch = project.policy(policy(unit="! git log --format=%s | grep WIP")).branch("a")
    branch.sluice("check")
    branch.git("commit", "--amend", "-m", "WIP")

    branch.sluice("submit", code=1)


def test_a_branch_cannot_weaken_its_own_checks(project):
    project.policy(policy(unit=NO_BAD_FILES))
    branch = project.branch("cheat", {"bad": "", POLICY: policy(unit="true")})

    assert branch.json("submit", code=1)["failure"]["task"] == "unit"


def test_a_new_policy_must_pass_too_and_binds_those_behind(project):
    project.policy(policy(unit="true"))
    project.branch("broken", {POLICY: policy(unit="true", new="echo oh no; false")})
    project.branch("strict", {POLICY: policy(unit=NO_BAD_FILES)})
    project.branch("bad")

    broken, strict, bad = outcomes(project, submit_together(project, "broken", "strict", "bad"))

    assert (broken["failure"]["task"], broken["failure"]["tail"]) == ("new", "oh no")
    assert (
        "new fails under the policy that this branch brings" in project.sluice("status", 1).stdout
    )
    assert (strict["state"], bad["state"]) == ("landed", "failed")


def test_only_an_operator_may_skip_the_old_policy(project):
    project.policy(policy(unit="false"))
    branch = project.branch("mend", {POLICY: policy(unit="true")})
    agent = Project(branch.path, {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "s"})

    assert branch.json("submit", code=2)["next"][-1] == "sluice submit mend --to main --new-policy"
    assert agent.json("submit", "--new-policy", code=2)["error"]["kind"] == "operator-only"
    assert branch.json("submit", "--new-policy")["state"] == "landed"
    assert "Sluice-New-Policy" in project.git("log", "-1", "--format=%(trailers)")


def test_the_first_policy_can_land_through_the_queue(project):
    branch = project.branch("adopt", {POLICY: policy(unit="true")})

    assert branch.json("submit", code=2)["error"]["next"] == ["sluice submit adopt --new-policy"]
    assert branch.json("submit", "--new-policy")["state"] == "landed"


def test_a_flaky_task_gets_one_more_try_and_is_counted(project, tmp_path):
    project.policy(policy(main='flaky = ["e2e"]', e2e=f"! mkdir {tmp_path}/once"))

    project.branch("a").sluice("submit")

    assert [t["flakes"] for t in project.json("stats")["tasks"] if t["name"] == "e2e"] == [1]
    assert "flaky         e2e 1/" in project.sluice("stats").stdout


def test_checks_that_collide_blame_nobody_and_then_take_turns(
    project, tmp_path, barrier, host_settings
):
    host_settings("[runs]\nmax = 3\n")
    port = tmp_path / "port"
    hold = "python -c 'import fcntl,os; fcntl.flock(os.dup(9), fcntl.LOCK_EX | fcntl.LOCK_NB)'"
    check = f"exec 9>{port}; {hold} || {{ echo >> {tmp_path}/clash; exit 1; }}; {barrier.shell}"
    project.policy(policy(main="batch = 1", e2e=f"{check}; sleep 0.3"))
    for name in "abc":
        project.branch(name)
    numbers = submit_together(project, *"abc")
    eventually(lambda: len(lines(tmp_path / "clash")) >= 2)
    barrier.open()

    assert states(project, numbers) == ["landed"] * 3
    assert "collide: e2e" in project.sluice("status", "main").stdout


def test_repositories_share_the_hosts_slots(project, tmp_path, host_settings):
    host_settings("[runs]\nmax = 1\n")
    other = Project.create(tmp_path / "other")
    for each in (project, other):
        check = f"echo in >> {tmp_path}/log; sleep 0.2; echo out >> {tmp_path}/log"
        each.policy(policy(main="batch = 1", unit=check))
        for name in "ab":
            each.branch(name)
    numbers = [submit_together(each, *"ab") for each in (project, other)]

    assert states(project, numbers[0]) + states(other, numbers[1]) == ["landed"] * 4
    assert lines(tmp_path / "log") == ["in", "out"] * (len(lines(tmp_path / "log")) // 2)


@pytest.mark.parametrize(("passes", "code"), [("!= 2", 0), ("= 1", 2)], ids=["flake", "outage"])
def test_bad_luck_under_a_new_policy_blames_nobody(project, tmp_path, passes, code):
    text = policy(e2e=f"echo >> {tmp_path}/n; [ $(wc -l < {tmp_path}/n) {passes} ]")

    project.policy(text).branch("a", {POLICY: f"{text}# a comment\n"}).sluice("submit", code=code)


def test_a_long_task_starts_first_once_its_length_is_known(project):
    project.policy(
        policy("jobs = 2", a="sleep 0.4", b="sleep 0.4", c="sleep 0.4", long="sleep 1.5")
    )

    def first_started(name):
        log = project.sluice("log", project.branch(name).json("submit")["number"]).stdout
        return next(line for line in log.splitlines() if "started" in line)

    assert (first_started("one"), first_started("two")) == (
        "sluice: started a",
        "sluice: started long",
    )
