import subprocess

import pytest

from tests.executors.local.rig import command
from tests.git.rig import clone


@pytest.mark.parametrize(("fetch", "options"), [("", ""), ("", "--to trunk"), ("--prune", "")])
def test_a_renamed_default_branch_is_followed_after_the_next_step(
    project, tmp_path, fetch, options
):
    work = project.policy(command("true")).branch("work")
    origin = clone(project.path, tmp_path / "origin.git", "--bare")
    project.git("remote", "add", "-f", "origin", str(origin.path))
    project.git("remote", "set-head", "origin", "main")
    for repository in (origin, project):
        repository.git("branch", "-m", "main", "trunk")
    project.git("-c", "remote.origin.followRemoteHEAD=never", "fetch", *fetch.split())
    [step] = work.json("submit", *options.split(), code=2)["error"]["next"]
    subprocess.run(step, shell=True, cwd=work.path, check=True)
    work.sluice("submit", *options.split())
    assert "work.txt" in project.files("trunk")
