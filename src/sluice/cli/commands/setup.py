"""Install sluice's hooks in an agent client's settings for this user, or remove them."""

from argparse import Namespace

from sluice.cli.arguments import Parser
from sluice.cli.output import print_json
from sluice.frontends.agents.clients.registry import CLIENTS
from sluice.frontends.agents.installing import HookInstallation
from sluice.git import repository
from sluice.model.errors import ExitCode, SluiceError


def configure(parser: Parser) -> None:
    parser.add_argument("client", choices=CLIENTS)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--remove", action="store_true", help="take out all that setup put in")
    choice.add_argument(
        "--allow-commits",
        action="store_true",
        help="Codex only: run git add, commit and merge outside the sandbox without asking",
    )
    parser.add_json()


def run(args: Namespace) -> int:
    if args.allow_commits and args.client != "codex":
        message = "only Codex needs --allow-commits"
        raise SluiceError("usage", message, [f"sluice setup {args.client}"], ExitCode.USAGE)
    try:
        repo = repository.find()
    except SluiceError:
        repo = None  # the hooks are the user's, not one repository's
    installation = HookInstallation(args.client, repo, args.remove, args.allow_commits)
    changed, notes = installation.carry_out(), installation.notes
    if args.json:
        state = {"client": args.client, "installed": not args.remove}
        print_json({"schema": "sluice/setup@1", **state, "changed": changed, "notes": notes})
        return 0
    title = installation.client.TITLE
    if args.remove:
        print(f"Removed sluice from {title}." if changed else f"{title} has nothing of sluice's.")
    else:
        already = "" if changed else "already "
        print(f"{title} is {already}set up, in all your repositories and their worktrees.")
    for line in [f"  changed {path}" for path in changed] + notes:
        print(line)
    return 0
