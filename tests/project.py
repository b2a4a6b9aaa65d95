"""A real repository to test against, and the real command to drive it with."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools"
SLUICE = str(Path(sys.executable).with_name("sluice"))
POLICY = ".config/sluice.toml"


class Project:
    """One worktree. `branch` gives another of the same repository."""

    def __init__(self, path, env=None):
        self.path = Path(path)
        self.env = env or {}

    @classmethod
    def create(cls, path, *init_options):
        path.mkdir(parents=True)
        project = cls(path)
        project.git("init", "-q", *init_options)
        project.commit({"README": "hello\n"}, "Begin")
        return project

    def git(self, *args):
        done = self._run(["git", *args])
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def tip(self, ref="main"):
        return self.git("rev-parse", ref)

    def files(self, ref="main"):
        return set(self.git("ls-tree", "-r", "-z", "--name-only", ref).split("\0")) - {""}

    def write(self, files):
        """Write each file, or remove one whose content is None."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, message="Change"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.tip("HEAD")

    def policy(self, text):
        self.commit({POLICY: text}, "Set the policy")
        return self

    def branch(self, name, files=None, start="main"):
        """A new worktree on a new branch, with one commit: `files`, or a file named after it."""
        folder = name.replace("/", "-")
        worktree = Project(self.path.with_name(f"{self.path.name}-{folder}"), self.env)
        self.git("worktree", "add", "-q", "-b", name, str(worktree.path), start)
        worktree.commit(files or {f"{folder}.txt": "new\n"}, f"Work on {folder}")
        return worktree

    def sluice(self, *args, code=0, input="", env=None):
        """Run the command and check its exit code, unless `code` is None."""
        done = self._run([SLUICE, *map(str, args)], input, env)
        assert "Traceback" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"{done.returncode}: {done.stdout}{done.stderr}"
        return done

    def json(self, *args, code=0):
        return json.loads(self.sluice(*args, "--json", code=code).stdout)

    def spawn(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        argv, env = [SLUICE, *map(str, args)], os.environ | self.env
        return subprocess.Popen(argv, cwd=self.path, env=env, text=True, **pipes | options)

    def _run(self, argv, input="", env=None):
        return subprocess.run(
            argv,
            cwd=self.path,
            env=os.environ | self.env | (env or {}),
            input=input,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=150,
        )


class Barrier:
    """Holds checks where a test wants them, in place of a sleep."""

    def __init__(self, folder, name="barrier"):
        self._reached, self._open = folder / f"{name}.reached", folder / f"{name}.open"
        self.shell = f"touch '{self._reached}'; until [ -e '{self._open}' ]; do sleep 0.02; done"

    def wait(self):
        eventually(self._reached.exists)

    def open(self):
        self._open.touch()


def isolate(home):
    """Make a scratch home, and return an environment that has nothing of the user's own."""
    home.mkdir()
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
    )
    # npm would add a notice to a task's output. turbo hides variables from tasks, so it is a file.
    (home / ".npmrc").write_text("update-notifier=false\n")
    own = ("GIT_", "SLUICE_", "XDG_", "CLAUDE", "CODEX_", "GEMINI_", "SANDBOX", "NO_COLOR")
    env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    path = os.pathsep.join([str(Path(sys.executable).parent), str(TOOLS / "bin"), env["PATH"]])
    return env | {"HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", "PATH": path}


def installed(name):
    """The path of a program that `make tools` provides where the machine lacks it."""
    found = shutil.which(name, path=f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}")
    assert found, f"no {name}: run `make tools` first"
    return found


def eventually(look, timeout=60):
    """The first true value that `look` gives."""
    deadline = time.monotonic() + timeout
    while not (seen := look()):
        assert time.monotonic() < deadline, f"still {seen!r} after {timeout}s"
        time.sleep(0.03)
    return seen


def processes_under(home):
    """The processes that a test started: they alone have its scratch home."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            theirs = process.environ().get("HOME", "")
            if process.pid != os.getpid() and Path(theirs).is_relative_to(home):
                found.append(process)
    return found


def stop_processes_under(home):
    # A dying supervisor may start a driver, so look again.
    for _ in range(5):
        if not (found := processes_under(home)):
            return
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()
