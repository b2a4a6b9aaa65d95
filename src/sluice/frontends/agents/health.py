"""The checks of `sluice doctor` on hooks and the ledger."""

import glob
import os
import shlex
import shutil
import time
from collections.abc import Iterator

from sluice.frontends.agents import faults, installing
from sluice.frontends.agents.client_settings import JsonSettings, SettingsFile
from sluice.frontends.agents.clients.registry import CLIENTS, load_client
from sluice.frontends.agents.ledger import SET_ASIDE, UNREADABLE, is_damage, ledger_path, reading
from sluice.git.repository import Repository
from sluice.model import durations
from sluice.model.errors import SluiceError
from sluice.model.text import one_line

_RECENT_SECS = 24 * 3600
_JUST_NOW_SECS = 600  # the hooks run in every folder, so being outside a repository is common
_ADVICE = {
    "not-a-repository": "that is harmless, unless the agent was meant to be in one",
    "bad-payload": "if it comes back, the client may be newer than this sluice",
    "usage": "the hook's command line is wrong",
    "ledger-unusable": "check that the state folder can be written and that nothing locks it",
    "wake": "the agent was not woken, and gets the outcome at its next prompt",
    "store-slow": "the box went without its queue rows",
}


def problems(repo: Repository) -> list[SluiceError]:
    hooks = (problem for name in CLIENTS for problem in _hooks(name))
    return [*_faults(repo), *_ledger(repo), *hooks]


def _faults(repo: Repository) -> Iterator[SluiceError]:
    for path, fault in faults.read(repo).items():
        recent = _JUST_NOW_SECS if fault.kind == "not-a-repository" else _RECENT_SECS
        if (age := time.time() - fault.at) < recent:
            text = f"`sluice hook {fault.client}` met a fault {durations.rough(age)} ago"
            message = "; ".join(filter(None, [f"{text}: {fault.message}", _ADVICE.get(fault.kind)]))
            steps = ["sluice setup --help"] if fault.kind == "usage" else []
            yield SluiceError(f"hook-{fault.kind}", one_line(message), [*steps, _rm(path)])


def _ledger(repo: Repository) -> Iterator[SluiceError]:
    path = ledger_path(repo)
    for aside in glob.glob(os.path.join(glob.escape(repo.state_dir), f"{SET_ASIDE}*.db")):
        message = (
            f"a hook found the ledger damaged and set it aside as {aside}; the clocks restarted"
        )
        yield SluiceError("ledger-set-aside", message, [_rm(aside) + "*"])
    try:
        with reading(repo) as ledger:
            ledger.verify()
    except UNREADABLE as error:
        if is_damage(error):
            message = f"{path} is damaged ({error}); it holds only clocks, and can be removed"
            yield SluiceError("ledger-damaged", one_line(message), [_rm(path) + "*"])
        else:
            steps = [f"ls -ld {shlex.quote(repo.state_dir)} {shlex.quote(path)}"]
            yield SluiceError("ledger-unusable", f"{path} cannot be read: {error}", steps)


def _hooks(name: str) -> Iterator[SluiceError]:
    client = load_client(name)
    path = client.settings_path()
    try:
        hooks = [*installing.installed(JsonSettings(SettingsFile(path)), name)]
    except (SluiceError, OSError):
        return  # the client itself reports settings that cannot be read
    for program in sorted({hook.program for hook in hooks}):
        if not shutil.which(os.path.expanduser(os.path.expandvars(program))):
            message = f"the hooks in {path} run {one_line(program)}, which is missing"
            yield SluiceError("hook-program-missing", message, [f"sluice setup {name}"])
    if hooks and (missing := client.hooks("").keys() - {hook.event for hook in hooks}):
        message = f"{path} lacks the hooks that this sluice needs for {', '.join(sorted(missing))}"
        yield SluiceError("hooks-outdated", message, [f"sluice setup {name}"])


def _rm(path: str) -> str:
    return f"rm {shlex.quote(path)}"
