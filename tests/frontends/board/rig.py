"""The board's server, a real browser, a real terminal, and agents to watch."""

import contextlib
import fcntl
import http.client
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios
import uuid
from urllib.parse import urlsplit

import pyte

from tests.project import SLUICE, Project, eventually, installed

_OFFLINE = ("background-networking", "component-update", "sync", "quic")


def chromium(playwright):
    path = installed("chromium")
    flags = ["--no-first-run", *(f"--disable-{feature}" for feature in _OFFLINE)]
    return playwright.chromium.launch(executable_path=path, args=flags)


class Server:
    def __init__(self, project, port=0):
        options = () if port is None else ("--port", port)
        self.process = project.spawn("board", "--web", "--json", *options)
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.port, self.token = urlsplit(self.url).port, urlsplit(self.url).path.strip("/")

    def open(self, address="", path=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("GET", path or f"/{self.token}/{address}", headers=headers)
        return connection.getresponse()

    def get(self, address="", status=200, **options):
        with self.open(address, **options) as response:
            text = response.read().decode()
        assert response.status == status, text
        return text

    def stop(self):
        self.process.terminate()
        assert self.process.communicate(timeout=30)[1] == ""


class Session(Project):
    """An agent in a worktree. It sends the hooks what its client would; no client is started."""

    def __init__(self, worktree, client="claude"):
        self.id, self._client = str(uuid.uuid4()), client
        variable = {"claude": "CLAUDE_CODE_SESSION_ID", "codex": "CODEX_SESSION_ID"}[client]
        super().__init__(worktree.path, worktree.env | {variable: self.id})
        self._hook("SessionStart", source="startup")

    def begin_turn(self):
        self._hook("UserPromptSubmit", prompt="Carry on")
        return self

    def end_turn(self):
        self._hook("Stop", stop_hook_active=False)

    def _hook(self, event, **fields):
        payload = {"hook_event_name": event, "session_id": self.id, "cwd": str(self.path)}
        self.sluice("hook", self._client, input=json.dumps(payload | fields))


class Terminal:
    """A program on a pseudo-terminal of its own, and the screen that a user would see."""

    def __init__(self, project, *args, program=SLUICE, size=(80, 24), env=None):
        self.screen, self.output = pyte.Screen(*size), b""
        self._stream = pyte.ByteStream(self.screen)
        self._master, self.device = pty.openpty()
        self.resize(*size)
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [program, *map(str, args)],
            cwd=project.path,
            env=inherited | project.env | {"TERM": "xterm-256color"} | (env or {}),
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.device),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        os.close(self._master)
        os.close(self.device)
        self.process.wait()

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._master, keys.encode())

    def text(self):
        with contextlib.suppress(OSError):
            while select.select([self._master], [], [], 0.02)[0]:
                if not (data := os.read(self._master, 1 << 16)):
                    break
                self.output += data
                self._stream.feed(data)
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def shows(self, pattern):
        try:
            return eventually(lambda: re.search(pattern, self.text(), re.MULTILINE), 30)
        except AssertionError:
            raise AssertionError(f"no {pattern!r} in:\n{self.text()}") from None

    def exit_code(self):
        eventually(lambda: [self.text(), self.process.poll()][1] is not None)
        return self.process.returncode
