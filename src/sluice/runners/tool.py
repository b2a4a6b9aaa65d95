"""Finds and calls an outside runner's program, which has the runner's name."""

import contextlib
import json
import os
import re
import shutil
import signal
import time
from collections.abc import Iterator, Mapping, Sequence
from subprocess import PIPE, Popen
from typing import Any, NamedTuple

from sluice.model import text
from sluice.runners.protocol import CannotPlan, NoVerdict, Workspace
from sluice.runners.relay import say
from sluice.runners.spawn import FROM_OUTSIDE, Interruption, killing_signal, spawn
from sluice.system.processes import signal_group

_REPORT_GRACE = 1.5
"""Seconds for a stopped runner to write its report. The supervisor kills the job after two."""


class ToolExit(NamedTuple):
    code: int
    interrupted: float | None = None
    """When the run was told to stop, if it was."""

    @property
    def was_killed(self) -> bool:
        """It died before it could report, so any report is from a task that called it again."""
        return self.code < 0 and not self.interrupted

    def __str__(self) -> str:
        signal = killing_signal(self.code)
        return f"was ended by {signal}" if signal else f"exited with {self.code}"


class QueryFailed(CannotPlan):
    def __init__(self, command: str, output: str) -> None:
        super().__init__(f"{command} failed: {_gist(output)}")
        self.output = text.plain(output[-20_000:]).rstrip()


class Tool:
    def __init__(self, workspace: Workspace, extra_env: Mapping[str, str]) -> None:
        name = workspace.policy.runner
        self.name, self._root = name, workspace.root
        # If a task runs sluice, the outer runner's variables would point this one at another tree.
        self._env = {
            key: value
            for key, value in workspace.env.items()
            if key in workspace.policy.env or not key.startswith(f"{name.upper()}_")
        }
        folders = [os.path.join(self._root, "node_modules", ".bin"), self._env.get("PATH", "")]
        self._env |= {"PATH": os.pathsep.join(filter(None, folders)), **extra_env}
        program = shutil.which(name, path=self._env["PATH"])
        if not program:
            raise CannotPlan(
                f"{name} is not in the checkout's node_modules or on PATH; "
                'install it with `setup` in the policy, such as setup = "npm ci"'
            )
        self._program = program

    def version(self, oldest: tuple[int, int], newest_major: int | None = None) -> str:
        output = self._query(["--version"])
        if not (found := re.search(r"(\d+)\.(\d+)\.\d+", output)):
            raise CannotPlan(f"`{self.name} --version` gave no version: {_gist(output)}")
        major, minor = int(found[1]), int(found[2])
        if (major, minor) < oldest or major > (newest_major or major):
            newest = f"to {newest_major}.x" if newest_major else "or newer"
            raise CannotPlan(
                f"{self.name} {found[0]} is not supported; use {oldest[0]}.{oldest[1]} {newest}"
            )
        return found[0]

    def json(self, *args: str, input: str = "", env: dict[str, str] | None = None) -> Any:
        output = self._query(args, input, env)
        # Plugins and version managers print their own lines around the document.
        for opening in re.finditer(r"^[\[{]", output, re.MULTILINE):
            with contextlib.suppress(ValueError):
                return json.JSONDecoder().raw_decode(output, opening.start())[0]
        raise NoVerdict(f"`{self.name} {args[0]}` gave no whole answer: {_gist(output)}")

    @contextlib.contextmanager
    def querying(self, version: str) -> Iterator[None]:
        """Logs a failed query's output, and turns an unexpected answer into CannotPlan."""
        try:
            yield
        except QueryFailed as failure:
            say(f"{self.name} says:\n{failure.output}")
            raise
        except (KeyError, TypeError) as error:
            raise CannotPlan(
                f"{self.name} {version} describes its tasks in a form that sluice does not know "
                f"({error!r}); use another version, or [tests] command"
            ) from None

    def execute(self, args: Sequence[str]) -> ToolExit:
        """Run it with its output going to the log."""
        with Interruption() as interruption:
            process = self._start(args)
            try:
                code = process.wait()
                if code < 0:
                    # Only npm's wrapper may have died, and the program under it still be running.
                    signal_group(process.pid, signal.SIGTERM)
                    _wait_for_group(process.pid)
            finally:
                signal_group(process.pid, signal.SIGKILL)
        return ToolExit(code, interruption.happened)

    def _query(
        self, args: Sequence[str], input: str = "", env: dict[str, str] | None = None
    ) -> str:
        process = self._start(args, env, stdin=PIPE, output=PIPE)
        out, err = (data.decode(errors="replace") for data in process.communicate(input.encode()))
        code, command = process.returncode, f"`{self.name} {args[0]}`"
        # moon's npm wrapper exits with 0 when the program under it is killed.
        if killing_signal(code) or code - 128 in FROM_OUTSIDE or not (code or out):
            raise NoVerdict(f"{command} was ended before it answered")
        if code:
            raise QueryFailed(command, out + err)
        return out

    def _start(
        self, args: Sequence[str], env: dict[str, str] | None = None, **streams: int
    ) -> Popen[bytes]:
        try:
            return spawn([self._program, *args], self._root, self._env | (env or {}), **streams)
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


def _wait_for_group(group: int) -> None:
    deadline = time.monotonic() + _REPORT_GRACE
    with contextlib.suppress(ProcessLookupError, PermissionError):
        while time.monotonic() < deadline:
            time.sleep(0.02)
            os.killpg(group, 0)
