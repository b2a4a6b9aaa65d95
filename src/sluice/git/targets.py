"""Finds a repository's targets, their tips, and the policy that each tip holds."""

import functools
import os
import shlex
from typing import NamedTuple

from sluice.config import policy
from sluice.config.policy import Policy, TargetPolicy
from sluice.config.toml_table import nearest
from sluice.git import objects, refs, trees
from sluice.git.process import git
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError


class Tip(NamedTuple):
    """A target's current commit and policy."""

    target: str
    commit: str
    remote: str | None
    policy_id: str
    """The policy's object name; empty if there is none."""
    policy: Policy | SluiceError

    @property
    def settings(self) -> TargetPolicy:
        known = self.policy.branches if isinstance(self.policy, Policy) else {}
        return known.get(self.target) or TargetPolicy()

    def require_policy(self) -> Policy:
        if isinstance(self.policy, SluiceError):
            raise self.policy
        return self.policy


def names(repo: Repository) -> list[str]:
    """The default target first."""
    default = refs.default_branch(repo)
    # The current branch may only tell where to look: the policy is then read from that target.
    for branch in filter(None, (default, refs.current_branch(repo))):
        try:
            found = read(repo, branch).policy
        except SluiceError:
            continue
        if isinstance(found, Policy):
            if listed := sorted(found.branches, key=lambda name: name != default):
                return listed
            break
    return [default] if default else []


def choose(repo: Repository, name: str | None) -> Tip:
    """The target that the user named, or the default one."""
    if name is not None:
        tip = read(repo, name)
        if isinstance(tip.policy, Policy) and name in tip.policy.branches:
            return tip
    if not (known := names(repo)):
        if gone := refs.origin_head(repo):
            raise _stale_default(gone, "origin no longer has it")
        raise SluiceError(
            "no-target",
            "there is no main or master branch with a commit, and no policy names another target",
            ["sluice init"],
        )
    if name is not None and name not in known:
        _read_listed(repo, known[0])  # if that one is gone, it may be `name` by now
        raise SluiceError(
            "not-a-target",
            f'{name} is not a target; add [branches."{name}"] to its {policy.PATH} to make it one',
            [f"sluice submit --to {shlex.quote(known[0])}"],
        )
    return _read_listed(repo, name or known[0])


def _read_listed(repo: Repository, name: str) -> Tip:
    try:
        return read(repo, name)
    except SluiceError as error:
        if error.kind != "unknown-branch":
            raise
        if name == refs.default_branch(repo):
            raise _stale_default(name, "there is no local branch of that name") from None
        message = f"{policy.PATH} lists the target {name}, but {error.message}"
        raise SluiceError(error.kind, message, [f"$EDITOR {policy.PATH}"]) from None


def _stale_default(name: str, problem: str) -> SluiceError:
    """Git goes on naming the old default branch after a rename, until it is told to ask again."""
    message = (
        f"this clone has {name} on record as origin's default branch, but {problem}; "
        "if it was renamed, rename it both here and on origin, and update the record; "
        f"otherwise bring {name} back"
    )
    step = "git fetch origin && git remote set-head origin --auto"
    return SluiceError("unknown-branch", message, [step])


def read(repo: Repository, name: str) -> Tip:
    """As last fetched, if the target lives on a remote."""
    commits = (refs.resolve(repo, f"refs/{at}/{name}") for at in ("heads", "remotes/origin"))
    here, there = (_tip(repo, name, commit) if commit else None for commit in commits)
    # A local branch that lags behind the change to `remote` must not start landing by itself.
    remote = (here and here.settings.remote) or (there and there.settings.remote)
    if not remote:
        if here is None:
            raise unknown_branch(repo, name)
        return here
    commit = refs.resolve(repo, f"refs/remotes/{remote}/{name}")
    if commit is None:
        quoted = f"{shlex.quote(remote)} {shlex.quote(name)}"
        message = f"{name} lands on the remote {remote}, but this clone has no {remote}/{name}"
        raise SluiceError("no-remote", message, [f"git fetch {quoted}", f"git push {quoted}"])
    tip = _tip(repo, name, commit, f"{remote}/{name}")
    if here and not tip.settings.remote and not trees.contains(repo, commit, here.commit):
        # Landing there now would leave behind all that has landed here.
        message = f"the policy that makes {name} land on {remote} has not been pushed there"
        raise SluiceError("unpushed", message, [shlex.join(["git", "push", remote, name])])
    return tip._replace(remote=remote)


def policy_at(repo: Repository, commit: str, where: str) -> tuple[str, Policy | SluiceError]:
    """The object name of a commit's policy, and the policy or what is wrong with it."""
    if (blob := _blob(repo, commit)) is None:
        steps = ["sluice init", f"git add {policy.PATH} && git commit -m 'Add the sluice policy'"]
        if repo.worktree and os.path.exists(os.path.join(repo.worktree, policy.PATH)):
            del steps[0]
        return "", SluiceError("no-policy", f"{where} has no committed {policy.PATH}", steps)
    found = _parse(repo, blob)
    if isinstance(found, SluiceError):
        return blob.id, SluiceError(found.kind, f"on {where}, {found.message}", found.next)
    return blob.id, found


def proposed_policy(
    repo: Repository, commit: str, branch: str, target: str
) -> Policy | SluiceError:
    """The policy that a branch would give its target; an error if nothing could then land."""
    found = policy_at(repo, commit, branch)[1]
    if isinstance(found, SluiceError):
        return found
    remote = found.branches.get(target, TargetPolicy()).remote
    if target not in (found.branches or [refs.default_branch(repo)]):
        problem = f"has no [branches.{target}], so nothing could land on {target} after it"
    elif remote and remote not in git(repo.common_dir, "remote").split("\n"):
        problem = f"names the remote {remote}, which this clone does not have"
    else:
        return found
    message = f"on {branch}, {policy.PATH} {problem}"
    return SluiceError("bad-policy", message, [f"$EDITOR {policy.PATH}"])


def problem_with(repo: Repository, name: str) -> SluiceError | None:
    """Why nothing can be submitted to a target, if so."""
    try:
        choose(repo, name).require_policy()
    except SluiceError as error:
        return error
    return None


def policy_id_at(repo: Repository, commit: str) -> str:
    return blob.id if (blob := _blob(repo, commit)) else ""


def unknown_branch(repo: Repository, name: str) -> SluiceError:
    guess = nearest(name, refs.branches(repo), cutoff=0.6)
    hint = f"; the nearest is {guess}" if guess else ""
    return SluiceError("unknown-branch", f"there is no branch {name}{hint}", ["git branch"])


def _tip(repo: Repository, name: str, commit: str, where: str | None = None) -> Tip:
    return Tip(name, commit, None, *policy_at(repo, commit, where or name))


@functools.lru_cache(maxsize=4096)
def _blob(repo: Repository, commit: str) -> objects.GitObject | None:
    found = objects.find(repo, f"{trees.tree_of(repo, commit)}:{policy.PATH}")
    return found if found and found.kind == "blob" else None


@functools.lru_cache(maxsize=16)
def _parse(repo: Repository, blob: objects.GitObject) -> Policy | SluiceError:
    try:
        policy.check_size(blob.size)
        return policy.parse(objects.read(repo, blob.id))
    except SluiceError as error:
        return error
