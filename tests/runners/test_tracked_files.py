"""An outside runner reports all its tasks at its end, after any of them has changed a file."""

import pytest

from tests.executors.local.rig import Rig
from tests.runners.harness import Monorepo


@pytest.mark.parametrize("tool", ["moon2", "turbo", "nx"])
def test_the_task_that_changed_a_file_fails_and_is_never_replayed(tool, tmp_path):
    repo = Monorepo.of(tool, tmp_path / "repo")
    setup = f"ln -sfn '{repo.modules}' node_modules"
    text = f'[tests]\nrunner = "{repo.runner}"\nsetup = "{setup}"\njobs = 1\n'
    tip = repo.tip()
    repo.commit({repo.source("api", "build.sh"): "sleep 0.1; echo more >>../NOTES; sleep 0.1\n"})
    repo.commit({f"{repo.packages}NOTES": "notes\n"})

    with Rig(repo, tmp_path / "runs") as rig:
        for _ in range(2):
            run = rig.run(text, tip=tip, only=("web:e2e",))
            assert run.states == {"setup": "passed", "api:build": "failed"}, run.text
