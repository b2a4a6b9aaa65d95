"""The one way into a queue. It changes nothing until the submission has passed every check here."""

import os
import shlex
from typing import NamedTuple

from sluice.git import pre_push, process, refs, targets, trees
from sluice.git.repository import Repository
from sluice.git.targets import Tip
from sluice.model.errors import ExitCode, SentBack, SluiceError
from sluice.model.records import Kind, Submission
from sluice.queue import controls, stacks
from sluice.queue.history import past, taken_out
from sluice.queue.history.carried import BranchCommits
from sluice.queue.slips import checks as slips
from sluice.store import identity, landings, opening, schema, submissions
from sluice.store import targets as stored
from sluice.store.database import Database
from sluice.store.transitions import Outcome, ToReplaced, adding_nothing, transition
from sluice.system import client_sandbox, host
from sluice.system.driver_wakeup import wake_driver

MOST_QUEUED = 5000


class Request(NamedTuple):
    branch: str
    commit: str
    agent: str
    """The name to show for whoever submits."""
    client: str | None = None
    """The agent client that asks; None for an operator."""
    session: str | None = None
    target: str | None = None
    kind: Kind = "submission"
    after: int | None = None
    first: bool = False
    new_policy: bool = False
    allow: tuple[str, ...] = ()


def admit(repo: Repository, request: Request) -> tuple[Database, Submission]:
    """Returns the store, left open for the caller to wait on, and the branch's submission."""
    process.require_version(repo.common_dir)
    _check_allowed(request)
    branch, commit, is_check = request.branch, request.commit, request.kind == "check"
    tip = targets.choose(repo, request.target)
    own = trees.own_commits(repo, commit, tip.commit)
    base = _fork_point(repo, tip, branch, commit, own)
    _check_policy(repo, request, tip, base)
    if not is_check:
        slips.check(slips.Submitted(repo, tip, branch, commit, base, own), request.allow)
    submission = Submission(
        number=0,  # it gets its number and its time as it is stored
        submitted=0.0,
        kind=request.kind,
        target=tip.target,
        branch=branch,
        commit=commit,
        agent=request.agent,
        host=host.name(),
        remote=tip.remote,
        session=request.session,
        worktree=repo.worktree,
        after=request.after,
        first=request.first,
        new_policy=request.new_policy,
        host_id=identity.of(repo),
        allowed=request.allow,
    )
    if request.after is not None:
        with opening.for_reading(repo) as db:
            stacks.check_parent(db, submission)
    db = opening.for_writing(repo)
    repo.make_state_dir()  # from the worktree, whose place git does not always record
    try:
        # What was last fetched of a remote may be stale, so there the driver decides.
        is_landed = base == commit and not tip.remote and _is_intact(repo, db, tip, submission)
        if not is_landed:
            held = landings.of_commits(db, tip.target, own)
            if not is_check:
                found = past.read(repo, db, tip)
                before = taken_out.once_held(repo, db, tip, branch, own)
                taken_out.check(
                    taken_out.BranchHistory(repo, tip, found, submission, own, held, before)
                )
            if tip.remote and (db.shared or not is_check):
                pre_push.run(repo, tip.remote, branch, commit)
            _pin(repo, db, tip, commit)
            submission = stacks.with_parents(db, submission, held)
        done = adding_nothing(submission, tip.commit) if is_landed else None
        entered = controls.between_landings(repo, db, lambda: _store(repo, db, submission, done))
        wake_driver(repo.common_dir)
        return db, entered
    except BaseException:
        db.close()
        raise


def _check_allowed(request: Request) -> None:
    for kind in request.allow:
        if kind not in (kinds := (*slips.KINDS, *taken_out.KINDS)):
            message = f"--allow takes one of {', '.join(kinds)}, not {kind!r}"
            raise SluiceError("usage", message, ["sluice submit --help"], ExitCode.USAGE)
        if request.client and kind in taken_out.KINDS:
            message = f"--allow {kind} brings back work that was taken out, so only an operator may"
            raise SluiceError("operator-only", f"{message} use it")


def _is_intact(repo: Repository, db: Database, tip: Tip, submission: Submission) -> bool:
    """Whether the target has the work of a commit that it holds, and has not reverted it."""
    from sluice.queue.history import reverts

    try:
        _, landed = reverts.landings_of(repo, db, submission)
        recent = past.read(repo, db, tip).landings
        reverts.Reverts(repo, tip.commit, submission, landed, recent).require_present()
    except (SentBack, process.GitError):  # the driver can write the objects that a sandbox cannot
        return False
    return True


