"""A real PostgreSQL server on a free loopback port, for as long as it is needed."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

PASSWORD = "hush-7c1e9"


class Server:
    def __enter__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._bin = Path(debian[-1] if debian else shutil.which("initdb")).resolve().parent
        # PostgreSQL refuses to run as root, and the user it then needs cannot enter tmp_path.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="sluice-postgres-"))
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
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

    def new_database(self):
        self._databases += 1
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE queue{self._databases}")
        return self.url(f"queue{self._databases}")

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
