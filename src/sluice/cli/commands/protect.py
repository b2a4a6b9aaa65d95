"""Install a git hook that refuses moves and deletion of the targets outside the queue.
An operator can pass it for one command by setting SLUICE_UNPROTECTED=1.
"""

from argparse import ArgumentParser, Namespace

from sluice.cli.output import print_answer
from sluice.git import protect, repository, targets
from sluice.model.errors import SluiceError
from sluice.model.text import one_line


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="take the hook out again")


def run(args: Namespace) -> None:
    repo = repository.find()
    if args.remove:
        protect.remove(repo)
        names, hooks, lines = [], [], ["No target is protected now."]
    else:
        # With no policy there is no queue, and the hook would refuse the commit that adds one.
        targets.choose(repo, None).require_policy()
        names = targets.names(repo)
        done = protect.install(repo, {name: _remote(repo, name) for name in names})
        hooks = [str(hook) for hook in done.hooks]
        lines = [
            f"Only the queue can move {', '.join(names)} now.",
            "To pass the hook for one command, set SLUICE_UNPROTECTED=1.",
        ]
        if not done.covers_new_worktrees:
            lines.append(
                "core.hooksPath gives each worktree its own hooks, "
                "so run this again after adding one, or use git 2.54 or newer."
            )
    document = {"schema": "sluice/protect@1", "targets": names, "hooks": hooks}
    print_answer(args.json, document, map(one_line, lines))


def _remote(repo: repository.Repository, name: str) -> str | None:
    try:
        return targets.read(repo, name).remote
    except SluiceError:  # a target that the policy names, and that this clone does not have yet
        return None
