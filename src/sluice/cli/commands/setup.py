"""Install sluice's hooks in an agent client's settings for this user, or remove them."""

from argparse import ArgumentParser, Namespace

from sluice.cli.output import print_answer
from sluice.frontends.agents.clients.registry import CLIENTS
from sluice.frontends.agents.installing import HookInstallation
from sluice.git import repository
from sluice.model.errors import ExitCode, SluiceError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("client", choices=CLIENTS)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--remove", action="store_true", help="take out all that setup put in")
    choice.add_argument(
        "--allow-commits",
        action="store_true",
        help="Codex only: run git add, commit and merge outside the sandbox without asking",
    )


def run(args: Namespace) -> None:
    if args.allow_commits and args.client != "codex":
        message = "only Codex needs --allow-commits"
        raise SluiceError("usage", message, [f"sluice setup {args.client}"], ExitCode.USAGE)
    try:
        repo = repository.find()
    except SluiceError:
        repo = None  # the hooks are the user's, not one repository's
    installation = HookInstallation(args.client, repo, args.remove, args.allow_commits)
    changed, notes = installation.apply(), installation.notes
    title = installation.client.TITLE
    if args.remove:
        summary = (
            f"Removed sluice from {title}." if changed else f"{title} has nothing of sluice's."
        )
    else:
        already = "" if changed else "already "
        summary = f"{title} is {already}set up, in all your repositories and their worktrees."
    state = {"client": args.client, "installed": not args.remove}
    document = {"schema": "sluice/setup@1", **state, "changed": changed, "notes": notes}
    print_answer(args.json, document, [summary, *(f"  changed {path}" for path in changed), *notes])
