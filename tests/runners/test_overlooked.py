"""What the real moon, turbo and nx would overlook by themselves is still tested."""

import json

import pytest

from tests.project import Project
from tests.runners.harness import edit_json, tools

E2E = 'targets = ["e2e", "core:test"]\n'
BUILD = 'targets = ["core:build"]'


def give_e2e_an_input(repo, glob, check):
    """`web:e2e` runs `check` at the root. It reads `glob`, and uses no other project."""
    repo.write({repo.source("web", "e2e.sh"): f"cd ../{'../' * bool(repo.packages)}; {check}"})
    if repo.runner == "moon":
        e2e = {"command": "sh ../step.sh e2e", "inputs": ["src/*", f"/{glob}"]}
        return repo.commit({"web/moon.yml": json.dumps({"tasks": {"e2e": e2e}})})
    if repo.runner == "turbo":
        e2e = {"inputs": ["$TURBO_DEFAULT$", f"$TURBO_ROOT$/{glob}"]}
        repo.write(edit_json(repo, "turbo.json", lambda turbo: turbo["tasks"].update(e2e=e2e)))
        name, uses = "packages/web/package.json", "dependencies"
    else:
        e2e = {"inputs": ["default", f"{{workspaceRoot}}/{glob}"]}
        repo.write(edit_json(repo, "nx.json", lambda nx: nx["targetDefaults"].update(e2e=e2e)))
        name, uses = "packages/web/project.json", "implicitDependencies"
    return repo.commit(edit_json(repo, name, lambda web: web.pop(uses)))


def add_submodule(repo, path):
    """Returns a function that moves it to a commit in which the file `v` says `bad`."""
    library = Project.create(repo.path.with_name("library"))
    library.commit({"v": "good"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library.path), path)
    repo.commit({})
    return lambda: Project(repo.path / path).commit({"v": "bad"})


@tools("moon2", "moon1")
def test_a_project_that_only_depends_on_another_is_tested_and_not_replayed(repo):
    web = "dependsOn: [api]\ntasks: {e2e: {command: sh ../step.sh e2e, inputs: ['src/*']}}"
    repo.commit({"web/moon.yml": web, "api/moon.yml": "dependsOn: [core]"})
    assert repo.call(E2E).run().states["web:e2e"] == "passed"
    assert repo.after({repo.source("core"): "BROKEN"}, E2E).run().failed == {"web:e2e"}
    assert repo.after({repo.source("web"): "v2"}, E2E).planned == {"web:e2e"}


@tools("moon2")
def test_a_file_that_every_dependent_hashes_keeps_the_cache(repo):
    before = repo.call().plan.cache_key
    assert before
    assert repo.after({repo.source("core"): "v2"}).plan.cache_key == before


CI_TASKS = """
tasks:
  e2e: {command: echo, inputs: ['src/*']}
  in-ci: {command: echo, inputs: ['/data/*.{csv,tsv}'], options: {runInCI: only}}
  local: {command: echo, inputs: ['/data/*'], options: {runInCI: skip}}
  hidden: {command: echo, inputs: ['/data/*'], options: {runInCI: only, internal: true}}
  user: {command: echo, inputs: [], deps: [hidden]}
"""


@pytest.mark.parametrize(("tool", "ci"), [("moon2", ""), ("moon2", "true"), ("moon1", "true")])
def test_a_task_is_tested_wherever_moon_would_run_it(repo, ci):
    repo.commit({"web/moon.yml": CI_TASKS})
    done = repo.after({"data/a.csv": ""}, 'targets = ["web:*"]', env={"CI": ci}).run()
    assert done.states.keys() == {"web:in-ci", "web:local", "web:hidden", "web:user"}


@tools("turbo", "nx")
def test_an_input_that_is_moved_away_tests_its_reader_in_another_project(repo):
    data = repo.source("core", "data.csv")
    repo.write({data: "1,2\n"})
    give_e2e_an_input(repo, repo.source("core", "*.csv"), f"test -e {data} || exit 1")
    done = repo.after({data: None, repo.source("core", "data.old"): "1,2\n"}, E2E)
    assert "web:e2e" in done.planned


