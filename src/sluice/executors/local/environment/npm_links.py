"""Sends the commands that `npm link` has put on PATH to the checkout, not to a worktree."""

import os
import shlex

from sluice.executors.local.environment.draft import Environment, listing


def redirect(draft: Environment) -> None:
    for folder in draft.path:
        if not _has_linked_package(draft, os.path.dirname(folder)):
            continue
        for link in filter(os.path.islink, listing(folder)):
            if program := draft.in_checkout(link):
                # `npm link` makes the worktree's file executable, which the commit's may not be.
                run = f'{shlex.quote(program)} "$@"'
                script = (
                    f"#!/bin/sh\n[ -x {shlex.quote(program)} ] && exec {run}\nexec node {run}\n"
                )
                draft.add_program("npm", os.path.basename(link), script)


def _has_linked_package(draft: Environment, prefix: str) -> bool:
    packages = listing(os.path.join(prefix, "lib/node_modules"))
    scopes = [path for path in packages if os.path.basename(path).startswith("@")]
    packages += [path for scope in scopes for path in listing(scope)]
    return any(os.path.islink(path) and draft.worktrees.hold(path) for path in packages)
