"""Lets a branch into the queue, or says why not. Until all is checked, nothing is changed."""

import os
import shlex
from typing import NamedTuple

from sluice import host, sandbox, slips, targets
from sluice.errors import Exit, SentBack, SluiceError
from sluice.git import pre_push, process, refs, trees
from sluice.git.repository import Repository
from sluice.history import past, taken_out
from sluice.history.carried import Own
from sluice.rounds import controls
from sluice.store import identity, landings, opening, schema, submissions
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
    allow: tuple[str, ...] = ()


def admit(repo: Repository, request: Request) -> tuple[Database, Submission]:
    """The store, left open for the caller to wait on, and what now stands for the branch."""
    process.require_version(repo.common_dir)
    _check_allowed(request)
    branch, commit = _source(repo, request.branch)
    tip = targets.choose(repo, request.target)
    own = trees.own_commits(repo, commit, tip.commit)
    base = _fork_point(repo, tip, branch, commit, own)
    _check_policy(repo, request, tip, branch, commit, base)
    if not request.check:
        slips.check(slips.Submitted(repo, tip, branch, commit, base, own), request.allow)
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
        host_id=identity.of(repo),
        allowed=request.allow,
    )
    if request.after is not None:
        with opening.for_reading(repo) as db:
            _check_parent(db, submission)
    db = opening.for_writing(repo)
    repo.make_state_dir()  # from the worktree, whose place git does not always record
    try:
        # What was last fetched of a remote may be stale, so there the driver decides.
        is_in = base == commit and not tip.remote and _is_intact(repo, db, tip, submission)
        has_it = tip.commit if is_in else None
        if not has_it:
            held = landings.of_commits(db, tip.target, own)
            if not request.check:
                found = past.read(repo, db, tip)
                before = taken_out.once_held(repo, db, tip, branch, own)
                taken_out.check(taken_out.Branch(repo, tip, found, submission, own, held, before))
            if tip.remote and (db.shared or not request.check):
                pre_push.run(repo, tip.remote, branch, commit)
            _keep(repo, db, tip, commit)
            submission = _with_parents(db, submission, held)
        return db, controls.between_landings(
            repo, db, lambda: _enter(repo, db, submission, request.check, has_it)
        )
    except BaseException:
        db.close()
        raise


def _check_allowed(request: Request) -> None:
    for kind in request.allow:
        if kind not in (kinds := (*slips.KINDS, *taken_out.KINDS)):
            message = f"--allow takes one of {', '.join(kinds)}, not {kind!r}"
            raise SluiceError("usage", message, ["sluice submit --help"], Exit.USAGE)
        if request.client and kind in taken_out.KINDS:
            message = f"--allow {kind} brings back work that was taken out, so only an operator may"
            raise SluiceError("operator-only", f"{message} use it")


def _is_intact(repo: Repository, db: Database, tip: Tip, submission: Submission) -> bool:
    """Whether the target has the work of a commit that it holds, and has not reverted it."""
    from sluice.history import reverts

    try:
        _, landed = reverts.landings_of(repo, db, submission)
        recent = past.read(repo, db, tip).landings
        reverts.Reverts(repo, tip.commit, submission, landed, recent).require_present()
    except (SentBack, process.GitError):  # the driver can write the objects that a sandbox cannot
        return False
    return True


def _source(repo: Repository, name: str | None) -> tuple[str, str]:
    if (branch := name or refs.current_branch(repo)) is None:
        message = "HEAD is detached, and only a branch can be submitted"
        raise SluiceError("detached-head", message, ["git switch -c NAME", "sluice submit"])
    if (commit := refs.resolve(repo, f"refs/heads/{branch}")) is None:
        if name is None:
            raise SluiceError("unknown-branch", f"{branch} has no commit yet", ["git commit"])
        raise targets.unknown_branch(repo, branch)
    return branch, commit


def _fork_point(repo: Repository, tip: Tip, branch: str, commit: str, own: Own) -> str:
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


def _check_policy(
    repo: Repository, request: Request, tip: Tip, branch: str, commit: str, base: str
) -> None:
    if request.new_policy and request.client:
        message = "--new-policy skips the target's checks, so only an operator may use it"
        raise SluiceError("operator-only", message, ["sluice submit"])
    changed = targets.policy_id_at(repo, commit) != targets.policy_id_at(repo, base)
    if changed and isinstance(
        new := targets.brought(repo, commit, branch, tip.target), SluiceError
    ):
        raise new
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


def _with_parents(db: Database, new: Submission, held: list[Submission]) -> Submission:
    """A branch that holds a queued one's commit is stacked on it, whether or not it says so.

    Otherwise that commit would land with it, even once it had been withdrawn.
    """
    others = [s for s in held if s.branch != new.branch and s.commit != new.commit]
    # One that is stacked on what this replaces is about to fail, and must not take this along.
    replaced = {s.number for s in held if s.branch == new.branch and s.ended is None}
    others = [s for s in others if replaced.isdisjoint(s.parents)]
    named = submissions.among(db, new.parents).values()
    parents = {s.number: s for s in (*others, *named) if s.ended is None}
    if not parents:
        return new
    *rest, last = sorted(parents, key=lambda number: number == new.after)
    first = new.first and all(parent.first for parent in parents.values())
    return new._replace(after=last, also_after=tuple(rest), first=first)


def _enter(
    repo: Repository, db: Database, new: Submission, check: bool, has_it: str | None
) -> Submission:
    """`has_it` is the target's tip, if that has the commit already."""
    schema.version(db)  # the queue may have moved to another store since this one was opened
    new = new._replace(number=submissions.next_number(db, check), submitted=db.now())
    if check:
        new = new._replace(after=None, also_after=None)
    if same := _replace_earlier(repo, db, new):
        return same
    if has_it and check:
        return new._replace(
            state="passed", why=controls.NOTHING_TO_CHECK, ended=new.submitted, session=None
        )
    if has_it:
        last = submissions.newest_of(db, new.branch)
        if last and (last.commit, last.target, last.state) == (new.commit, new.target, "landed"):
            return last
        new = new._replace(state="landed", landed_as=has_it, ended=new.submitted)
    elif submissions.count_live(db) >= MOST_QUEUED:
        message = f"the queue is at its limit of {MOST_QUEUED}; submit again when some have ended"
        raise SluiceError("queue-full", message, ["sluice overview"])
    elif new.after is not None:
        new = new._replace(state="waiting")
    stored.add(db, new.target)
    submissions.TABLE.insert(db, new)
    return new


def _replace_earlier(repo: Repository, db: Database, new: Submission) -> Submission | None:
    """Take out the branch's live submission, or return it if it is the same as `new`."""
    for old in submissions.live_of(db, new.branch, new.target):
        # On a shared queue, two clones may each have a branch of this name.
        anothers = db.shared and not identity.is_ours(repo, old) and old.commit != new.commit
        if old.is_check != new.is_check or anothers:
            continue
        same = (old.commit, old.new_policy) == (new.commit, new.new_policy)
        if (
            same
            and set(new.parents) <= set(old.parents)
            and set(new.allowed or ()) <= set(old.allowed or ())
        ):
            if new.first and not old.first and new.parents == old.parents:
                submissions.change(db, old.number, first=True)
                return old._replace(first=True)
            return old
        successor = "a newer check" if new.is_check else f"#{new.number}"
        controls.take_out(db, old, f"replaced by {successor}")
        controls.hand_on_children(repo, db, old, new)
    return None
