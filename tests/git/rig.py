"""What the tests of merging, landing and remotes share."""

import os
import shutil
import subprocess

from sluice.git import repository
from sluice.git.combine import combine
from tests.project import Project

FILE_CLONES = ("-c", "protocol.file.allow=always")
LINES = "".join(f"line {n}\n" for n in range(20))
MIXED = "one\r\ntwo\n"
AGAINST_ATTRIBUTES = ("text eol=lf", "text eol=crlf", "filter=lfs", "filter=lossy")


def repo(project):
    """The repository as the driver has it."""
    common_dir = repository.find(str(project.path)).common_dir
    return repository.Repository(common_dir, common_dir, None)


def aside(project, files, start="main", message="Work", author=None):
    """A commit on top of `start` that no branch has, made without touching any worktree.

    A file's content is text, None to remove it, or a mode and an object id.
    """
    who = author or "Test <test@example.com>"
    lines = ["commit refs/scratch", f"author {who} 1500000000 +0530"]
    lines += ["committer Test <test@example.com> 1600000000 +0000", _data(message)]
    lines.append(f"from {start}^0")
    for name, content in sorted(files.items(), key=lambda file: file[1] is not None):
        path = '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(name)) + '"'
        if content is None:
            lines.append(f"D {path}")
        elif isinstance(content, tuple):
            lines.append(f"M {content[0]} {content[1]} {path}")
        else:
            lines += [f"M 100644 inline {path}", _data(content)]
    lines.insert(1, "mark :1")
    return subprocess.run(
        ["git", "-c", "core.hooksPath=/dev/null", "fast-import", "--quiet", "--force"],
        cwd=project.path,
        input=os.fsencode("\n".join([*lines, "", "get-mark :1", ""])),
        capture_output=True,
        check=True,
    ).stdout.decode()[:-1]


def _data(text):
    return f"data {len(os.fsencode(text))}\n{text}"


def commit_against_attributes(project, rule, *names):
    """Commit and check out files that git calls modified at once."""
    project.git("lfs", "install", "--local", "--skip-repo")
    project.git("config", "filter.lossy.smudge", "tr o O")
    project.git("config", "filter.lossy.clean", "tr e E")
    files = {".gitattributes": f"*.txt {rule}", **dict.fromkeys(names, MIXED)}
    project.git("reset", "-q", "--hard", aside(project, files))
    for name in names:
        os.utime(project.path / name, (1, 1))
    assert project.git("diff", "--name-only").split() == list(names)


def put(project, onto, commit, method="merge", **options):
    return combine(repo(project), onto, commit, method, "Land it", {"Sluice-N": "7"}, **options)


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def hook(project, name, body):
    return script(project.path / project.git("rev-parse", "--git-path", f"hooks/{name}"), body)


def wrap_git(folder, monkeypatch, body):
    """Put a `git` on PATH that runs `body`, in which $real is the real one."""
    wrapper = script(folder / "bin" / "git", f"real='{shutil.which('git')}'\n{body}")
    monkeypatch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)
    return wrapper


def attempt(project, *args, env=None):
    """A git command that may fail."""
    env = os.environ | (env or {})
    return subprocess.run(["git", *args], cwd=project.path, env=env, capture_output=True, text=True)


def clone(source, path, *options):
    Project(path.parent).git(*FILE_CLONES, "clone", "-q", *options, str(source), str(path))
    return Project(path)


def on_disk(project):
    """Every file, link and folder outside .git."""
    found = {}
    for path in project.path.rglob("*"):
        if ".git" not in (name := path.relative_to(project.path)).parts:
            kind = os.readlink if path.is_symlink() else lambda p: p.is_dir() or p.read_bytes()
            found[str(name)] = kind(path)
    return found


def litter(project):
    """The locks and records that a landing must not leave."""
    return [
        os.path.join(folder, name)
        for folder, _, names in os.walk(repo(project).common_dir)
        for name in names
        if name.endswith(".lock") or name.startswith("sluice-index") or name == "landing.json"
    ]
