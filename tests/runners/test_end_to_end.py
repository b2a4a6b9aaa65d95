"""The real moon, turbo and nx under the real command."""

import contextlib
import os
import re
import signal
from datetime import datetime

import psutil
import pytest

from tests.project import POLICY, Barrier, eventually, processes_under
from tests.runners.harness import EVERY_RUNNER, Monorepo

SETTINGS = {"moon": "web/moon.yml", "turbo": "turbo.json", "nx": "packages/web/project.json"}


@pytest.fixture
def repo(tool, tmp_path):
    repo = Monorepo.of(tool, tmp_path / "repo")
    setup = f"ln -sfn '{repo.modules}' node_modules"
    return repo.policy(f'[tests]\nrunner = "{repo.runner}"\nsetup = "{setup}"\njobs = 2\n')


@pytest.mark.parametrize("tool", EVERY_RUNNER)
def test_a_pass_lands_and_a_break_is_blamed_on_the_dependents_task(repo):
    landed = repo.branch("good", {repo.source("web"): "v2"}).json("submit")
    assert landed["landed_as"] == repo.tip()
    blamed = repo.branch("bad", {repo.source("core"): "BROKEN"}).json("submit", code=1)
    assert (blamed["failure"]["cause"], blamed["failure"]["task"]) == ("submission", "web:e2e")
    assert "e2e: core is broken" in blamed["failure"]["tail"]
    assert repo.tip() == landed["landed_as"]
    own = repo.sluice("log", blamed["number"], "--task", "web:e2e").stdout
    assert "e2e: core is broken" in own
    assert "build: " not in own


@pytest.mark.parametrize("tool", ["turbo"])
def test_a_timeout_fails_only_the_task_that_hung(repo):
    settings = (repo.path / POLICY).read_text()
    repo.policy(f'{settings}[branches.main]\ntimeout = "12s"\n')
    hang = {repo.source("core"): "v2", repo.source("web", "e2e.sh"): "sleep 100"}

    failure = repo.branch("hang", hang).json("submit", code=1)["failure"]

    assert (failure["task"], failure["timed_out"]) == ("web:e2e", True)


def the_runner(repo, home):
    """The program itself, under any npm wrapper."""
    found = []
    for process in processes_under(home):
        with contextlib.suppress(psutil.Error):  # the task's own `sleep`s come and go
            words = process.cmdline()
            is_runner = any(os.path.basename(word) == repo.runner for word in words[:2])
            if is_runner and {"run", "exec", "run-many"} & {*words[1:3]}:
                found.append(process)
    return max(found, key=lambda process: len(process.parents()))


@pytest.mark.parametrize("tool", EVERY_RUNNER)
def test_a_killed_runner_lands_nothing(repo, home, tmp_path):
    tries = tmp_path / "tries"
    polite = f"trap 'exit 0' TERM INT; echo >>'{tries}'; while :; do sleep 0.05; done"
    before = repo.tip()
    repo.branch("held", {repo.source("core", "build.sh"): polite}).sluice("submit", "--no-wait")

    def await_try(count):
        eventually(lambda: tries.exists() and len(tries.read_text()) == count)

    for count, number in enumerate([signal.SIGTERM, signal.SIGKILL], 1):
        await_try(count)
        the_runner(repo, home).send_signal(number)
    await_try(3)
    assert (repo.json("status", 1)["state"], repo.tip()) == ("testing", before)


@pytest.mark.parametrize("tool", ["moon2"])
def test_status_shows_two_running_tasks_with_their_starts(repo, tmp_path):
    barriers = {name: Barrier(tmp_path, name) for name in ("build", "lint")}
    files = {repo.source("core", f"{name}.sh"): b.shell for name, b in barriers.items()}
    repo.branch("slow", files).sluice("submit", "--no-wait")

    def starts():
        running = repo.json("overview")["branches"][0]["combinations"][0]["progress"]["tasks"]
        found = {task["name"]: task["started"] for task in running if task["started"]}
        return found if len(found) == 2 else None

    for barrier in barriers.values():
        barrier.wait()
    for name, started in eventually(starts).items():
        own = (tmp_path / f"{name.removeprefix('core:')}.reached").stat().st_mtime
        # Log times are a second apart. The rest is slack for a loaded machine.
        assert abs(datetime.fromisoformat(started).timestamp() - own) < 2
    line = r"0/6 tasks · running core:\w+ \d+s, core:\w+ \d+s · \d+s of 1h"
    assert re.search(line, repo.sluice("status", 1).stdout)


@pytest.mark.parametrize("tool", ["moon2", "turbo", "nx"])
def test_a_submission_that_breaks_the_settings_is_blamed(repo):
    name = SETTINGS[repo.runner]
    failure = repo.branch("bad", {name: "{["}).json("submit", code=1)["failure"]
    assert (failure["cause"], failure["task"]) == ("submission", "setup")
    assert os.path.basename(name) in failure["tail"]


WRAPPED = """
[tests]
runner = "turbo"
setup = "mkdir -p node_modules/.bin && cp wrapper node_modules/.bin/turbo"
targets = ["core:build"]
"""
TRUNCATING = '#!/bin/sh\nREAL "$@"; for f in .turbo/runs/*; do [ ! -e $f ] || echo { >$f; done'


@pytest.mark.parametrize("tool", ["turbo"])
@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({POLICY: '[tests]\nrunner = "turbo"'}, "turbo is not in the checkout's"),
        ({"wrapper": "#!/bin/sh\necho 1.13.4"}, "turbo 1.13.4 is not supported"),
        ({"turbo.json": "{["}, "turbo.json"),
        ({"wrapper": TRUNCATING}, "cut short or damaged"),
    ],
    ids=["missing", "unsupported", "broken-settings", "truncated-report"],
)
def test_a_target_whose_runner_cannot_work_blames_nobody_and_names_the_cause(repo, files, cause):
    if "wrapper" in files:
        real = f"'{repo.modules}/.bin/turbo'"
        repo.write({"wrapper": files["wrapper"].replace("REAL", real)})
        (repo.path / "wrapper").chmod(0o755)
        files = {POLICY: WRAPPED}
    before = repo.commit(files)
    done = repo.branch("innocent").sluice("submit", code=None)
    assert done.returncode in (2, 3), done.stdout
    assert cause in done.stdout
    assert repo.tip() == before