@tools("turbo")
def test_a_deleted_file_tests_no_task_that_cannot_have_read_it(repo):
    assert "core:test" not in repo.after({repo.source("web"): None}, E2E).planned


@tools("moon2", "turbo", "nx")
def test_an_ignored_submodule_tests_only_the_tasks_that_declare_its_files(repo):
    bump = add_submodule(repo, "vendor/lib")
    base = give_e2e_an_input(repo, "vendor/lib/*", "grep -q good vendor/lib/v || exit 1")
    bump()
    repo.commit({})
    planned = repo.call(f'{E2E}ignore = ["vendor/lib/"]', base=base).planned
    # In nx, `namedInputs` could hand the glob to any task.
    assert planned == {"web:e2e"} | ({"core:build", "core:test"} if repo.runner == "nx" else set())


@tools("moon2", "moon1")
def test_no_pass_is_replayed_after_a_submodule_moves(repo):
    bump = add_submodule(repo, repo.source("core", "lib"))
    repo.commit({repo.source("core", "build.sh"): "grep -q good src/lib/v || exit 1"})
    assert repo.call(BUILD).run().states == {"core:build": "passed"}
    bump()
    assert repo.after({}, BUILD).run().failed == {"core:build"}


@tools("moon1", "turbo")
def test_no_pass_is_replayed_after_a_change_of_mode(repo):
    repo.write({(tool := repo.source("core", "tool")): "exit 0"})
    (repo.path / tool).chmod(0o755)
    repo.commit({repo.source("core", "build.sh"): "src/tool || exit 1"})
    assert repo.call(BUILD).run().states == {"core:build": "passed"}
    (repo.path / tool).chmod(0o644)
    assert repo.after({}, BUILD).run().failed == {"core:build"}


@tools("turbo")
def test_a_copied_file_or_a_pinned_value_starts_a_new_cache(repo, host_settings):
    def key(env_file, pinned):
        repo.write({".env": env_file})
        return repo.call(copied=(".env",), env={"PINNED": pinned}).plan.cache_key

    host_settings('[env]\nPINNED = "1"')
    assert len({key("a", "1"), key("b", "1"), key("a", "2"), key("a", "1")}) == 3


@tools("turbo")
def test_a_file_that_is_read_through_a_link_counts_for_every_task(repo):
    (repo.path / repo.source("core", "borrowed")).symlink_to("../../web/src")
    repo.commit({})
    assert "core:test" in repo.after({repo.source("web"): "v2"}, E2E).planned


@tools("moon2", "turbo", "nx")
def test_tasks_get_the_whole_environment_of_a_check(repo):
    env = {"SLUICE_RUN": "r", "SLUICE_BASE": "b", "GIT_CEILING_DIRECTORIES": "/c", "OWN": "o"}
    repo.commit({repo.source("core", "build.sh"): "echo got $" + " $".join(env)})
    done = repo.call('env = ["OWN"]', env=env, only=("core:build",)).run()
    assert "got r b /c o" in done.output("core:build")


@tools("nx")
def test_a_workspace_that_is_out_of_sync_is_still_tested(repo):
    generators = {"generators": {"sync": {"factory": "./sync", "schema": "./schema.json"}}}
    plugin = {
        "plugin/package.json": json.dumps({"name": "plugin", "generators": "./generators.json"}),
        "plugin/generators.json": json.dumps(generators),
        "plugin/schema.json": "{}",
        "plugin/sync.js": "exports.default = tree => { tree.write('generated', 'new') }",
    }

    def add_generator(core):
        core["targets"]["build"]["syncGenerators"] = ["./plugin/generators.json:sync"]

    repo.commit(plugin | edit_json(repo, "packages/core/project.json", add_generator))
    done = repo.call(only=("core:build",), env={"CI": "false"}).run()
    assert (done.states, done.no_verdict) == ({"core:build": "passed"}, None)
