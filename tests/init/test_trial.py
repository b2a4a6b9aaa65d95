"""`init` tries its policy on the target before it writes it."""

import json
import os
import signal

import pytest

from sluice.init.empty_runs import ran_no_test
from tests.project import POLICY, Project, eventually, processes_under


def package(**scripts):
    return {"package.json": json.dumps({"name": "app", "scripts": scripts})}


def actions(answer):
    return {failure["task"]: failure["action"] for failure in answer["trial"]["failures"]}


def test_a_pass_leaves_the_queue_alone_and_leads_to_a_landing(project, home):
    project.commit({"Makefile": "X := test\r\nall check: value\n\tgrep -q good value\n"})
    tip = project.commit({"value": "good", ".gitignore": ".config\n"})
    project.write({"value": "not committed"})
    answer = project.json("init")
    expected = {"state": "passed", "commit": tip, "passed": ["test"], "failures": []}
    assert answer["trial"].items() >= expected.items()
    assert not list((project.path / ".git/sluice").glob("*.db"))
    eventually(lambda: not processes_under(home), timeout=2)
    assert project._run(["sh", "-c", *answer["next"]]).returncode == 0
    project.git("checkout", "value")
    project.branch("good").sluice("submit")


def test_the_report_of_a_failure(project):
    project.commit({"Makefile": "test:\n\t@echo no database; false\n"})
    project.git("remote", "add", "origin", "../elsewhere")
    said = project.sluice("init").stdout
    text = (project.path / POLICY).read_text()
    assert '\n# remote = "origin"' in text
    lines = said.removeprefix(text).strip().splitlines()
    assert [line for line in lines if "make: " not in line] == [
        "Wrote .config/sluice.toml for make.",
        "test fails on main:",
        "  | no database",
        "No branch can land until it passes these checks. Mend the policy or main.",
        "The trial's whole output is in .git/sluice/trial.log.",
        "Landings stay in this clone. To land on origin, switch on `remote` in the policy.",
        "Commit it to main: sluice reads the policy from there.",
        f"next: git add {POLICY} && git commit -m 'Add the sluice policy' {POLICY}",
    ]
    assert "no database" in (project.path / ".git/sluice/trial.log").read_text()


def test_a_run_of_no_test_is_not_a_pass(project):
    project.commit({"Makefile": "test:\n\t@echo Ran 0 tests in 0.000s; seq 50\n"})
    answer = project.json("init")
    assert (answer["trial"]["state"], answer["trial"]["passed"]) == ("no-tests", [])
    assert actions(answer) == {"test": "no-tests"}
    (project.path / POLICY).unlink()
    said = project.sluice("init").stdout
    assert "\ntest ran no test on main:" in said
    assert "A broken branch would land." in said


@pytest.mark.parametrize(
    ("none", "some"),
    [
        ("Ran 0 tests in 0.000s", "Ran 10 tests in 0.1s"),
        ("No tests found, exiting with code 0", "Tests:       2 passed, 2 total"),
        ("  \x1b[32m0 passing\x1b[0m (1ms)", "  10 passing (4ms)"),
        ("# tests 0", "# tests 3"),
        ("running 0 tests", "running 1 test"),
        ("?   \ta/b\t[no test files]", "ok  \ta/c\t(cached)"),
        ("ok  \ta/b\t0.1s [no tests to run]", "ok  \ta/c\t0.1s"),
        ("[INFO] No tests to run.", "[INFO] Tests run: 4, Failures: 0"),
        ("> Task :test NO-SOURCE", "> Task :lib:test"),
    ],
)
def test_a_run_is_empty_only_if_every_part_is(none, some):
    assert ran_no_test([none])
    assert not ran_no_test([none, some, none])


def test_checks_that_the_target_fails_are_left_out_or_narrowed(adopted):
    scripts = package(build="false", lint="false", typecheck="true", test="browser")
    scripts["package.json"] = scripts["package.json"].replace("}}", ', "test:unit": "true"}}')
    answer = adopted.init(scripts)
    assert actions(answer) == {"build": "left-out", "lint": "left-out", "test": "narrowed"}
    assert answer["left_out"] == ["build", "lint"]
    assert "# Left out: it fails on main.\n# [tasks.lint]\n" in answer["policy"]
    assert set(adopted.run({"notes": ""}).states.items()) == {
        (task, "passed") for task in ("setup", "typecheck", "test")
    }


def test_a_test_script_is_narrowed_to_its_runner(adopted):
    files = package(test="no-such-linter && node --test") | {"a.test.js": ""}
    assert actions(adopted.init(files)) == {"test": "narrowed"}
    assert adopted.run({"a.test.js": "throw 1"}).states["test"] == "failed"


@pytest.mark.parametrize(
    ("scripts", "task"),
    [
        ({"test": "false", "test:unit": "false", "lint": "true"}, "test"),
        ({"lint": "false"}, "lint"),
    ],
)
def test_the_tests_and_the_last_task_stay(project, scripts, task):
    project.commit(package(**scripts))
    answer = project.json("init")
    assert (answer["trial"]["state"], actions(answer)) == ("failed", {task: "kept"})
    assert f'npm run {task}"\n' in answer["policy"]
    assert answer["left_out"] == []


def test_a_build_that_would_fail_every_branch_by_its_edits_is_left_out(adopted):
    answer = adopted.init(package(build="echo $$ >stamp", test="true") | {"stamp": ""})
    assert actions(answer) == {"build": "left-out"}
    assert "stamp" in answer["trial"]["failures"][0]["tail"]


def test_a_package_without_tests_does_not_hold_up_the_rest(adopted):
    answer = adopted.init(package(build="true", prepare="false") | {"Makefile": "test:\n"})
    assert (actions(answer), answer["left_out"]) == ({"setup": "left-out"}, ["build"])
    assert "npm rebuild" not in answer["policy"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_process_and_no_policy(project, barrier, home, number):
    project.commit({"Makefile": f"test:\n\t{barrier.shell}\n"})
    with project.spawn("init", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as init:
        assert any("0/1 tasks · running test" in line for line in init.stderr)
        init.send_signal(number)
        assert "next: sluice init --no-trial" in init.stderr.read()
    assert (init.returncode, (project.path / POLICY).exists()) == (130, False)
    eventually(lambda: not processes_under(home), timeout=2)


def test_a_host_that_runs_nothing(project, host_settings):
    host_settings("[runs]\nmax = 0\n")
    project.commit({"Makefile": "test:\n"})
    assert "not tried: [runs] max is 0" in project.sluice("init").stdout


def test_a_new_repository_on_another_branch_from_a_subfolder(tmp_path):
    (tmp_path / "new/sub").mkdir(parents=True)
    project = Project(tmp_path / "new")
    project.git("init", "-qb", "trunk/é")
    project.write({"Makefile": "test:\n"})
    said = Project(project.path / "sub").sluice("init").stdout
    assert "not tried: trunk/é has no commit yet" in said
    assert "\nnext: git add ../.config/sluice.toml" in said
    assert '[branches."trunk/é"]' in said
    assert "remote" not in said


@pytest.mark.parametrize(
    ("said", "action"), [("too old", "other-installer"), ("bad signature", "kept")]
)
def test_no_other_installer_is_tried_after_an_integrity_error(project, tmp_path, said, action):
    (programs := tmp_path / "bin").mkdir()
    for name, script in {"pnpm": f"echo {said}; exit 1", "npx": "true"}.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    project.env = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    project.commit(package(test="true") | {"pnpm-lock.yaml": ""})
    assert actions(project.json("init"))["setup"] == action
