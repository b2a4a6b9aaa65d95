"""The real moon, turbo and nx, called as the job calls them."""

import contextlib
import shutil

import psutil
import pytest

from sluice.model.text import plain
from sluice.runners.moon.inputs import compile_inputs
from sluice.runners.protocol import CannotPlan, NoVerdict
from tests.project import Barrier
from tests.runners.harness import EVERY_RUNNER, append, edit_json, meanwhile, tools

ALL = {"core:build", "core:test", "api:build", "api:test", "web:e2e"}
CHAIN = {"core:build", "api:build", "web:e2e"}


@tools(*EVERY_RUNNER)
def test_a_change_tests_its_dependents_and_needs_and_no_more(repo):
    astray = dict.fromkeys(("MOON_WORKSPACE_ROOT", "NX_WORKSPACE_ROOT_PATH"), "/nowhere")
    astray |= {"TURBO_ROOT_TURBO_JSON": "/nowhere", "CI": "true", "GITHUB_ACTIONS": "true"}
    files = {repo.source("api"): "v2", "NOTES.txt": "new"}
    done = repo.after(files, 'ignore = ["*.txt"]', env=astray, passed=frozenset({"api:test"})).run()
    assert done.planned == CHAIN | {"api:test"}
    assert (done.states, done.no_verdict) == (dict.fromkeys(CHAIN, "passed"), None)
    assert done.marks.keys() == done.planned
    assert done.marks["api:test"] == "replayed"
    assert done.output("api:build").endswith("build: working in api\nbuild: done\n")
    assert "in core" not in done.output("api:build")


@tools("moon1", "turbo", "nx")
def test_a_file_that_no_task_declares_counts_for_all_unless_it_is_ignored(repo):
    assert repo.after({"NOTES.txt": "new"}).planned - {"core:lint"} == ALL
    done = repo.after({"NOTES.txt": None}, 'ignore = ["*.txt"]').run()
    assert (done.planned, done.states, done.no_verdict) == (set(), {}, None)
    assert "nothing to test" in done.log


@tools("moon2")
@pytest.mark.parametrize("name", ["web/moon.yml", "pnpm-lock.yaml"])
def test_settings_count_for_all_whatever_is_ignored(repo, name):
    (repo.path / name).touch()
    assert repo.after(append(repo, name, "\n"), 'ignore = ["*"]').planned == ALL | {"core:lint"}


@pytest.mark.parametrize(("tool", "name"), [("moon2", '.hidden/é "x"'), ("moon1", "two\nlines")])
def test_a_file_with_an_odd_name_is_tested(repo, name):
    assert "web:e2e" in repo.after({repo.source("web", name): "new"}).planned


@tools("turbo")
def test_a_moved_file_counts_on_both_sides(repo):
    moved = {repo.source("api"): None, repo.source("web", "moved.txt"): "api v1\n"}
    assert repo.after(moved).planned == CHAIN | {"api:test"}


@tools(*EVERY_RUNNER)
def test_only_the_chosen_tasks_run_and_only_the_one_that_failed_is_blamed(repo, tmp_path):
    lookalikes = "printf '%s\\n' '▮▮▮▮ core:test (1s, 0badc0de)' '> nx run web:e2e' 'Tasks: 9 ok'"
    flag = f"'{tmp_path}/begun'"
    failing = f"{lookalikes}; until [ -e {flag} ]; do sleep 0.02; done; echo the reason; exit 3"
    bystander = f"trap 'exit 1' TERM INT; touch {flag}; sleep 1"
    repo.commit(
        {repo.source("core", "test.sh"): failing, repo.source("api", "build.sh"): bystander}
    )
    done = repo.call("jobs = 2", only=("core:test", "api:build", "gone:test")).run()
    assert done.planned == {"core:build", "core:test", "api:build"}
    assert (done.failed, done.no_verdict) == ({"core:test"}, None)
    assert done.states["core:build"] == "passed"
    assert "the reason" in done.tail("core:test")
    assert "build" not in done.tail("core:test")


@tools("nx")
def test_tasks_that_are_not_targets_times_projects(repo):
    add_lint = lambda project: project["targets"].update(lint={"command": "echo linted"})  # noqa: E731
    for name in ("core", "api"):
        repo.commit(edit_json(repo, f"packages/{name}/project.json", add_lint))
    done = repo.call('targets = ["core:test", "api:lint"]').run()
    assert done.states == dict.fromkeys(["core:build", "core:test", "api:lint"], "passed")
    assert plain(done.log).count("> nx run") == 3


