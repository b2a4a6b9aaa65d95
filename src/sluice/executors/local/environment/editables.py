"""Sends Python to the checkout where an editable install would send it to a worktree.

Only then is PYTHONPATH set. It would defeat a Makefile's `PYTHONPATH ?= src` for everybody else.
"""

import os
import re
import shlex
from collections.abc import Iterator
from urllib.parse import unquote

from sluice.executors.local.environment.base import Environment, read, write
from sluice.system.files import paths_in

_SITECUSTOMIZE = os.path.join(os.path.dirname(__file__), "sitecustomize.py")
# Each folder in these is an environment. The variable, if set, replaces the path in the home.
_COLLECTIONS = (
    ("PYENV_ROOT", ".pyenv", "versions"),
    ("WORKON_HOME", ".virtualenvs", ""),
    ("ASDF_DATA_DIR", ".asdf", "installs/python"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs/python"),
    ("", "Library/Python", ""),
)
_PROGRAM_IN_POLICY = r"""(?:~|\$HOME|\$\{HOME\})?/[^\s'"=:]*(?=/bin/)"""
_PYTHON_SCRIPT = r"#!(.*python|/bin/sh\n'''exec')"
# For a command that sets its own PYTHONPATH.
_PUT_FIRST = """case $PYTHONPATH: in
{folder}:*) ;;
*) export PYTHONPATH={folder}"${{PYTHONPATH:+:$PYTHONPATH}}" ;;
esac"""


def redirect(env: Environment) -> None:
    # A `setup` that installs into a shared environment points it at whichever checkout ran last.
    pool = os.path.dirname(env.checkout.folder)
    prefixes: set[str] = set()
    roots: set[str] = set()
    for prefix in _environments(env):
        for path in _installed_from(prefix):
            found = env.worktrees.split(path)
            if found or path.startswith(f"{pool}/"):
                prefixes.add(prefix)
                roots.update(found[:1] if found else ())
    if not prefixes:
        return
    folder = env.make_folder("python")
    write(os.path.join(folder, "sitecustomize.py"), read(_SITECUSTOMIZE))
    roots = {os.path.realpath(root) for root in (*roots, *env.worktree_roots)}
    write(os.path.join(folder, "roots"), "\0".join([env.checkout.root, *roots]))
    env.vars["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, env.vars.get("PYTHONPATH")]))
    programs = {"python", "python3", *(name for p in prefixes for name in _python_programs(p))}
    for name in programs:
        env.wrap("python", name, _PUT_FIRST.format(folder=shlex.quote(folder)))


def _environments(env: Environment) -> set[str]:
    """The prefixes of the Python environments that a check is likely to use."""
    prefixes = [os.path.dirname(folder.rstrip("/")) for folder in env.path]
    prefixes += [env.vars.get(name, "") for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    prefixes.append(env.user_folder("PYTHONUSERBASE", ".local"))
    prefixes += read(f"{env.home}/.conda/environments.txt").splitlines()
    for variable, usual, inner in _COLLECTIONS:
        prefixes += paths_in(os.path.join(env.user_folder(variable, usual), inner))
    for path in re.findall(_PROGRAM_IN_POLICY, env.job.policy):
        prefixes.append(path if path.startswith("/") else env.home + path[path.index("/") :])
    return {os.path.realpath(prefix) for prefix in set(prefixes) if os.path.isabs(prefix)}


def _installed_from(prefix: str) -> Iterator[str]:
    """The paths that an environment's installs name."""
    for library in paths_in(f"{prefix}/lib"):
        if not os.path.basename(library).startswith(("python", "pypy")):
            continue
        for site in (f"{library}/site-packages", f"{library}/dist-packages"):
            for entry in paths_in(site):
                if entry.endswith(".dist-info"):
                    if os.access(origin := f"{entry}/direct_url.json", os.F_OK):
                        yield from map(unquote, re.findall(r'"file://([^"]*)', read(origin)))
                elif entry.endswith(".pth"):
                    lines = map(str.rstrip, read(entry).splitlines())
                    yield from (f"{site}/{x}" if x[0] == "." else x for x in lines if x)


def _python_programs(prefix: str) -> Iterator[str]:
    for path in paths_in(f"{prefix}/bin"):
        name = os.path.basename(path)
        if re.fullmatch(r"(python|pypy)[\d.]*", name) or re.match(_PYTHON_SCRIPT, read(path, 512)):
            yield name
