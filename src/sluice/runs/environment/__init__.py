"""The environment of a check: little of the driver's, and nothing of the user's worktrees."""

import os
from collections.abc import Sequence

from sluice import host
from sluice.git.repository import Repository
from sluice.runs import tree
from sluice.runs.checkouts import Checkout
from sluice.runs.environment import cargo, editables, npm_links, package_managers, trust, variables
from sluice.runs.environment.draft import Draft
from sluice.runs.model import Job


def for_checks(
    repo: Repository, job: Job, names: Sequence[str], checkout: Checkout
) -> dict[str, str]:
    """The whole environment of a run's checks. `names` is the policy's `env`.

    It writes the files that the variables name, beside a checkout that has been swept.
    """
    pinned = host.settings().env
    draft = Draft(repo, job, checkout, variables.inherited(repo.common_dir, names, pinned))
    variables.leave_worktrees(draft, chosen={*names, *pinned})
    npm_links.redirect(draft)
    editables.redirect(draft)
    cargo.unshare_build_folders(draft)
    package_managers.confine_environments(draft)
    package_managers.forbid_links(draft)
    trust.extend_mise(draft)
    trust.extend_direnv(draft)
    own = {
        tree.MARKER: os.environ[tree.MARKER],
        "SLUICE_BASE": job.tip,
        "SLUICE_TARGET": job.target,
        "PWD": checkout.root,
        # If a check removes .git, git must not find a repository further up, such as the home's.
        "GIT_CEILING_DIRECTORIES": checkout.folder,
    }
    return draft.finish() | {name: value for name, value in own.items() if value}
