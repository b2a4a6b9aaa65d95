"""Finds what the user means by a number, a name, or nothing."""

import shlex

from sluice.errors import SluiceError
from sluice.git import refs
from sluice.git.repository import Repository
from sluice.store import runs, submissions, targets
from sluice.store.database import Database
from sluice.store.records import Run, Submission
from sluice.text import one_line


def target_names(repo: Repository, db: Database) -> list[str]:
    """Those that the policy names, and any other that has had a submission."""
    from sluice import targets as configured  # slow, and most views get by on the store

    return list(dict.fromkeys([*configured.names(repo), *targets.every(db)]))


def trouble(repo: Repository, target: str) -> list[str]:
    """Lines on why a target can take no submission, if so."""
    from sluice import targets as configured

    error = configured.trouble(repo, target)
    said = [error.message, *(f"next: {step}" for step in error.next)] if error else []
    return [f"  {one_line(line)}" for line in said]


def submission(repo: Repository, db: Database, name: str | None) -> Submission:
    """By number; or the newest of a branch, which is the current one by default."""
    if name is not None and (number := _number(name)) is not None:
        if found := submissions.get(db, number) or submissions.newest_of(db, name):
            return found
        raise SluiceError("unknown-submission", f"there is no #{number}", ["sluice overview"])
    branch = name or _current_branch(repo)
    if found := submissions.newest_of(db, branch):
        return found
    if refs.resolve(repo, f"refs/heads/{branch}") is None:
        from sluice.targets import unknown_branch

        raise unknown_branch(repo, branch)
    step = f"sluice submit {shlex.quote(branch)}"
    raise SluiceError("unknown-submission", f"{branch} has not been submitted", [step])


def check(repo: Repository, db: Database) -> Submission:
    branch = _current_branch(repo)
    if found := submissions.newest_of(db, branch, check=True):
        return found
    raise SluiceError("unknown-submission", f"{branch} has not been checked", ["sluice check"])


def subject(repo: Repository, db: Database, name: str | None) -> Submission | str:
    """A submission, or a target's name. With no name and nothing submitted, the default target."""
    branch = name or refs.current_branch(repo)
    if branch in targets.every(db):
        return branch
    if name is not None and _number(name) is not None:
        return submission(repo, db, name)
    if branch and (found := submissions.newest_of(db, branch)):
        return found
    known = target_names(repo, db)
    if branch in known:
        return branch
    return known[0] if known and name is None else submission(repo, db, name)


def deciding_run(db: Database, found: Submission) -> Run | None:
    """The run that settled it; until then, the one most likely to."""
    if found.run is not None:
        return runs.get(db, found.run)
    started = [run for run in runs.holding(db, [found.number]) if run.started]
    going = [run for run in started if run.ended is None and not run.cancelled]
    if going:
        return min(going, key=lambda run: run.purpose != "gate")
    return max(started, key=lambda run: (not run.cancelled, run.id), default=None)


def _number(name: str) -> int | None:
    digits = name.removeprefix("#")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 20 else None


def _current_branch(repo: Repository) -> str:
    if branch := refs.current_branch(repo):
        return branch
    message = "HEAD is detached, so there is no current branch; name a submission by its number"
    raise SluiceError("detached-head", message, ["sluice overview"])
