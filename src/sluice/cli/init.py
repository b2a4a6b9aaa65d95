"""Find the project's checks and write the policy. An existing policy is never overwritten."""

import os
import shlex
from argparse import Namespace

from sluice import init, policy
from sluice.cli.arguments import Parser
from sluice.cli.output import print_json
from sluice.git import refs, repository
from sluice.git.process import call
from sluice.init.files import Files
from sluice.text import plain


def configure(parser: Parser) -> None:
    parser.add_json()


def run(args: Namespace) -> int:
    repo = repository.find()
    written = init.write_policy(repo)
    root = repo.worktree or "."
    kinds = [recipe.kind for recipe in written.recipes]
    programs = (program for recipe in written.recipes for program in recipe.programs)
    missing = [program for program in programs if not Files(root, frozenset()).can_run(program)]
    path = shlex.quote(os.path.relpath(written.path))
    ignored = call(root, "check-ignore", "-q", policy.PATH, ok=(0, 1, 128)).code == 0
    steps = [f"git add {'-f ' * ignored}{path} && git commit -m 'Add the sluice policy' {path}"]
    if (branch := refs.current_branch(repo)) and branch != written.target:
        steps.append(f"git switch {shlex.quote(written.target)} && git merge {shlex.quote(branch)}")
    if args.json:
        print_json(
            {
                "schema": "sluice/init@1",
                "path": written.path,
                "found": kinds,
                "target": written.target,
                "policy": written.text,
                "missing": missing,
                "next": steps,
            }
        )
        return 0
    lines = [
        written.text,
        f"Wrote {policy.PATH} for {' and '.join(kinds)}.",
        *(f"{program} is not on PATH, and the checks need it." for program in missing),
        f"Commit it to {written.target}: sluice reads the policy from there.",
        *(f"next: {step}" for step in steps),
    ]
    print(plain("\n".join(lines)))
    return 0
