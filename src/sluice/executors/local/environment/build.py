"""Puts together the environment of a run's checks."""

import os
from collections.abc import Sequence

from sluice.config import host_settings
from sluice.executors.local.checkouts import Checkout
from sluice.executors.local.environment import (
    cargo,
    editables,
    npm_links,
    package_managers,
    trust,
    variables,
)
from sluice.executors.local.environment.draft import Environment
from sluice.git.repository import Repository
from sluice.model.jobs import Job
from sluice.system import process_tree


def environment_for_checks(
    repo: Repository, job: Job, names: Sequence[str], checkout: Checkout
) -> dict[str, str]:
    """The whole environment of a run's checks. `names` is the policy's `env`.

    It writes the files that the variables name, beside a checkout that has been swept.
    """
    pinned = host_settings.read().env
    draft = Environment(repo, job, checkout, variables.inherited(repo.common_dir, names, pinned))
    variables.leave_worktrees(draft, chosen={*names, *pinned})
    npm_links.redirect(draft)
    editables.redirect(draft)
    cargo.unshare_build_folders(draft)
    package_managers.confine_environments(draft)
    package_managers.forbid_links(draft)
    trust.extend_mise(draft)
    trust.extend_direnv(draft)
    own = {
        process_tree.MARKER: os.environ[process_tree.MARKER],
        "SLUICE_BASE": job.tip,
        "SLUICE_TARGET": job.target,
        "PWD": checkout.root,
        # If a check removes .git, git must not find a repository further up, such as the home's.
        "GIT_CEILING_DIRECTORIES": checkout.folder,
    }
    return draft.finish() | {name: value for name, value in own.items() if value}
