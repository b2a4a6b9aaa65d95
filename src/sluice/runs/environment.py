"""The environment of a check: little of the driver's, so that it matters little who started it."""

import os
from collections.abc import Mapping, Sequence

from sluice import host
from sluice.errors import SluiceError
from sluice.git import repository
from sluice.git.process import REPOSITORY_VARIABLES
from sluice.runs import tree
from sluice.runs.checkouts import Checkout
from sluice.runs.model import Job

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
MISE_DATA_DIR
"""
_USUAL = frozenset(_NAMES.split())
_USUAL_PREFIXES = ("LC_", "PIP_", "UV_", "NPM_CONFIG_", "npm_config_", "YARN_", "COREPACK_")
# These say where to install, which would be one place for all checkouts and the user too.
_UNUSUAL = ("UV_PROJECT_ENVIRONMENT", "PIP_TARGET", "npm_config_local_prefix")
_SECRET_ENDINGS = ("_PUBLISH_TOKEN", "_PUBLISH_PASSWORD")
_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON")
_NEVER = ("SLUICE_STORE", *REPOSITORY_VARIABLES)


def for_checks(job: Job, names: Sequence[str], checkout: Checkout) -> dict[str, str]:
    """The whole environment of a run's checks. `names` is the policy's `env`."""
    return inherited(job.common_dir, names, host.settings().env) | {
        tree.MARKER: os.environ[tree.MARKER],
        "PWD": checkout.root,
        # If a check removes .git, git must not find a repository further up, such as the home's.
        "GIT_CEILING_DIRECTORIES": checkout.folder,
    }


def inherited(common_dir: str, names: Sequence[str], pinned: Mapping[str, str]) -> dict[str, str]:
    """The usual variables, those in `names`, and the host's `pinned` values."""
    chosen = {name: value for name, value in os.environ.items() if name in names or _is_usual(name)}
    env = {name: value for name, value in {**chosen, **pinned}.items() if name not in _NEVER}
    for name in names:
        if name not in env:
            raise SluiceError("setup", _missing(name))
    worktrees = _Worktrees(common_dir)
    for name in [name for name in env if name.endswith("PATH") or name in _ENVIRONMENTS]:
        # An editable install there would test the submitter's files, not the combination.
        entries = [entry for entry in env.pop(name).split(os.pathsep) if not worktrees.hold(entry)]
        if entries:
            env[name] = os.pathsep.join(entries)
    return env


def _is_usual(name: str) -> bool:
    usual = name in _USUAL or name.startswith(_USUAL_PREFIXES)
    return usual and name not in _UNUSUAL and not name.endswith(_SECRET_ENDINGS)


def _missing(name: str) -> str:
    if name in _NEVER:
        return f"{name} is never passed to checks; remove it from `env` in the policy"
    return (
        f"the policy's `env` names {name}, which has no value here; "
        f"give it one under [env] in {host.settings_path()}"
    )


class _Worktrees:
    """Tells the paths that lie in any worktree of one repository, however it is laid out."""

    def __init__(self, common_dir: str) -> None:
        self._common_dir = os.path.realpath(common_dir)
        self._known = {os.sep: False}

    def hold(self, path: str) -> bool:
        # As written too: a virtual environment in a worktree may be a link to elsewhere.
        return os.path.isabs(path) and any(
            map(self._under, {os.sep + path.strip(os.sep), os.path.realpath(path)})
        )

    def _under(self, folder: str) -> bool:
        if folder not in self._known:
            self._known[folder] = self._is_root(folder) or self._under(os.path.dirname(folder))
        return self._known[folder]

    def _is_root(self, folder: str) -> bool:
        try:
            has_git = os.path.exists(os.path.join(folder, ".git"))
            return has_git and repository.find(folder).common_dir == self._common_dir
        except (SluiceError, OSError):
            return False
