"""Has package managers copy from their caches.

Through a link, a check that patches a package would patch it for every later run, and the user.
"""

from sluice.runs.environment.draft import Draft

_SETTINGS = {
    "UV_LINK_MODE": "copy",  # "clone" falls back to hard links
    "pnpm_config_package_import_method": "copy",
    "pnpm_config_enable_global_virtual_store": "false",
    "BUN_INSTALL_GLOBAL_STORE": "0",
    "YARN_NM_MODE": "classic",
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


def forbid_links(draft: Draft) -> None:
    # pnpm and yarn read a name in either case, and older pnpm reads it without the first letter.
    ours = {form for name in _SETTINGS for form in (name.lower(), name.replace("pnpm", "npm"))}
    for name in [name for name in draft.env if name.lower() in ours]:
        del draft.env[name]
    draft.env |= _SETTINGS
    for program, options in _OPTIONS.items():
        if draft.has_program(program):
            draft.wrap(program, program, _WHEN_INSTALLING.format(options=options))
