"""Installs guard.sh as the reference-transaction hook, beside whatever hooks there are.

The script is the same everywhere, and reads the targets from a list in the state folder. So it can
sit in a hooks folder that several repositories share.
"""

import contextlib
import re
import shlex
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from sluice.git import config, worktrees
from sluice.git.process import git, version
from sluice.git.repository import Repository, read
from sluice.model.errors import SluiceError
from sluice.system import host
from sluice.system.files import write_atomically

HOOK = "reference-transaction"
_SIGNATURE = b"# Installed by `sluice protect`"
_KEPT = (f"{HOOK}.before-sluice", f"{HOOK}.before-sluice.sh")
_SECTION = "hook.sluice-protect"
_EXCLUDE_NOTE = "# sluice protect\n"


class Protection(NamedTuple):
    hooks: list[Path]
    covers_new_worktrees: bool


def install(repo: Repository, targets: Mapping[str, str | None]) -> Protection:
    """`targets` gives each branch's remote, or None if it lands here."""
    repo.make_state_dir()
    per_worktree = _is_per_worktree(repo)
    if per_worktree and version(repo.common_dir) >= config.HOOKS_IN_CONFIG:
        protection = Protection([_install_in_config(repo)], True)
    else:
        folders = _folders(repo)
        for folder, root in folders.items():
            _require_untracked(folder, root)
        for folder, root in folders.items():
            _exclude(repo, folder, root)
            _install_in(folder)
        protection = Protection([folder / HOOK for folder in folders], not per_worktree)
    lines = ["sluice/protected@1\n"]
    for name, remote in targets.items():
        upstream = f" refs/remotes/{remote}/{name}" if remote else ""
        lines.append(f"{worktrees.unalias(repo, f'refs/heads/{name}')}{upstream}\n")
    content = "".join(lines).encode(errors="surrogateescape")
    write_atomically(str(_target_list(repo)), content, 0o644)
    return protection


def remove(repo: Repository) -> None:
    _target_list(repo).unlink(missing_ok=True)
    if _in_config(repo):
        git(repo.common_dir, "config", "--local", "--remove-section", _SECTION)
    Path(repo.state_dir, HOOK).unlink(missing_ok=True)
    for folder, root in {Path(repo.common_dir, "hooks"): None, **_folders(repo)}.items():
        # Other repositories may rely on a folder outside this one. Without the list it is inert.
        if (root or folder.is_relative_to(repo.common_dir)) and _is_ours(folder / HOOK):
            (folder / HOOK).unlink()
            for name in _KEPT:
                with contextlib.suppress(FileNotFoundError):
                    (folder / name).rename(folder / HOOK)
    if (exclude := Path(repo.common_dir, "info/exclude")).exists():
        before = exclude.read_bytes()
        if (after := re.sub(f"{_EXCLUDE_NOTE}.*\n".encode(), b"", before)) != before:
            exclude.write_bytes(after)


def protected(repo: Repository) -> list[str]:
    """The branches that `install` was last given; none after `remove`."""
    lines = read(repo.state_dir, "protected").split("\n")[1:]
    return [line.split(" ")[0].removeprefix("refs/heads/") for line in lines]


def is_protected(repo: Repository) -> bool:
    """Whether git runs the hook in every worktree. A hook manager may have displaced it."""
    if not protected(repo):
        return False
    if _in_config(repo) and version(repo.common_dir) >= config.HOOKS_IN_CONFIG:
        hook = Path(repo.state_dir, HOOK)
        return _is_ours(hook) and _in_config(repo) == _command(hook)
    hooks = [folder / HOOK for folder in _folders(repo)]
    return all(_is_ours(hook) and hook.stat().st_mode & 0o100 for hook in hooks)


def _target_list(repo: Repository) -> Path:
    return Path(repo.state_dir, "protected")


def _is_per_worktree(repo: Repository) -> bool:
    return not config.read(repo).get("core.hookspath", "/").startswith(("/", "~"))


