"""Several hosts on one machine: separate clones of a bare remote, each with a home of its own."""

import contextlib
import random
import time
from collections import Counter

import psutil

from tests.chaos import Arena
from tests.project import Project, eventually, processes_under, stop_processes_under

REMOTE = 'remote = "origin"\n'


def publish(project):
    """Give `project` a bare remote beside it, and return that."""
    remote = Project(project.path.with_name(f"{project.path.name}-remote.git"))
    project.git("init", "-q", "--bare", str(remote.path))
    remote.git("config", "core.logAllRefUpdates", "true")
    project.git("remote", "add", "origin", str(remote.path))
    project.git("push", "-q", "origin", "main")
    return remote


class Host(Project):
    def __init__(self, remote, home, name, url, slots=2, lease="30s"):
        self.home = home / name
        (self.home / ".config/sluice").mkdir(parents=True)
        (self.home / ".gitconfig").write_text((home / ".gitconfig").read_text())
        settings = f'[runs]\nmax = {slots}\n[store]\nurl = "{url}"\nlease = "{lease}"\n'
        (self.home / ".config/sluice/config.toml").write_text(
            settings + f'[env]\nHOST = "{name}"\n'
        )
        super().__init__(self.home / "clone", {"HOME": str(self.home), "SLUICE_HOST": name})
        remote.git("clone", "-q", ".", str(self.path))

    def serve(self):
        """Offer this host's slots, and return once the store knows of them."""
        with (self.home / "run.log").open("a") as log:
            self.driver = self.spawn("run", stdout=log, stderr=log)
        name = self.env["SLUICE_HOST"]
        eventually(lambda: name in [h["name"] for h in self.json("overview")["hosts"]])
        return self

    def kill(self):
        stop_processes_under(self.home)

    @contextlib.contextmanager
    def frozen(self):
        stopped = []
        while more := [p for p in processes_under(self.home) if p not in stopped]:
            stopped += more
            _each(more, psutil.Process.suspend)
        try:
            yield
        finally:
            _each(stopped, psutil.Process.resume)


def _each(processes, act):
    for process in processes:
        with contextlib.suppress(psutil.Error):
            act(process)


def storm(folder, home, server, count, seed, lease=3):
    """Three hosts work through `count` submissions while each kind of mishap strikes in turn.

    Returns how often each struck, and how the submissions ended.
    """
    arena, rng, url = (
        Arena(folder, pause=0.3, main=REMOTE + "batch = 4"),
        random.Random(seed),
        server.new_database(),
    )
    remote, outsider, pushes = publish(arena.project), arena.project, []
    hosts = [Host(remote, home, f"host{n}", url, lease=f"{lease}s").serve() for n in range(3)]

    def kill(host):
        host.kill()
        time.sleep(rng.uniform(0, lease * 1.5))
        host.serve()

    def freeze(host):
        with host.frozen():
            time.sleep(lease * 2)

    def restart(_):
        server.stop()
        time.sleep(rng.uniform(0, 1))
        server.start()

    def push(_):
        outsider.git("fetch", "-q")
        outsider.git("reset", "-q", "--hard", "origin/main")
        pushes.append(outsider.commit({f"outside{len(pushes)}": ""}))
        with contextlib.suppress(AssertionError):  # it may lose the race with a landing
            outsider.git("push", "-q", "origin", "main")

    mishaps, struck, pending = [kill, freeze, restart, push], Counter(), []
    for wave in range(0, count, 4):
        for _ in range(min(4, count - wave)):
            host = rng.choice(hosts)
            [name] = arena.branches([rng.random() > 0.12], host)
            pending.append((host, host.json("submit", name, "--no-wait")["number"]))
        time.sleep(rng.uniform(0, 0.7))
        mishap = mishaps[wave // 4 % len(mishaps)]
        mishap(rng.choice(hosts))
        struck[mishap.__name__] += 1

    ended = [rng.choice(hosts).json("wait", number, code=None) for _, number in pending]
    assert [s["number"] for s in ended] == list(range(1, count + 1))
    for s in ended:
        assert (
            s["state"] == ("landed" if "good" in s["branch"] else "failed") or "lost" in s["why"]
        ), s
    arena.audit(ended, remote, pushes)
    return struck, Counter(submission["state"] for submission in ended)
