"""Puts together the environment of a run's checks."""

import os
from collections.abc import Sequence

from sluice.config import host_settings
from sluice.executors.local.checkouts import Checkout
from sluice.executors.local.environment import cargo, editables, package_managers, trust, variables
from sluice.executors.local.environment.base import Environment
from sluice.git.repository import Repository
from sluice.model.jobs import Job
from sluice.system import process_tree


def environment_for_checks(
    repo: Repository, job: Job, names: Sequence[str], checkout: Checkout
) -> dict[str, str]:
    """`names` is the policy's `env`. This writes files, so call `clear_siblings` first."""
    pinned = host_settings.read().env
    env = Environment(repo, job, checkout, variables.inherited(repo.common_dir, names, pinned))
    variables.leave_worktrees(env, chosen={*names, *pinned})
    package_managers.redirect_npm_links(env)
    editables.redirect(env)
    cargo.unshare_build_folders(env)
    package_managers.confine_environments(env)
    package_managers.forbid_links(env)
    trust.extend_mise(env)
    trust.extend_direnv(env)
    own = {
        process_tree.MARKER: os.environ[process_tree.MARKER],
        "SLUICE_BASE": job.tip,
        "SLUICE_TARGET": job.target,
        "PWD": checkout.root,
        # If a check removes .git, git must not find a repository further up, such as the home's.
        "GIT_CEILING_DIRECTORIES": checkout.folder,
    }
    return env.finish() | {name: value for name, value in own.items() if value}
