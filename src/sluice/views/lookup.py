"""Finds what the user means by a number, a name, or nothing.

A name in digits is the submission of that number if there is one, so the steps that sluice prints
work whatever branches exist. `refs/heads/NAME` is always a branch.
"""

import shlex

from sluice.git import refs
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.records import Submission
from sluice.model.runs import Run
from sluice.model.text import one_line
from sluice.store import runs, submissions, targets
from sluice.store.database import Database

_HEADS = "refs/heads/"


def target_names(repo: Repository, db: Database) -> list[str]:
    """Those that the policy names, and any other that has had a submission."""
    from sluice.git import targets as configured  # slow, and most views need only the store

    return list(dict.fromkeys([*configured.names(repo), *targets.every(db)]))


def refusal_lines(repo: Repository, target: str) -> list[str]:
    """Lines on why a target can take no submission, if so."""
    from sluice.git import targets as configured

    error = configured.problem_with(repo, target)
    lines = [error.message, *(f"next: {step}" for step in error.next)] if error else []
    return [f"  {one_line(line)}" for line in lines]


def submission(repo: Repository, db: Database, name: str | None) -> Submission:
    """By number; or the newest of a branch, which is the current one by default."""
    if found := _numbered(db, name):
        return found
    branch = name.removeprefix(_HEADS) if name else _current_branch(repo)
    if found := submissions.newest_of(db, branch):
        return found
    if refs.resolve(repo, _HEADS + branch) is None:
        if name and (number := _number(name)) is not None:
            raise SluiceError("unknown-submission", f"there is no #{number}", ["sluice overview"])
        from sluice.git.targets import unknown_branch

        raise unknown_branch(repo, branch)
    step = f"sluice submit {shlex.quote(branch)}"
    raise SluiceError("unknown-submission", f"{branch} has not been submitted", [step])


def ambiguity(repo: Repository, db: Database, name: str | None) -> SluiceError | None:
    """The error for a name that is one submission's number and another's branch."""
    numbered = _numbered(db, name)
    if not name or not numbered or not _is_branch(repo, db, name):
        return None
    newest = submissions.newest_of(db, name)
    if newest and newest.number == numbered.number:
        return None
    number = f"#{numbered.number}"
    while _is_branch(repo, db, number):  # git allows `#1` as a name too
        number = f"#0{number[1:]}"
    as_number, as_branch = shlex.quote(number), shlex.quote(_HEADS + name)
    message = (
        f"{name} could be #{numbered.number} ({one_line(numbered.branch)}) or the branch {name}"
        f" ({f'#{newest.number}' if newest else 'not submitted'});"
        f" write {as_number} for the number, or {as_branch} for the branch"
    )
    # An agent runs these as written, and one of the two may be somebody else's work.
    steps = [f"sluice status {as_number}", *([f"sluice status {as_branch}"] if newest else [])]
    return SluiceError("ambiguous-name", message, steps)


def check(repo: Repository, db: Database) -> Submission:
    branch = _current_branch(repo)
    if found := submissions.newest_of(db, branch, check=True):
        return found
    raise SluiceError("unknown-submission", f"{branch} has not been checked", ["sluice check"])


def subject(repo: Repository, db: Database, name: str | None) -> Submission | str:
    """A submission, or a target's name. With no name and nothing submitted, the default target."""
    if found := _numbered(db, name):
        return found
    branch = name.removeprefix(_HEADS) if name else refs.current_branch(repo)
    if branch in targets.every(db):
        return branch
    if branch and (found := submissions.newest_of(db, branch)):
        return found
    known = target_names(repo, db)
    if branch in known:
        return branch
    return known[0] if known and name is None else submission(repo, db, name)


def deciding_run(db: Database, found: Submission) -> Run | None:
    """The run that decided it; until then, the one most likely to."""
    if found.run is not None:
        return runs.get(db, found.run)
    started = [run for run in runs.holding(db, [found.number]) if run.started]
    running = [run for run in started if run.ended is None and not run.cancelled]
    if running:
        return min(running, key=lambda run: run.purpose != "gate")
    return max(started, key=lambda run: (not run.cancelled, run.id), default=None)


def _numbered(db: Database, name: str | None) -> Submission | None:
    number = _number(name) if name else None
    return None if number is None else submissions.get(db, number)


def _is_branch(repo: Repository, db: Database, name: str) -> bool:
    """A branch that was deleted still counts while its submission is in the queue."""
    newest = submissions.newest_of(db, name)
    return bool((newest and newest.ended is None) or refs.resolve(repo, _HEADS + name))


def _number(name: str) -> int | None:
    digits = name.removeprefix("#")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 20 else None


def _current_branch(repo: Repository) -> str:
    if branch := refs.current_branch(repo):
        return branch
    message = "HEAD is detached, so there is no current branch; name a submission by its number"
    raise SluiceError("detached-head", message, ["sluice overview"])