def _fork_point(repo: Repository, tip: Tip, branch: str, commit: str, own: BranchCommits) -> str:
    below = {parent for parents in own.values() for parent in parents}.difference(own)
    if len(below) == 1:
        return below.pop()  # which spares a call of git
    if base := trees.merge_base(repo, tip.commit, commit):
        return base
    message = f"{branch} and {tip.target} have no history in common"
    if os.path.exists(os.path.join(repo.common_dir, "shallow")):
        raise SluiceError(
            "unrelated", f"{message} in this shallow clone", ["git fetch --unshallow"]
        )
    step = f"git rebase --root --onto {shlex.quote(tip.target)} {shlex.quote(branch)}"
    raise SluiceError("unrelated", message, [step])


def _check_policy(repo: Repository, request: Request, tip: Tip, base: str) -> None:
    branch, commit = request.branch, request.commit
    again = shlex.join(["sluice", "submit", *["--"] * branch.startswith("-"), branch])
    if request.new_policy and request.client:
        message = "--new-policy skips the target's checks, so only an operator may use it"
        raise SluiceError("operator-only", message, [again])
    changed = targets.policy_id_at(repo, commit) != targets.policy_id_at(repo, base)
    if changed and isinstance(
        new := targets.proposed_policy(repo, commit, branch, tip.target), SluiceError
    ):
        raise new
    if request.new_policy and not changed:
        message = f"{branch} does not change the policy, so there is no new one to test under"
        raise SluiceError("same-policy", message, [again])
    if isinstance(error := tip.policy, SluiceError) and not request.new_policy:
        if not changed:
            raise error
        message = f"{error.message}. An operator can land the one that {branch} brings"
        raise SluiceError(
            error.kind, message, [f"sluice submit {shlex.quote(branch)} --new-policy"]
        )


def _pin(repo: Repository, db: Database, tip: Tip, commit: str) -> None:
    # In a client's sandbox refs are read-only, and the driver pins the commit instead.
    if not client_sandbox.inside(repo.common_dir):
        refs.pin(repo, [commit])
    if db.shared:
        from sluice.git import remote
        from sluice.store import shared

        if not tip.remote:
            raise shared.no_remote(tip.target)
        remote.publish(repo, tip.remote, [commit])


def _store(repo: Repository, db: Database, new: Submission, done: Outcome | None) -> Submission:
    """`done` is its outcome, if the target has its work already."""
    schema.version(db)  # the queue may have moved to another store since this one was opened
    new = new._replace(number=submissions.next_number(db, new.kind), submitted=db.now())
    if new.is_check:
        new = new._replace(after=None, also_after=None)
    if same := _replace_earlier(repo, db, new):
        return same
    if done and new.is_check:  # nothing was run, so there is nothing to keep or to tell
        return new._replace(state="passed", ended=new.submitted, session=None, **done._asdict())
    if done:
        last = submissions.newest_of(db, new.branch)
        if last and (last.commit, last.target, last.state) == (new.commit, new.target, "landed"):
            return last
    elif submissions.count_live(db) >= MOST_QUEUED:
        message = f"the queue is at its limit of {MOST_QUEUED}; submit again when some have ended"
        raise SluiceError("queue-full", message, ["sluice overview"])
    stored.add(db, new.target)
    submissions.TABLE.insert(db, new._replace(state="waiting" if new.parents else "queued"))
    if done:
        transition(db, new.number, done)
    return submissions.among(db, [new.number])[new.number]


def _replace_earlier(repo: Repository, db: Database, new: Submission) -> Submission | None:
    """Take out the branch's live submission, or return it if it is the same as `new`."""
    for old in submissions.live_of(db, new.branch, new.target):
        # On a shared queue, two clones may each have a branch of this name.
        is_foreign = db.shared and not identity.is_ours(repo, old) and old.commit != new.commit
        if old.is_check != new.is_check or is_foreign:
            continue
        same = (old.commit, old.new_policy) == (new.commit, new.new_policy)
        if (
            same
            and set(new.parents) <= set(old.parents)
            and set(new.allowed or ()) <= set(old.allowed or ())
        ):
            if new.first and not old.first and new.parents == old.parents:
                submissions.reorder(db, old.number, True, old.parents)
                return old._replace(first=True)
            return old
        successor = "a newer check" if new.is_check else f"#{new.number}"
        controls.take_out(db, old, ToReplaced(f"replaced by {successor}"))
        stacks.move_children(repo, db, old, new)
    return None
