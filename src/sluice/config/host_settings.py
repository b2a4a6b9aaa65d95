"""The user's settings for this machine."""

import os
from collections.abc import Mapping
from typing import NamedTuple, NoReturn

from sluice.model.errors import SluiceError
from sluice.system import host

_DEFAULT_LEASE = 30


class HostSettings(NamedTuple):
    max_runs: int
    env: Mapping[str, str]
    store_url: str | None
    lease: int


def settings_path() -> str:
    return os.path.join(host.config_dir(), "config.toml")


def read() -> HostSettings:
    path, default_runs = settings_path(), max(2, host.cores())
    store_url = os.environ.get("SLUICE_STORE") or None
    if not os.path.exists(path):
        return HostSettings(default_runs, {}, store_url, _DEFAULT_LEASE)

    from sluice.config.toml_table import TomlTable

    def refuse(problem: str) -> NoReturn:
        raise SluiceError("bad-settings", f"{path}: {problem}", [f"$EDITOR {path}"])

    with open(path, "rb") as file:
        root = TomlTable.parse(file.read(), refuse).allow(("runs", "env", "store"))
    max_runs = root.table("runs").allow(("max",)).count("max", 0, 1024)
    env, store = root.table("env"), root.table("store").allow(("url", "lease"))
    return HostSettings(
        max_runs=default_runs if max_runs is None else max_runs,
        env={key: "" if value == "" else env.text(key) or "" for key, value in env.values.items()},
        store_url=store_url or store.text("url"),
        lease=store.duration("lease") or _DEFAULT_LEASE,
    )


def no_slots() -> SluiceError:
    path = settings_path()
    message = f"[runs] max is 0 in {path} and there is no other host, so no check can start"
    return SluiceError("no-slots", message, [f"$EDITOR {path}"])