def _folders(repo: Repository) -> dict[Path, Path | None]:
    """Each folder that git takes hooks from, and the worktree that it is in, if any."""
    pool = Path(host.cache_dir()).resolve()
    roots = [Path(root).resolve() for root in worktrees.roots(repo)]
    roots = [root for root in roots if not root.is_relative_to(pool)]
    settings = config.read(repo)
    differ = _is_per_worktree(repo) or config.is_on(settings, "extensions.worktreeconfig")
    folders: dict[Path, Path | None] = {}
    for place in (roots if differ else roots[:1]) or [Path(repo.common_dir)]:
        folder = (place / git(str(place), "rev-parse", "--git-path", "hooks")).resolve()
        around = [root for root in roots if folder.is_relative_to(root)]
        in_git_dir = folder.is_relative_to(repo.common_dir)
        folders[folder] = None if in_git_dir else max(around, default=None)
    return folders


def _require_untracked(folder: Path, root: Path | None) -> None:
    if folder.exists() and not folder.is_dir():
        message = f"core.hooksPath is {folder}, so git runs no hooks here"
        raise SluiceError("hooks", message, ["git config --show-origin core.hooksPath"])
    tracked = ("--literal-pathspecs", "ls-files", "--", str(folder / HOOK))
    if root and git(str(root), *tracked, ok=(0, 128)):
        raise SluiceError(
            "hooks",
            f"{folder / HOOK} is a tracked file, which sluice will not change; "
            "with git 2.54 or newer and a relative core.hooksPath, both hooks can run",
        )


def _exclude(repo: Repository, folder: Path, root: Path | None) -> None:
    if root is None:
        return
    pattern = re.sub(r"[\\*?[]", r"\\\g<0>", str((folder / HOOK).relative_to(root)))
    entry = f"{_EXCLUDE_NOTE}/{pattern}*\n".encode(errors="surrogateescape")
    exclude = Path(repo.common_dir, "info/exclude")
    exclude.parent.mkdir(exist_ok=True)
    before = exclude.read_bytes() if exclude.exists() else b""
    if entry not in before:
        exclude.write_bytes(before + (b"\n" if before[-1:] not in b"\n" else b"") + entry)


def _install_in(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    hook = folder / HOOK
    if (hook.is_symlink() or hook.exists()) and not _is_ours(hook):
        # A hook manager may have overwritten ours since the last install.
        for name in _KEPT:
            with contextlib.suppress(FileNotFoundError):
                (folder / name).rename(folder / f"{HOOK}.replaced-{time.time_ns()}")
        hook.rename(folder / _KEPT[_reads_own_name(hook)])
    _write_script(hook)


def _reads_own_name(hook: Path) -> bool:
    """Whether it is a shell script that looks at `$0`, as one serving many hooks does."""
    text = hook.read_bytes() if hook.exists() else b""
    is_shell = re.match(rb"#!.*\b(ba|da|k)?sh( -\w+)?\n", text)
    return bool(is_shell and re.search(rb"\$\{?0", text) and b"BASH_SOURCE" not in text)


def _install_in_config(repo: Repository) -> Path:
    hook = Path(repo.state_dir, HOOK)
    _write_script(hook)
    git(repo.common_dir, "config", "--local", f"{_SECTION}.command", _command(hook))
    git(repo.common_dir, "config", "--local", f"{_SECTION}.event", HOOK)
    return hook


def _command(hook: Path) -> str:
    # If the script went missing, a command that failed would refuse every ref update.
    return f"test ! -x {shlex.quote(str(hook))} || exec {shlex.quote(str(hook))}"


def _in_config(repo: Repository) -> str | None:
    return config.read(repo).get(f"{_SECTION}.command")


def _is_ours(hook: Path) -> bool:
    return hook.is_file() and _SIGNATURE in hook.read_bytes()[:200]


def _write_script(hook: Path) -> None:
    write_atomically(str(hook), Path(__file__).with_name("guard.sh").read_bytes(), 0o755)
