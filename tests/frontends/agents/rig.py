"""Runs a real agent client against the mock model.

`play` starts this file again in new network and process namespaces, where the system allows them:
the first cuts the client off from all but the model, and the second takes its daemons down with it.
The operator's steps are:

    {"shell": "command"}   run a command in the worktree
    {"ask": "prompt"}      one headless run of the client
    {"open": true}         start the interactive client under tmux
    {"type": "text"}       type a line
    {"key": "Enter"}       press a key
    {"expect": "regex"}    wait until the screen shows it
"""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.frontends.agents.mock_model import MockModel
from tests.project import ROOT, TOOLS, eventually, installed

BIN = TOOLS / "clients/node_modules/.bin"
KEY = "dummy-key-for-the-mock-model"


class Played(NamedTuple):
    heard: list
    """What the model was told, request by request."""
    screen: str


def play(client, worktree, model, operator):
    assert (BIN / client).exists(), "run `make tools` first"
    home = Path(os.environ["HOME"])
    script, result = home / "script.json", home / "played.json"
    steps = {"client": client, "model": model, "operator": operator}
    script.write_text(json.dumps(steps | {"worktree": str(worktree.path.resolve())}))
    programs = [sys.executable, *map(installed, ("node", "git", "tmux"))]
    path = [BIN, TOOLS / "bin", *map(os.path.dirname, programs), "/usr/bin:/bin:/usr/sbin:/sbin"]
    # Sockets go here, and their paths must be short.
    with tempfile.TemporaryDirectory(prefix="rig", dir="/tmp") as scratch:
        env = {
            "HOME": str(home),
            "TMPDIR": scratch,
            "PATH": ":".join(map(str, path)),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        inside = [sys.executable, "-m", "tests.frontends.agents.rig", str(script), str(result)]
        with open(home / "rig.log", "w") as log:
            argv = [*_isolation(), *inside]
            done = subprocess.run(argv, cwd=ROOT, env=env, stdout=log, stderr=log, timeout=170)
    assert done.returncode == 0, (home / "rig.log").read_text()
    return Played(**json.loads(result.read_text()))


@functools.cache
def _isolation():
    unshare = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    unshare += ["--map-root-user"] if os.geteuid() else []
    # Codex keeps its daemon's sockets in this folder, whatever HOME and TMPDIR say.
    sockets = "/tmp/codex-daemon-0"
    prepare = (
        f"PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && mkdir -p -m 700 {sockets}"
        f' && mount -t tmpfs -o mode=700 tmpfs {sockets} && "$@"; exit $?'
    )
    argv = [*unshare, "sh", "-c", prepare, "sh"]
    allowed = shutil.which("unshare") and not subprocess.run([*argv, "true"]).returncode
    return argv if allowed else []


def _write(name, content):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))


def _claude(folders, url):
    _write(".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    _write(
        ".claude.json",
        {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {folder: {"hasTrustDialogAccepted": True} for folder in folders},
        },
    )
    off = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_AUTOUPDATER"
    os.environ.update(
        dict.fromkeys(off.split(), "1"), ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY=KEY
    )
    return ["claude", "--permission-mode", "default"], ["-p"]


def _codex(folders, url):
    config = f"""\
model = "mock-model"
model_provider = "mock"
approval_policy = "never"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false, daemon_updates = false }}

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_API_KEY"

[sandbox_workspace_write]
exclude_slash_tmp = true  # or the test's whole repository would be open to the sandbox
"""
    trust = (f'\n[projects.{json.dumps(folder)}]\ntrust_level = "trusted"\n' for folder in folders)
    _write(".codex/config.toml", config + "".join(trust))
    os.environ.update(MOCK_API_KEY=KEY)
    return ["codex"], ["exec", "--dangerously-bypass-hook-trust"]


def _gemini(folders, url):
    _write(".gemini/trustedFolders.json", dict.fromkeys(folders, "TRUST_FOLDER"))
    _write(
        ".gemini/settings.json",
        {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "model": {"name": "gemini-2.5-pro"},
        },
    )
    os.environ.update(GOOGLE_GEMINI_BASE_URL=url, GEMINI_API_KEY=KEY)
    return ["gemini", "--approval-mode", "yolo"], ["-p"]


def _tmux(*args):
    argv = ["tmux", "-u", "-f", os.devnull, "-S", f"{os.environ['TMPDIR']}/tmux", *args]
    return subprocess.run(argv, capture_output=True, text=True).stdout


def _screen():
    return re.sub(r"\n{3,}", "\n\n", _tmux("capture-pane", "-p", "-S", "-200")).strip()


def _operate(step, program, headless):
    match step:
        case {"shell": command}:
            subprocess.run(command, shell=True, check=True, timeout=90)
        case {"ask": prompt}:
            argv = [*program, *headless, prompt]
            subprocess.run(argv, stdin=subprocess.DEVNULL, check=True, timeout=150)
        case {"open": True}:
            _tmux("new-session", "-d", "-x", "80", "-y", "70", shlex.join(program))
        case {"type": text}:
            _tmux("send-keys", "-l", text)
            eventually(lambda: text in _screen())
            time.sleep(0.6)  # an Enter that comes at once is taken for part of a paste
            _tmux("send-keys", "Enter")
        case {"key": key}:
            _tmux("send-keys", key)
        case {"expect": pattern}:
            eventually(lambda: re.search(pattern, _screen()) or time.sleep(0.2), timeout=90)
        case _:
            raise ValueError(f"unknown step: {step}")


def _inside(script, result):
    os.chdir(script["worktree"])
    listed = subprocess.check_output(["git", "worktree", "list", "--porcelain"], text=True)
    model = MockModel(script["model"])
    # Where there is no namespace, this keeps the clients off the network: the mock refuses it.
    os.environ.update(HTTPS_PROXY=model.url, NO_PROXY="127.0.0.1,localhost")
    prepare = {"claude": _claude, "codex": _codex, "gemini": _gemini}[script["client"]]
    program, headless = prepare(re.findall(r"^worktree (.*)", listed, re.MULTILINE), model.url)
    try:
        for step in script["operator"]:
            _operate(step, program, headless)
        result.write_text(json.dumps({"heard": model.heard, "screen": _screen()}))
    finally:
        print(_screen(), *(f"heard: {text[-1500:]}" for text in model.heard), sep="\n")
        _tmux("kill-server")


if __name__ == "__main__":
    _inside(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
