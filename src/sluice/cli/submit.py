"""Queue a branch's tip, and wait until it has landed or been turned away."""

from argparse import Namespace

from sluice import sandbox
from sluice.cli.arguments import Parser, add_waiting_options, name
from sluice.git import refs, repository, trees
from sluice.runs.wake import wake_driver


def configure(parser: Parser) -> None:
    parser.add_argument(
        "branch", nargs="?", type=name, metavar="BRANCH", help="default: the current branch"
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
    add_waiting_options(parser)
    parser.set_defaults(check=False)


def run(args: Namespace) -> int:
    repo = repository.find()
    is_here = args.branch in (None, refs.current_branch(repo))
    uncommitted = trees.ask_uncommitted(repo.worktree) if repo.worktree and is_here else list

    from sluice.rounds import admission
    from sluice.sessions import caller

    session, client = caller.identify(repo)
    request = admission.Request(
        args.branch, args.to, args.after, args.first, args.new_policy, args.check, session, client
    )
    db, submission = admission.admit(repo, request._replace(allow=tuple(args.allow)))
    wake_driver(repo.common_dir, start=not sandbox.inside(repo))

    from sluice.cli import waiting

    waiting.note_uncommitted(uncommitted())
    if args.no_wait and submission.ended is None:
        with db:
            waiting.tell_queued(repo, db, submission, args.json)
        return 0
    return waiting.wait_and_tell(repo, db, submission, session, args)
