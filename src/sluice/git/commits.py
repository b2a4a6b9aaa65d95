"""Reads a branch's commits and writes new ones, signed if the repository asks for that."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from sluice.git import config
from sluice.git.process import NO_PROMPTS, GitError, fields, git
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError

SIGNING_TIMEOUT = 30
_NOBODY = {"name": "sluice", "email": "sluice@localhost"}
SCAFFOLD_IDENTITY = {
    f"GIT_{role}_{part.upper()}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in {**_NOBODY, "date": "@1000000000 +0000"}.items()
}


class Author(NamedTuple):
    name: str
    email: str
    date: str


class Commit(NamedTuple):
    id: str
    tree: str
    parents: tuple[str, ...]
    author: Author
    message: str


def between(repo: Repository, excluded: Sequence[str], tip: str) -> list[Commit]:
    """The commits that only `tip` has, oldest first."""
    columns = ("%H", "%T", "%P", "%an", "%ae", "%ad", "%B")
    listing = git(
        repo.common_dir,
        *("rev-list", "--reverse", "--topo-order", "--no-commit-header", "--date=raw"),
        *("--encoding=UTF-8", f"--format={'%x00'.join(columns)}%x00"),
        *(tip, "--not", *excluded, "--"),
    )
    rows = zip(*[iter(fields(listing))] * len(columns), strict=True)
    return [
        Commit(id.strip(), tree, tuple(parents.split()), Author(name, email, date), message)
        for id, tree, parents, name, email, date, message in rows
    ]


def write(
    repo: Repository, tree: str, parents: Sequence[str], message: str, author: Author | None = None
) -> str:
    settings = config.read(repo)
    env = _identity(settings)
    if author:
        env["GIT_AUTHOR_NAME"] = author.name or author.email or _NOBODY["name"]
        env["GIT_AUTHOR_EMAIL"] = author.email
        env["GIT_AUTHOR_DATE"] = author.date and f"@{author.date}"
    command = commit_tree_args(tree, parents)
    if not config.is_on(settings, "commit.gpgsign"):
        return git(repo.common_dir, *command, input=message, env=env)
    try:
        env |= NO_PROMPTS
        return git(repo.home(), *command, "-S", input=message, env=env, timeout=SIGNING_TIMEOUT)
    except GitError as error:
        problem = (
            "commit.gpgSign is set, and the queue cannot sign unattended; "
            f"unlock the key in its agent, or turn signing off. git said: {error.stderr}"
        )
        step = "git commit-tree -S -m test 'HEAD^{tree}'"
        raise SluiceError("signing", problem, [step]) from None


def scaffold(repo: Repository, tree: str, parents: Sequence[str], message: str = "") -> str:
    """A commit that never lands. The same arguments give the same one, so they do not pile up."""
    command = commit_tree_args(tree, parents)
    return git(repo.common_dir, *command, input=message, env=SCAFFOLD_IDENTITY)


def commit_tree_args(tree: str, parents: Sequence[str]) -> list[str]:
    lineage = (arg for parent in parents for arg in ("-p", parent))
    return ["-c", "i18n.commitEncoding=UTF-8", "commit-tree", tree, *lineage]


def _identity(settings: config.Config) -> dict[str, str]:
    env = {}
    for role in ("author", "committer"):
        for part, fallback in _NOBODY.items():
            variable = f"GIT_{role}_{part}".upper()
            env[variable] = (
                os.environ.get(variable)
                or settings.get(f"{role}.{part}")
                or settings.get(f"user.{part}")
                or (part == "email" and os.environ.get("EMAIL"))
                or fallback
            )
    return env
