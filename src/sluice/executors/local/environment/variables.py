"""The variables that checks inherit: few, so that it matters little who started the driver."""

import os
import re
from collections.abc import Collection, Mapping, Sequence

from sluice.config import host_settings
from sluice.executors.local.environment.base import Environment, Worktrees
from sluice.git import shell_overrides
from sluice.git.process import REPOSITORY_VARIABLES, call
from sluice.model.errors import SluiceError

_NAMES = """
PATH HOME USER LOGNAME SHELL TZ LANG LANGUAGE TMPDIR TMP TEMP
XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR
HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS
GIT_SSL_CAINFO NIX_SSL_CERT_FILE GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM
CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LD_LIBRARY_PATH PKG_CONFIG_PATH SDKROOT DEVELOPER_DIR
CARGO_HOME RUSTUP_HOME JAVA_HOME GRADLE_USER_HOME GEM_HOME GEM_PATH
GOROOT GOPATH GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOMODCACHE GOCACHE GOFLAGS
GOTOOLCHAIN PNPM_HOME NVM_DIR VOLTA_HOME PROTO_HOME PYENV_ROOT ASDF_DIR ASDF_DATA_DIR
MISE_DATA_DIR MISE_CONFIG_DIR MISE_STATE_DIR MISE_GLOBAL_CONFIG_FILE MISE_TRUSTED_CONFIG_PATHS
DIRENV_CONFIG WORKON_HOME PYTHONUSERBASE
"""
_USUAL = frozenset(_NAMES.split())
_USUAL_PREFIXES = ("LC_", "PIP_", "UV_", "NPM_CONFIG_", "npm_config_", "YARN_", "COREPACK_")
# These say where to install, which would be one place for all checkouts and the user too.
_UNUSUAL = ("UV_PROJECT_ENVIRONMENT", "PIP_TARGET", "npm_config_local_prefix")
_SECRET_ENDINGS = ("_PUBLISH_TOKEN", "_PUBLISH_PASSWORD")
_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON")
_NEVER = ("SLUICE_STORE", *REPOSITORY_VARIABLES)
# One path among other words: in a list, after an option such as -I or -modfile=, or in a URL.
_PATH_IN_TEXT = r"""(?:^|(?<=[\s=:,'"])|(?<=-[IL])|(?<=file://))(/(?!/)[^\s:,'"]*)"""


def inherited(common_dir: str, names: Sequence[str], pinned: Mapping[str, str]) -> dict[str, str]:
    """The usual variables, those in `names`, and the host's `pinned` values."""
    own = shell_overrides.removed(os.environ)
    chosen = {name: value for name, value in own.items() if name in names or _is_usual(name)}
    env = {name: value for name, value in {**chosen, **pinned}.items() if name not in _NEVER}
    for name in names:
        if name not in env:
            raise SluiceError("setup", _missing(name))
    worktrees = Worktrees(common_dir)
    for name in [name for name in env if name.endswith("PATH") or name in _ENVIRONMENTS]:
        # An editable install there would test the submitter's files, not the combination.
        entries = [
            entry for entry in env.pop(name).split(os.pathsep) if not worktrees.contain(entry)
        ]
        if entries:
            env[name] = os.pathsep.join(entries)
    return env


def leave_worktrees(env: Environment, chosen: Collection[str]) -> None:
    """Point at the checkout each variable that names something tracked in a worktree.

    One that names something untracked there is dropped, unless the user has `chosen` to pass it.
    """
    if env.worktrees.contain(env.home):
        return  # a repository of dotfiles, which holds every tool's own folder
    # `inherited` has already filtered the search paths.
    for name in [name for name in env.vars if not name.endswith("PATH")]:
        value = env.vars.pop(name)
        # Every second piece is a path. A value that is one whole path may have spaces in it.
        pieces = ["", value] if os.path.exists(value) else re.split(_PATH_IN_TEXT, value)
        is_kept = True
        for index in range(1, len(pieces), 2):
            if found := env.worktrees.split(pieces[index]):
                if _is_tracked(env, found[1]):
                    pieces[index] = env.checkout.root + found[1]
                else:
                    is_kept = name in chosen
        if is_kept:
            env.vars[name] = "".join(pieces)


def _is_tracked(env: Environment, path: str) -> bool:
    name = f"{env.job.commit}:{path.removeprefix('/')}"
    return not call(env.repo.common_dir, "rev-parse", "-q", "--verify", name, ok=(0, 1)).code


def _is_usual(name: str) -> bool:
    usual = name in _USUAL or name.startswith(_USUAL_PREFIXES)
    return usual and name not in _UNUSUAL and not name.endswith(_SECRET_ENDINGS)


def _missing(name: str) -> str:
    if name in _NEVER:
        return f"{name} is never passed to checks; remove it from `env` in the policy"
    return (
        f"the policy's `env` names {name}, which has no value here; "
        f"give it one under [env] in {host_settings.settings_path()}"
    )
