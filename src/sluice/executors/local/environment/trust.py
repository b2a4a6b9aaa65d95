"""Has mise and direnv trust the checkout where the user trusts a worktree of the repository.

The trust lasts for the run. Nothing is added to the user's own records.
"""

import os
import tomllib
from collections.abc import Collection
from typing import Any

from sluice.executors.local.environment.base import Environment, read, toml_value, write
from sluice.system.files import paths_in

_DIRENV_SETTINGS = ("direnv.toml", "config.toml")


def extend_mise(env: Environment) -> None:
    state = env.user_folder("MISE_STATE_DIR", _xdg(env, "STATE", ".local/state"), "mise")
    ignored = _link_targets(f"{state}/ignored-configs")
    records = {
        link: path
        for link, path in _link_targets(f"{state}/trusted-configs").items()
        if path not in ignored.values()
    }
    monorepos = [path for link, path in records.items() if os.path.exists(f"{link}.monorepo")]
    folders = [os.path.realpath(path) for path in _mise_folders(env)]
    trusted = {*filter(None, map(env.in_checkout, records.values()))}
    trusted |= _covered(env, [os.path.join(folder, "") for folder in folders + monorepos])
    if not trusted:
        return
    # The variable replaces the setting, so it repeats the setting's folders.
    env.vars["MISE_TRUSTED_CONFIG_PATHS"] = os.pathsep.join([*folders, *sorted(trusted)])
    # Trust given in this way covers the folders below too.
    if refused := {*filter(None, map(env.in_checkout, ignored.values()))} - trusted:
        env.vars["MISE_IGNORED_CONFIG_PATHS"] = os.pathsep.join(sorted(refused))


def extend_direnv(env: Environment) -> None:
    theirs = env.user_folder("DIRENV_CONFIG", _xdg(env, "CONFIG", ".config"), "direnv")
    paths = (f"{theirs}/{name}" for name in _DIRENV_SETTINGS)
    if (settings := _settings(next(filter(os.path.exists, paths), os.devnull))) is None:
        return
    whitelist = settings.pop("whitelist", {})
    prefixes, exact = (_paths(env, whitelist, key) for key in ("prefix", "exact"))
    data = os.path.join(_xdg(env, "DATA", ".local/share"), "direnv")
    files = [path for path in exact if env.worktrees.contain(path)] + _allowed_files(env, data)
    denied = {read(record).removesuffix("\n") for record in paths_in(f"{data}/deny")}
    allowed = {env.in_checkout(path) for path in files if path not in denied}
    covered = _covered(env, prefixes, denied={os.path.dirname(path) for path in denied})
    if not allowed and not covered:
        return
    settings["whitelist"] = {
        "prefix": [*prefixes, *(f"{folder}/" for folder in covered)],
        "exact": [*exact, *allowed],
    }
    env.vars["DIRENV_CONFIG"] = ours = env.make_folder("direnv")
    for path in paths_in(theirs):
        if (name := os.path.basename(path)) not in _DIRENV_SETTINGS:
            os.symlink(path, os.path.join(ours, name))
    write(os.path.join(ours, _DIRENV_SETTINGS[0]), "\n".join(_assignments(settings)))


def _covered(env: Environment, prefixes: list[str], denied: Collection[str] = ()) -> set[str]:
    """The checkout's folders whose counterparts in a worktree begin with one of `prefixes`."""
    if not prefixes:
        return set()
    roots = [root for root in env.worktree_roots if f"{root}/".startswith(tuple(prefixes))]
    folders = [*roots, *map(os.path.normpath, prefixes)]
    return {*filter(None, (env.in_checkout(path) for path in folders if path not in denied))}


def _mise_folders(env: Environment) -> list[str]:
    """Those in mise's setting `trusted_config_paths`."""
    if given := env.vars.get("MISE_TRUSTED_CONFIG_PATHS"):
        return [_expanded(env, path) for path in given.split(os.pathsep) if path]
    folder = env.user_folder("MISE_CONFIG_DIR", _xdg(env, "CONFIG", ".config"), "mise")
    main = env.vars.get("MISE_GLOBAL_CONFIG_FILE") or f"{folder}/config.toml"
    for path in (f"{folder}/config.local.toml", main, *sorted(paths_in(f"{folder}/conf.d"))[::-1]):
        if found := _paths(env, (_settings(path) or {}).get("settings"), "trusted_config_paths"):
            return found
    return []


def _allowed_files(env: Environment, data: str) -> list[str]:
    """The worktrees' files for which `direnv allow` still holds."""
    files = []
    for record in paths_in(f"{data}/allow"):
        if env.worktrees.contain(path := read(record).removesuffix("\n")):
            import hashlib  # slow to import, and seldom needed

            digest = hashlib.sha256(os.fsencode(f"{path}\n{read(path)}")).hexdigest()
            if digest == os.path.basename(record):
                files.append(path)
    return files


def _link_targets(folder: str) -> dict[str, str]:
    return {link: os.readlink(link) for link in paths_in(folder) if os.path.islink(link)}


def _xdg(env: Environment, kind: str, usual: str) -> str:
    return env.user_folder(f"XDG_{kind}_HOME", usual)


def _settings(path: str) -> dict[str, Any] | None:
    """None if the file is malformed, which the tool itself will report."""
    try:
        return tomllib.loads(read(path))
    except tomllib.TOMLDecodeError:
        return None


def _paths(env: Environment, table: object, key: str) -> list[str]:
    paths = table.get(key) if isinstance(table, dict) else None
    listed = paths if isinstance(paths, list) else []
    return [_expanded(env, path) for path in listed if path and isinstance(path, str)]


def _expanded(env: Environment, path: str) -> str:
    return env.home + path[1:] if path.startswith("~/") else path


def _assignments(table: dict[str, Any]) -> list[str]:
    """As TOML. Direnv's settings are plain values, and tables of them."""
    lines = [f"{key} = {toml_value(v)}" for key, v in table.items() if not isinstance(v, dict)]
    for name, inner in table.items():
        if isinstance(inner, dict):
            lines += [f"[{name}]", *_assignments(inner)]
    return lines
