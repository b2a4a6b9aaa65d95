"""The queue works the same whatever its starter's shell has set for git."""

import os
import shlex

from sluice.git import shell_overrides
from tests.executors.local.rig import command
from tests.frontends.agents.rig import play
from tests.git.rig import clone, hook, script
from tests.project import SLUICE


def test_a_driver_started_from_geminis_shell_has_the_users_git_settings(project, tmp_path):
    check = 'test -z "$GIT_CONFIG_SYSTEM$GIT_CONFIG_NOSYSTEM"'
    project.policy(command(check) + '[branches.main]\nremote = "origin"\n')
    origin = clone(project.path, tmp_path / "origin.git", "--bare")
    ssh = script(tmp_path / "ssh", 'for last; do :; done; exec sh -c "$last"')
    project.git("config", "core.sshCommand", str(ssh))
    project.git("remote", "add", "origin", f"host.invalid:{origin.path}")
    project.git("fetch", "-q", "origin")
    work = project.branch("work")
    hook(project, "reference-transaction", f"grep ' refs/heads/main' >> '{tmp_path}/hooked'; true")
    model = [{"run": f"{shlex.quote(SLUICE)} submit --timeout 20s"}, {"say": "Done."}]
    until_followed = (
        "for _ in $(seq 100); do git cat-file -e main:work.txt && break; sleep 0.1; done"
    )
    play("gemini", work, model, [{"ask": "Submit"}, {"shell": until_followed}])
    assert "work.txt" in origin.files()
    assert origin.tip() in (tmp_path / "hooked").read_text()


def test_the_users_own_settings_are_kept_among_those_of_nested_shells():
    first = [("credential.helper", ""), ("credential.helper", "mine")]
    last = [("protocol.file.allow", "always")]
    added = [("credential.helper", ""), ("core.hooksPath", ""), ("core.sshCommand", "")]
    no_system = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_SYSTEM": os.devnull}
    own = shell_overrides.as_variables(first + last)
    nested = shell_overrides.as_variables(first + added + added + last)
    assert shell_overrides.removed(nested | no_system) == own
    assert shell_overrides.removed(own | no_system) == own | no_system


def test_only_the_hosts_settings_leave_large_files_out(project, host_settings, tmp_path):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.commit({"a.bin": "large\n"})
    project.policy(command(f"head -c 5 a.bin >> '{tmp_path}/seen'", env=["GIT_LFS_SKIP_SMUDGE"]))
    for number, pinned in enumerate(["", '[env]\nGIT_LFS_SKIP_SMUDGE = "1"', ""]):
        host_settings(f"[runs]\nmax = 1\n{pinned}")
        work = project.branch(f"work{number}", {f"{number}.bin": "landed\n"})
        work.sluice("submit", env={"GIT_LFS_SKIP_SMUDGE": "1"})
        assert (project.path / f"{number}.bin").read_text() == "landed\n"
    assert (tmp_path / "seen").read_text() == "large" + "versi" + "large"
