"""Has package managers install only into the run's own files.

Through a link to a cache, a check that patches a package would patch it for every later run, and
the user. An environment outside the checkout would keep a dependency that a branch has dropped.
"""

import os
import shlex

from sluice.executors.local.environment.base import Environment, read
from sluice.git.process import call
from sluice.system.files import paths_in

_SETTINGS = {
    "UV_LINK_MODE": "copy",  # "clone" falls back to hard links
    "pnpm_config_package_import_method": "copy",
    "pnpm_config_enable_global_virtual_store": "false",
    "BUN_INSTALL_GLOBAL_STORE": "0",
}
# These have variables too, but others read them. npm warns of the npm_config_* that pnpm 10 needs,
# and a program compiled by bun 1.2 takes BUN_OPTIONS for its own arguments.
_OPTIONS = {
    "pnpm": "--config.package-import-method=copy --config.enable-global-virtual-store=false",
    "bun": "--backend=copyfile",
}
_WHEN_INSTALLING = """for word do
    case $word in
    install | i | ci | install-test | it | add | update | up | fetch | deploy)
        set -- {options} "$@"; break ;;
    esac
done"""


def confine_environments(env: Environment) -> None:
    env.vars |= {
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "PIPENV_VENV_IN_PROJECT": "1",
        "PDM_VENV_IN_PROJECT": "true",
        "HATCH_DATA_DIR": env.make_folder("hatch"),
    }


def forbid_links(env: Environment) -> None:
    settings = _SETTINGS | ({"YARN_NM_MODE": "classic"} if _yarn_would_link(env) else {})
    # pnpm and yarn read a name in either case, and older pnpm reads it without the first letter.
    ours = {form for name in settings for form in (name.lower(), name.replace("pnpm", "npm"))}
    for name in [name for name in env.vars if name.lower() in ours]:
        del env.vars[name]
    env.vars |= settings
    for program, options in _OPTIONS.items():
        env.wrap(program, program, _WHEN_INSTALLING.format(options=options))


def _yarn_would_link(env: Environment) -> bool:
    """It does so only when told to. Yarn 2 has no such setting, and would refuse the variable."""
    if not (env.find_program("yarn") or "yarn" in env.job.policy):
        return False
    ask = ("cat-file", "blob", f"{env.job.commit}:.yarnrc.yml")
    projects = call(env.repo.common_dir, *ask, ok=(0, 128)).out
    settings = [projects, read(f"{env.home}/.yarnrc.yml"), *env.vars.values()]
    return any("hardlinks-global" in text for text in settings)


def redirect_npm_links(env: Environment) -> None:
    """Commands that `npm link` put on PATH must run the checkout's files, not a worktree's."""
    for folder in env.path:
        if not _has_linked_package(env, os.path.dirname(folder)):
            continue
        for link in filter(os.path.islink, paths_in(folder)):
            if program := env.in_checkout(link):
                # `npm link` makes the worktree's file executable, which the commit's may not be.
                run = f'{shlex.quote(program)} "$@"'
                script = (
                    f"#!/bin/sh\n[ -x {shlex.quote(program)} ] && exec {run}\nexec node {run}\n"
                )
                env.add_program("npm", os.path.basename(link), script)


def _has_linked_package(env: Environment, prefix: str) -> bool:
    packages = paths_in(os.path.join(prefix, "lib/node_modules"))
    scopes = [path for path in packages if os.path.basename(path).startswith("@")]
    packages += [path for scope in scopes for path in paths_in(scope)]
    return any(os.path.islink(path) and env.worktrees.contain(path) for path in packages)
