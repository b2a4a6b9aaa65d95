"""A real PostgreSQL server, and a real pooler, on free loopback ports."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.project import eventually, installed

PASSWORD = "hush-7c1e9"


class Server:
    def __enter__(self):
        self._bin = Path(installed("initdb")).resolve().parent
        # PostgreSQL refuses to run as root, and the user it then needs cannot enter tmp_path.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user and subprocess.run(["test", "-x", self._bin], user=self._user).returncode:
            raise PermissionError(
                f"PostgreSQL runs as {self._user}, who cannot enter {self._bin}. "
                "Run the tests as an ordinary user, or from a checkout that others can read."
            )
        self._folder = Path(tempfile.mkdtemp(prefix="sluice-postgres-"))
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = _free_port()
        self._databases = 0
        options = ("--auth=scram-sha-256", "--pwfile=password", "--no-sync", "--encoding=UTF8")
        self._run("initdb", "--username=sluice", "--locale=C", *options, "data")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(check=False)
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--pgdata=data", "--log=log", "-o", options)

    def stop(self, check=True):
        self._run("pg_ctl", "stop", "--wait", "--pgdata=data", "--mode=fast", check=check)

    def url(self, database):
        return f"postgresql://sluice:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, encoding="UTF8"):
        self._databases += 1
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            how = f"ENCODING '{encoding}' TEMPLATE template0"
            connection.execute(f"CREATE DATABASE queue{self._databases} {how}")
        return self.url(f"queue{self._databases}")

    @contextlib.contextmanager
    def pooled(self, url, **settings):
        """The URL of the same database through PgBouncer."""
        port = _free_port()
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        settings |= {"auth_type": "scram-sha-256", "auth_file": "users"}
        (self._folder / "users").write_text(f'"sluice" "{PASSWORD}"\n')
        (self._folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            + "".join(f"{name} = {value}\n" for name, value in settings.items())
        )
        argv = [installed("pgbouncer"), "--quiet", "pooler.ini"]
        argv += ["--user", self._user] if self._user else []
        with subprocess.Popen(argv, cwd=self._folder) as pooler:
            try:
                eventually(lambda: _is_open(port))
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def _run(self, program, *args, check=True):
        done = subprocess.run(
            [self._bin / program, *args],
            cwd=self._folder,
            env={"PATH": os.defpath, "LC_ALL": "C"},
            user=self._user,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), done.stdout + done.stderr


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
