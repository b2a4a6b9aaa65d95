"""Lets a branch into the queue, or says why not. Until all is checked, nothing is changed."""

import os
import shlex
from typing import NamedTuple

from sluice import host, sandbox, targets
from sluice.errors import SluiceError
from sluice.git import process, refs, trees
from sluice.git.repository import Repository
from sluice.rounds import controls
from sluice.store import opening, schema, submissions
from sluice.store import targets as stored
from sluice.store.database import Database
from sluice.store.records import Submission
from sluice.targets import Tip

MOST_QUEUED = 5000


class Request(NamedTuple):
    branch: str | None = None
    target: str | None = None
    after: int | None = None
    first: bool = False
    new_policy: bool = False
    check: bool = False
    session: str | None = None
    client: str | None = None
    """The agent client that asks; None for an operator."""


def admit(repo: Repository, request: Request) -> tuple[Database, Submission]:
    """The store, left open for the caller to wait on, and what now stands for the branch."""
    process.require_version(repo.common_dir)
    branch, commit = _source(repo, request.branch)
    tip = targets.choose(repo, request.target)
    base = _fork_point(repo, tip, branch, commit)
    _check_policy(repo, request, tip, branch, commit, base)
    submission = Submission(
        number=0,
        target=tip.target,
        branch=branch,
        commit=commit,
        agent=_agent(request),
        host=host.name(),
        submitted=0.0,
        remote=tip.remote,
        session=request.session,
        worktree=repo.worktree,
        after=request.after,
        first=request.first,
        new_policy=request.new_policy,
    )
    if request.after is not None:
        with opening.for_reading(repo) as db:
            _check_parent(db, submission)
    db = opening.for_writing(repo)
    repo.make_state_dir()  # from the worktree, whose place git does not always record
    try:
        if base == commit:
            return db, _nothing_new(db, submission, request.check, tip.commit)
        _keep(repo, db, tip, commit)
        return db, controls.between_landings(
            repo, db, lambda: _enter(db, submission, request.check)
        )
    except BaseException:
        db.close()
        raise


def _source(repo: Repository, name: str | None) -> tuple[str, str]:
    if (branch := name or refs.current_branch(repo)) is None:
        message = "HEAD is detached, and only a branch can be submitted"
        raise SluiceError("detached-head", message, ["git switch -c NAME", "sluice submit"])
    if (commit := refs.resolve(repo, f"refs/heads/{branch}")) is None:
        if name is None:
            raise SluiceError("unknown-branch", f"{branch} has no commit yet", ["git commit"])
        raise targets.unknown_branch(repo, branch)
    return branch, commit


def _fork_point(repo: Repository, tip: Tip, branch: str, commit: str) -> str:
    if base := trees.merge_base(repo, tip.commit, commit):
        return base
    message = f"{branch} and {tip.target} have no history in common"
    if os.path.exists(os.path.join(repo.common_dir, "shallow")):
        raise SluiceError(
            "unrelated", f"{message} in this shallow clone", ["git fetch --unshallow"]
        )
    step = f"git rebase --root --onto {shlex.quote(tip.target)} {shlex.quote(branch)}"
    raise SluiceError("unrelated", message, [step])


def _check_policy(
    repo: Repository, request: Request, tip: Tip, branch: str, commit: str, base: str
) -> None:
    if request.new_policy and request.client:
        message = "--new-policy skips the target's checks, so only an operator may use it"
        raise SluiceError("operator-only", message, ["sluice submit"])
    changed = targets.policy_id_at(repo, commit) != targets.policy_id_at(repo, base)
    if changed and isinstance(brought := targets.policy_at(repo, commit, branch)[1], SluiceError):
        raise brought
    if request.new_policy and not changed:
        message = f"{branch} does not change the policy, so there is no new one to test under"
        raise SluiceError("same-policy", message, ["sluice submit"])
    if isinstance(error := tip.policy, SluiceError) and not request.new_policy:
        if not changed:
            raise error
        message = f"{error.message}. An operator can land the one that {branch} brings"
        raise SluiceError(
            error.kind, message, [f"sluice submit {shlex.quote(branch)} --new-policy"]
        )


def _check_parent(db: Database, submission: Submission) -> None:
    after = submission.after or 0
    if after < 1 or (parent := submissions.get(db, after)) is None:
        raise SluiceError("unknown-submission", f"there is no #{after}", ["sluice overview"])
    if parent.target != submission.target:
        problem = f"is for {parent.target}, not {submission.target}"
    elif parent.ended is not None and parent.state != "landed":
        problem = f"ended as {parent.state}, so nothing can land after it"
    elif parent.ended is None and parent.branch == submission.branch:
        problem = "is of this same branch, and would be replaced"
    else:
        return
    raise SluiceError("bad-parent", f"#{after} {problem}", [f"sluice status {after}"])


def _agent(request: Request) -> str:
    user = os.environ.get("USER") or os.environ.get("LOGNAME") or "operator"
    return os.environ.get("SLUICE_AGENT") or request.client or user


def _keep(repo: Repository, db: Database, tip: Tip, commit: str) -> None:
    if not sandbox.inside(repo):  # refs are read-only there, and the driver pins it instead
        refs.pin(repo, [commit])
    if db.shared:
        from sluice.git import remote
        from sluice.store import shared

        if not tip.remote:
            raise shared.no_remote(tip.target)
        remote.publish(repo, tip.remote, [commit])


def _nothing_new(db: Database, submission: Submission, check: bool, tip: str) -> Submission:
    now = db.now()
    submission = submission._replace(submitted=now, ended=now)
    if check:
        why = f"nothing was run: {submission.branch} has no commit that {submission.target} lacks"
        return submission._replace(number=-1, state="passed", why=why, session=None)
    with db.writing():
        last = submissions.newest_of(db, submission.branch)
        same = last and (last.commit, last.target) == (submission.commit, submission.target)
        if last and same and (last.state == "landed" or last.ended is None):
            return last
        number = submissions.next_number(db, check=False)
        submission = submission._replace(number=number, state="landed", landed_as=tip)
        stored.add(db, submission.target)
        submissions.TABLE.insert(db, submission)
    return submission


def _enter(db: Database, new: Submission, check: bool) -> Submission:
    schema.version(db)  # the queue may have moved to another store since this one was opened
    new = new._replace(number=submissions.next_number(db, check), submitted=db.now())
    for old in submissions.live_of(db, new.branch, new.target):
        # On a shared queue, two clones may each have a branch of this name.
        if old.is_check != check or (
            db.shared and old.host != new.host and old.commit != new.commit
        ):
            continue
        same = (old.commit, old.new_policy) == (new.commit, new.new_policy)
        if same and new.after in (None, old.after):
            if new.first and not old.first:
                submissions.change(db, old.number, first=True)
            return old._replace(first=old.first or new.first)
        controls.take_out(
            db, old, "replaced by a newer check" if check else f"replaced by #{new.number}"
        )
    if submissions.count_live(db) >= MOST_QUEUED:
        message = f"the queue is at its limit of {MOST_QUEUED}; submit again when some have ended"
        raise SluiceError("queue-full", message, ["sluice overview"])
    new = new._replace(state="queued" if new.after is None else "waiting")
    stored.add(db, new.target)
    submissions.TABLE.insert(db, new)
    return new