@tools("moon2", "moon1", "turbo")
def test_the_cache_is_shared_between_checkouts_but_never_stale(repo, tmp_path):
    only = ("core:build",)
    assert repo.call(only=only).run().states == {"core:build": "passed"}
    shutil.rmtree(repo.path / repo.packages / "core/dist")
    repo.path = repo.path.rename(tmp_path / "other")
    repo.commit({repo.source("web"): "v2"})
    replayed = repo.call(only=only).run()
    assert replayed.states == replayed.marks == {"core:build": "replayed"}
    assert (repo.path / repo.packages / "core/dist/out.txt").exists()
    assert repo.call(only=only, fresh=True).run().states == {"core:build": "passed"}
    repo.commit({"step.sh": "echo undeclared; exit 1"})
    done = repo.call(only=only).run()
    assert done.failed == {"core:build"}
    assert "undeclared" in done.tail("core:build")
    assert "undeclared" in done.output("core:build")
    assert "sluice:" not in done.output("core:build")


@pytest.mark.parametrize(("tool", "options"), [("moon2", "{}"), ("moon1", "{cache: false}")])
def test_a_need_that_moon_leaves_out_of_the_hash_gives_no_stale_pass(repo, options):
    loose = f"  loose: {{command: echo, inputs: ['src/**/*'], options: {options}}}\n"
    web = "tasks:\n  e2e: {command: sh ../step.sh e2e, deps: ['core:loose'], inputs: ['src/*']}"
    repo.commit(append(repo, "core/moon.yml", loose) | {"web/moon.yml": web})
    assert repo.call('targets = ["e2e"]').run().states["web:e2e"] == "passed"
    done = repo.after({repo.source("core"): "BROKEN"}, 'targets = ["e2e"]').run()
    assert done.failed == {"web:e2e"}


@tools("turbo")
def test_a_package_that_turbo_leaves_out_of_the_hash_gives_no_stale_pass(repo):
    repo.commit(edit_json(repo, "turbo.json", lambda turbo: turbo["tasks"].update(e2e={})))
    extra = 'targets = ["e2e", "core#build"]'
    assert repo.call(extra).run().states["web:e2e"] == "passed"
    assert repo.after({repo.source("core"): "BROKEN"}, extra).run().failed == {"web:e2e"}


ODD_TASKS = """
dependsOn: [api]
tasks:
  dev: {command: sleep 600, options: {persistent: true, runInCI: true}}
  manual: {command: 'false', options: {runInCI: false}}
  hidden: {command: echo hidden, deps: ['^:build'], options: {internal: true}}
  group: {command: noop, deps: [hidden]}
  tolerated: {script: exit 5, options: {allowFailure: true}}
  flaky: {script: 'test -e tried || { touch tried; exit 1; }', options: {retryCount: 1}}
"""


@tools("moon2", "moon1")
def test_moons_odd_tasks(repo):
    repo.commit({"web/moon.yml": ODD_TASKS})
    done = repo.call().run()
    web = {name.removeprefix("web:") for name in done.planned if name.startswith("web:")}
    assert web == {"hidden", "group", "tolerated", "flaky"}
    assert (done.states, done.no_verdict) == (dict.fromkeys(done.planned, "passed"), None)
    assert [name for name, result in done.results.items() if result.flaked] == ["web:flaky"]
    hunt = repo.call(only=("web:hidden",), fresh=True).run()
    assert hunt.states.keys() == {"core:build", "api:build", "web:hidden", "web:group"}
    named = repo.call('targets = ["web:manual"]', env={"CI": "true"}).run()
    assert named.failed == {"web:manual"}


@tools("turbo")
def test_turbos_odd_tasks(repo):
    def add_tasks(turbo):
        turbo["tasks"] |= {"dev": {"persistent": True, "cache": False}, "//#lint": {}}
        turbo["tasks"]["test:unit"] = {}

    scripts = {"dev": "sleep 600", "test:unit": "echo unit", "check": "not a task of turbo's"}
    repo.commit(
        edit_json(repo, "turbo.json", add_tasks)
        | edit_json(repo, "package.json", lambda root: root.update(scripts={"lint": "echo root"}))
        | edit_json(repo, "packages/web/package.json", lambda web: web.update(scripts=scripts))
    )
    assert repo.after({"step.sh": "true"}).planned == ALL - {"web:e2e"} | {"//:lint"}
    done = repo.call('targets = ["web:*", "lint"]').run()
    assert done.states == {"web:test:unit": "passed", "//:lint": "passed"}
    assert done.tail("//:lint").endswith("root")


