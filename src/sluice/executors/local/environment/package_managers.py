"""Has package managers install only into the run's own files.

Through a link to a cache, a check that patches a package would patch it for every later run, and
the user. An environment outside the checkout would keep a dependency that a branch has dropped.
"""

from sluice.executors.local.environment.draft import Environment, read
from sluice.git.process import call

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


def confine_environments(draft: Environment) -> None:
    draft.env |= {
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "PIPENV_VENV_IN_PROJECT": "1",
        "PDM_VENV_IN_PROJECT": "true",
        "HATCH_DATA_DIR": draft.make_folder("hatch"),
    }


def forbid_links(draft: Environment) -> None:
    settings = _SETTINGS | ({"YARN_NM_MODE": "classic"} if _yarn_would_link(draft) else {})
    # pnpm and yarn read a name in either case, and older pnpm reads it without the first letter.
    ours = {form for name in settings for form in (name.lower(), name.replace("pnpm", "npm"))}
    for name in [name for name in draft.env if name.lower() in ours]:
        del draft.env[name]
    draft.env |= settings
    for program, options in _OPTIONS.items():
        draft.wrap(program, program, _WHEN_INSTALLING.format(options=options))


def _yarn_would_link(draft: Environment) -> bool:
    """It does so only when told to. Yarn 2 has no such setting, and would refuse the variable."""
    if not (draft.find_program("yarn") or "yarn" in draft.job.policy):
        return False
    ask = ("cat-file", "blob", f"{draft.job.commit}:.yarnrc.yml")
    projects = call(draft.repo.common_dir, *ask, ok=(0, 128)).out
    settings = [projects, read(f"{draft.home}/.yarnrc.yml"), *draft.env.values()]
    return any("hardlinks-global" in text for text in settings)
