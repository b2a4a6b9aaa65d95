"""Queue a branch's tip, and wait until it has landed or been turned away."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

from sluice.cli.arguments import add_timeout, not_empty
from sluice.git import refs, repository
from sluice.git.repository import Repository
from sluice.git.uncommitted import start_listing
from sluice.model.errors import SluiceError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "branch", nargs="?", type=not_empty, metavar="BRANCH", help="default: the current branch"
    )
    parser.add_argument("--to", metavar="TARGET", help="default: the main target")
    parser.add_argument("--no-wait", action="store_true", help="return once it is queued")
    parser.add_argument("--after", type=int, metavar="N", help="it is stacked on submission N")
    parser.add_argument("--first", action="store_true", help="go ahead of those that wait")
    parser.add_argument(
        "--new-policy", action="store_true", help="operators: test only under the branch's policy"
    )
    parser.add_argument(
        "--allow", action="append", default=[], metavar="KIND", help="a slip that was meant"
    )
    add_timeout(parser)


def run(args: Namespace) -> int:
    options = {"after": args.after, "first": args.first, "new_policy": args.new_policy}
    return queue(args, args.branch, not args.no_wait, allow=tuple(args.allow), **options)


def queue(args: Namespace, branch: str | None, wait: bool, **options: Any) -> int:
    """`options` are further fields of the request."""
    repo = repository.find()
    is_here = branch in (None, refs.current_branch(repo))
    # git looks at the worktree while the modules below are loaded.
    uncommitted = start_listing(repo.worktree) if repo.worktree and is_here else list

    from sluice.frontends.agents import caller
    from sluice.queue import admission

    session, client = caller.identify(repo)
    user = os.environ.get("USER") or os.environ.get("LOGNAME") or "operator"
    request = admission.Request(
        *_branch_and_commit(repo, branch),
        agent=os.environ.get("SLUICE_AGENT") or client or user,
        client=client,
        session=session,
        target=args.to,
        **options,
    )
    db, submission = admission.admit(repo, request)

    from sluice.cli import waiting

    waiting.warn_uncommitted(uncommitted())
    if wait or submission.ended is not None:
        return waiting.wait_and_print(repo, db, submission, session, args)
    with db:
        waiting.print_queued(repo, db, submission, args.json)
    return 0


def _branch_and_commit(repo: Repository, name: str | None) -> tuple[str, str]:
    if (branch := name or refs.current_branch(repo)) is None:
        message = "HEAD is detached, and only a branch can be submitted"
        raise SluiceError("detached-head", message, ["git switch -c NAME", "sluice submit"])
    if (commit := refs.resolve(repo, f"refs/heads/{branch}")) is None:
        if name is None:
            raise SluiceError("unknown-branch", f"{branch} has no commit yet", ["git commit"])
        from sluice.git import targets

        raise targets.unknown_branch(repo, branch)
    return branch, commit
