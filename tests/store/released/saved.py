"""Saves a repository and its state as text, and restores them in another folder at a later time."""

import hashlib
import json
import re
import shutil
import sqlite3
import subprocess
import time
import zlib
from contextlib import closing
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import psycopg

from tests.project import Project

HOST, SESSION = "build-1", "s1"
AS_AGENT = {"CLAUDE_CODE_SESSION_ID": SESSION}
_HERE = Path(__file__).parent
_DAY = 86400


def hook(project, event, **fields):
    """What `sluice hook claude` answers to one payload."""
    payload = {"hook_event_name": event, "session_id": SESSION, "cwd": str(project.path), **fields}
    return project.sluice("hook", "claude", input=json.dumps(payload)).stdout


def add_remote(project):
    origin = Project(project.path.with_name("origin"))
    project.git("init", "-q", "--bare", str(origin.path))
    project.git("remote", "add", "origin", str(origin.path))
    project.git("config", "sluice.repository", "shop")  # or the schema is named after the folder
    return origin


def save(project, url, said):
    state = project.path / ".git/sluice"
    texts = {
        "repo.git-export": _export(project),
        "ledger.sql": _dump_sqlite(state / "ledger.db"),
        "queue.sql": _dump_postgres(url) if url else _dump_sqlite(state / "queue.db"),
        "files.json": json.dumps(_files(project), indent=1) + "\n",
        "said.json": json.dumps(said, indent=1) + "\n",
        "saved-at": f"{int(time.time())}\n",
    }
    if url:
        texts["origin.git-export"] = _export(Project(project.path.with_name("origin")))
    shutil.rmtree(folder := _folder(url), ignore_errors=True)
    folder.mkdir()
    for name, text in texts.items():
        for placeholder, value in _placeholders(project).items():
            text = text.replace(value, placeholder)
        (folder / name).write_text(text)


def restore(path, url, age):
    """The project as if it was left `age` seconds ago, and what each view printed then."""
    path.mkdir()
    project, folder = Project(path, {"SLUICE_HOST": HOST, "SLUICE_STORE": url or ""}), _folder(url)
    saved_at = int((folder / "saved-at").read_text())
    later = int(time.time()) - age - saved_at

    def read(name):
        text = _shifted((folder / name).read_text(), saved_at, later)
        for placeholder, value in _placeholders(project).items():
            text = text.replace(placeholder, value)
        return text

    project.git("init", "-q")
    _import(project, folder / "repo.git-export")
    project.git("reset", "-q", "--hard")
    for branch in set(project.git("branch", "--format=%(refname:short)").split()) - {"main"}:
        project.git("worktree", "add", "-q", f"{path}-{branch}", branch)
    (path / ".git/sluice").mkdir(mode=0o700)
    for name, content in json.loads(read("files.json")).items():
        if isinstance(content, dict):
            (path / name).symlink_to(content["link"])
        else:
            project.write({name: content})
    for notes in path.glob(".git/sluice/runs/*/out.times"):
        _seal_again(notes)
    _load_sqlite(path / ".git/sluice/ledger.db", read("ledger.sql"))
    if url:
        _import(add_remote(project), folder / "origin.git-export")
        with psycopg.connect(url) as connection:
            connection.execute(read("queue.sql"))
    else:
        _load_sqlite(path / ".git/sluice/queue.db", read("queue.sql"))
    return project, json.loads(read("said.json"))


def _folder(url):
    return _HERE / ("postgres" if url else "sqlite")


def _placeholders(project):
    clone = hashlib.sha256(bytes(project.path / ".git")).hexdigest()[:16]  # in a worker's id
    return {"@ROOT@": str(project.path.parent), "@CLONE@": clone}


def _shifted(text, around, by):
    """Moves each time, whether it is in RFC 3339 or in seconds since the epoch."""

    def seconds(found):
        return str(int(found[0]) + by) if abs(int(found[0]) - around) < _DAY else found[0]

    def date(found):
        return (datetime.fromisoformat(found[0]) + timedelta(seconds=by)).isoformat()

    text = re.sub(r"(?<![\w.])\d{10}\b", seconds, text)
    return re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", date, text)


def _seal_again(notes):
    """The notes' times have moved, so their checksums must follow, by the rule of 0.1.0."""
    pairs = pairwise([b"", *notes.read_bytes().splitlines()])
    seals = (b"%08x\n" % zlib.crc32(b"\n".join(pair)) for pair in pairs)
    notes.with_name("out.seals").write_bytes(b"".join(seals))


def _files(project):
    """The state folder without its databases, and what a landing left in the worktree."""
    changed = project.git("ls-files", "--modified", "--others").split()
    paths = [*(project.path / ".git/sluice").rglob("*"), project.path / ".git/index.lock"]
    files = {}
    for path in sorted([*paths, *(project.path / name for name in changed)]):
        name = str(path.relative_to(project.path))
        if path.is_symlink():
            files[name] = {"link": str(path.readlink())}
        elif path.is_file() and ".db" not in path.name:
            files[name] = path.read_text()
    return files


def _export(project):
    return subprocess.check_output(["git", "fast-export", "--all"], cwd=project.path, text=True)


def _import(project, export):
    stream = export.read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.path, input=stream, check=True)


def _dump_sqlite(path):
    with closing(sqlite3.connect(path)) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        text = "\n".join([f"PRAGMA user_version = {version};", *db.iterdump(), ""])
    # Hexadecimal would hide a path, and an exponent a time.
    text = re.sub(r"X'(\w+)'", lambda x: f"CAST('{bytes.fromhex(x[1]).decode()}' AS BLOB)", text)
    return re.sub(r"\d\.\d+e[+-]\d+(?=[,)])", lambda found: repr(float(found[0])), text)


def _load_sqlite(path, sql):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA journal_mode = WAL; {sql}")


def _dump_postgres(url):
    text = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], text=True)
    return re.sub(r"(?m)^(--.*|SET .*|SELECT pg_catalog.*|\\.*|)\n", "", text)
