"""Runs the user's pre-push hook, as a `git push` of the branch would.

`git push --dry-run` would run it too, but needs the network, which a client's sandbox lacks.
"""

import os
import re
import shlex
import sys

from sluice.git import config, process, refs
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.text import one_line
from sluice.system.files import read_or_empty

_RUNNING = "SLUICE_PRE_PUSH"
"""The commit that the hook is checking. A hook that runs `sluice check` must not start itself."""


def run(repo: Repository, remote: str, branch: str, commit: str) -> None:
    """Raises SluiceError if the hook refuses."""
    if os.environ.get(_RUNNING) == commit or not _may_have_hook(repo):
        return
    import subprocess
    import tempfile

    folder = repo.worktree or repo.git_dir
    ref = f"refs/heads/{branch}"
    known = refs.resolve(repo, f"refs/remotes/{remote}/{branch}") or "0" * len(commit)
    with tempfile.NamedTemporaryFile(dir=repo.make_state_dir(), prefix="pre-push-") as updates:
        if not (command := _command(folder, updates.name)):
            return
        if known != commit:  # git lists no ref that the remote has already
            os.pwrite(updates.fileno(), os.fsencode(f"{ref} {commit} {ref} {known}\n"), 0)
        url = process.git(folder, "remote", "get-url", "--push", "--", remote)
        # Git LFS would upload before a later line of the hook could refuse. sluice uploads later.
        env = process.environment({"GIT_LFS_SKIP_PUSH": "1", _RUNNING: commit})
        argv = ["git", "-C", folder, *command, remote, url]
        code = subprocess.call(argv, stdin=updates, stdout=sys.stderr, env=env)
    if code:
        message = (
            f"the pre-push hook refused {one_line(branch)} (exit {code}), so nothing was queued or "
            f"sent to {one_line(remote)}. Mend what it printed on standard error, and submit again"
        )
        raise SluiceError("pre-push", message)


def _command(folder: str, updates: str) -> list[str] | None:
    if process.version(folder) >= config.HOOKS_IN_CONFIG:
        return ["hook", "run", "--ignore-missing", f"--to-stdin={updates}", "pre-push", "--"]
    hook = os.path.join(folder, process.git(folder, "rev-parse", "--git-path", "hooks/pre-push"))
    if not os.access(hook, os.X_OK):
        return None
    # `git hook run` gives no input before 2.40. An alias gets the same environment as a hook.
    return ["-c", f"alias.sluice-pre-push=!{shlex.quote(hook)}", "sluice-pre-push"]


def _may_have_hook(repo: Repository) -> bool:
    """False only where that is certain without starting git."""
    if os.path.exists(os.path.join(repo.common_dir, "hooks/pre-push")):
        return True
    if (system := _system_config()) is None or "GIT_CONFIG_COUNT" in os.environ:
        return True
    home = os.path.expanduser("~")
    for path in (
        system,
        os.environ.get("GIT_CONFIG_GLOBAL", ""),
        f"{home}/.gitconfig",
        f"{os.environ.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git/config",
        f"{repo.common_dir}/config",
        f"{repo.git_dir}/config.worktree",
    ):
        if re.search(rb"(?i)hookspath|\[hook|\[include", read_or_empty(path)):
            return True
    return False


def _system_config() -> str | None:
    """None if unknown: the path is compiled into git, and certain only for Linux's /usr/bin/git."""
    if os.environ.get("GIT_CONFIG_NOSYSTEM") == "1":
        return os.devnull
    is_usual = (sys.platform, process.program()) == ("linux", "/usr/bin/git")
    return os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig" if is_usual else None)
