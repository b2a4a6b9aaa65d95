"""Finds and calls an outside runner's program."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sluice.model import text
from sluice.runners.interruption import FROM_OUTSIDE, Interruption, killer
from sluice.runners.protocol import CannotPlan, NoVerdict, Workspace
from sluice.runners.relay import say

_REPORT_GRACE = 1.5
"""Seconds that a runner which was told to stop gets for writing its report."""


class ToolExit(NamedTuple):
    code: int
    interrupted: float | None = None
    """When the run was told to stop, if it was."""

    def __str__(self) -> str:
        signal = killer(self.code)
        return f"was ended by {signal}" if signal else f"exited with {self.code}"


class Refusal(CannotPlan):
    """The runner answered a question with an error."""

    def __init__(self, command: str, said: str) -> None:
        super().__init__(f"{command} failed: {_gist(said)}")
        self.said = text.plain(said[-20_000:]).rstrip()


class Tool:
    def __init__(self, name: str, workspace: Workspace, settings: Mapping[str, str]) -> None:
        self.name, self._root = name, workspace.root
        # Inherited from a task that runs sluice, they would aim the runner at another tree.
        self._env = {
            key: value
            for key, value in workspace.env.items()
            if key in workspace.policy.env or not key.startswith(f"{name.upper()}_")
        }
        folders = [os.path.join(self._root, "node_modules", ".bin"), self._env.get("PATH", "")]
        self._env |= {"PATH": os.pathsep.join(filter(None, folders)), **settings}
        program = shutil.which(name, path=self._env["PATH"])
        if not program:
            raise CannotPlan(
                f"{name} is not in the checkout's node_modules or on PATH; "
                'install it with `setup` in the policy, such as setup = "npm ci"'
            )
        self._program = program

    def version(self, oldest: tuple[int, int], newest_major: int | None = None) -> str:
        said = self._ask(["--version"])
        if not (found := re.search(r"(\d+)\.(\d+)\.\d+", said)):
            raise CannotPlan(f"`{self.name} --version` gave no version: {_gist(said)}")
        major, minor = int(found[1]), int(found[2])
        if (major, minor) < oldest or major > (newest_major or major):
            newest = f"to {newest_major}.x" if newest_major else "or newer"
            raise CannotPlan(
                f"{self.name} {found[0]} is not supported; use {oldest[0]}.{oldest[1]} {newest}"
            )
        return found[0]

    def json(self, *args: str, input: str = "", env: Mapping[str, str] | None = None) -> Any:
        said = self._ask(args, input, env)
        # Plugins and version managers print their own lines around the document.
        for opening in re.finditer(r"^[\[{]", said, re.MULTILINE):
            with contextlib.suppress(ValueError):
                return json.JSONDecoder().raw_decode(said, opening.start())[0]
        raise NoVerdict(f"`{self.name} {args[0]}` gave no whole answer: {_gist(said)}")

    @contextlib.contextmanager
    def asking(self, version: str) -> Iterator[None]:
        """Around the questions of a plan, and the reading of their answers."""
        try:
            yield
        except Refusal as refusal:
            say(f"{self.name} says:\n{refusal.said}")
            raise
        except (KeyError, TypeError) as error:
            raise CannotPlan(
                f"{self.name} {version} describes its tasks in a form that sluice does not know "
                f"({error!r}); use another version, or [tests] command"
            ) from None

    def execute(self, args: Sequence[str]) -> ToolExit:
        """Run it with its output going to the log."""
        with Interruption() as interruption:
            process = self._start(args, stdin=subprocess.DEVNULL, stdout=1, stderr=1)
            try:
                code = process.wait()
                if code < 0:
                    # Only npm's wrapper may have died, and the program under it still be going.
                    _signal_until_gone(process.pid, signal.SIGTERM, _REPORT_GRACE)
            finally:
                _signal_until_gone(process.pid, signal.SIGKILL, 0)
        return ToolExit(code, interruption.happened)

    def _ask(
        self, args: Sequence[str], input: str = "", env: Mapping[str, str] | None = None
    ) -> str:
        pipe = subprocess.PIPE
        process = self._start(args, env, stdin=pipe, stdout=pipe, stderr=pipe)
        out, err = (data.decode(errors="replace") for data in process.communicate(input.encode()))
        code, command = process.returncode, f"`{self.name} {args[0]}`"
        # moon's npm wrapper exits with 0 when the program under it is killed.
        if killer(code) or code - 128 in FROM_OUTSIDE or not (code or out):
            raise NoVerdict(f"{command} was ended before it answered")
        if code:
            raise Refusal(command, out + err)
        return out

    def _start(
        self, args: Sequence[str], env: Mapping[str, str] | None = None, **streams: Any
    ) -> "subprocess.Popen[bytes]":
        argv, env = [self._program, *args], {**self._env, **(env or {})}
        try:
            return subprocess.Popen(argv, cwd=self._root, env=env, process_group=0, **streams)
        except OSError as error:
            raise CannotPlan(f"{self._program} cannot be started: {error.strerror}") from None


def require_settings(workspace: Workspace, *names: str) -> None:
    """Without them at the root, a runner would look for a workspace in the folders above."""
    if not any(os.path.exists(os.path.join(workspace.root, name)) for name in names):
        runner = workspace.policy.runner
        raise CannotPlan(f'runner = "{runner}" needs {names[0]} at the root of the repository')


def _gist(output: str) -> str:
    lines = [line for line in text.plain(output[-20_000:]).splitlines() if "WARN" not in line]
    return " ".join(" ".join(lines).split())[:400] or "it printed nothing"


def _signal_until_gone(group: int, number: int, secs: float) -> None:
    deadline = time.monotonic() + secs
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        while time.monotonic() < deadline:
            time.sleep(0.02)
            os.killpg(group, 0)