@tools("nx")
def test_a_continuous_task_is_left_to_nx_but_its_needs_are_planned(repo):
    def add_server(web):
        web["targets"]["serve"] = {
            "command": "sleep 600",
            "continuous": True,
            "dependsOn": ["core:build"],
        }
        web["targets"]["e2e"]["dependsOn"] = ["serve"]

    repo.commit(edit_json(repo, "packages/web/project.json", add_server))
    done = repo.call(only=("web:e2e",)).run()
    assert (done.states, done.no_verdict) == ({"core:build": "passed", "web:e2e": "passed"}, None)


@tools("turbo")
def test_a_repository_of_one_package(repo):
    def single(root):
        del root["workspaces"]
        root["scripts"] = {"build": "true", "test": "echo the reason; false"}

    repo.git("rm", "-rq", "packages", "package-lock.json")
    done = repo.after(edit_json(repo, "package.json", single)).run()
    assert done.states == {"build": "passed", "test": "failed"}
    assert "the reason" in done.output("test")


@tools("turbo")
def test_a_target_that_matches_nothing_is_refused(repo):
    with pytest.raises(CannotPlan, match="'tset', which matches no task"):
        repo.call('targets = ["test", "tset"]')


@tools("moon2", "turbo")
def test_a_task_that_answers_sigterm_with_exit_0_neither_passes_nor_is_cached(repo, tmp_path):
    barrier = Barrier(tmp_path)
    repo.commit({repo.source("core", "test.sh"): f"trap 'exit 0' TERM; {barrier.shell}; exit 3"})
    call = repo.call(only=("core:test",))

    def stop_the_tree():
        barrier.wait()
        tree = psutil.Process().children(recursive=True)
        for process in [*reversed(tree), psutil.Process()]:
            with contextlib.suppress(psutil.Error):
                process.terminate()

    with meanwhile(stop_the_tree):
        call.run()
    assert "core:test" not in call.states
    assert call.no_verdict
    barrier.open()
    assert repo.call(only=("core:test",)).run().failed == {"core:test"}


def stand_in(repo, script):
    """Wraps the real program, which `$real` names."""
    (repo.path / "node_modules").unlink()
    real = repo.modules / ".bin" / repo.runner
    repo.write(
        {(name := f"node_modules/.bin/{repo.runner}"): f"#!/bin/sh\nreal='{real}'\n{script}"}
    )
    (repo.path / name).chmod(0o755)


@tools("moon2", "turbo")
def test_an_older_report_is_no_evidence(repo):
    call = repo.call(only=("core:build",)).run()
    assert call.states == {"core:build": "passed"}
    stand_in(repo, "exit 0")
    assert call.run().states == {}
    assert call.no_verdict == f"{repo.runner} exited with 0 and left no report"


@pytest.mark.parametrize(
    ("tool", "version"), [("moon2", "3.0.0"), ("turbo", "1.13.4"), ("nx", "15.0.0")]
)
def test_a_runner_that_is_unsupported_killed_or_missing(repo, version):
    stand_in(repo, f"echo {version}")
    with pytest.raises(CannotPlan, match=f"{version} is not supported"):
        repo.call()
    stand_in_path = repo.path / "node_modules/.bin" / repo.runner
    stand_in_path.write_text("#!/bin/sh\nkill -KILL $$")
    with pytest.raises(NoVerdict):
        repo.call()
    stand_in_path.unlink()
    with pytest.raises(CannotPlan, match="not in the checkout's node_modules or on PATH"):
        repo.call(env={"PATH": "/nowhere"})


@pytest.mark.parametrize(
    ("globs", "covered", "not_covered"),
    [
        (["a/**/*", "!a/**/*.md"], "a/b/.c", "a/b/c.md"),
        (["a/*.{js,{m,c}ts}"], "a/b.mts", "a/b/c.js"),
        (["a/[!x]?.c"], "a/yz.c", "a/xz.c"),
        (["a/*", "b/<x:1,>", "c/{"], "a/x", "b/x"),
        (["a/*", "b/*", "!b/*.{md}"], "a/x.md", "b/x.md"),
    ],
)
def test_moons_globs(globs, covered, not_covered):
    pattern = compile_inputs([], globs)
    assert pattern.match(covered)
    assert not pattern.match(not_covered)
