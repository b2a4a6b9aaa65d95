"""A queue shared on PostgreSQL: what more hosts land, how soon news travels, what a round costs."""

import statistics
import sys
import time
from pathlib import Path

import psutil
import psycopg
from rig import scratch, timed

from tests.chaos import Arena
from tests.fleet import REMOTE, Host, publish
from tests.policies import policy, states, submit_together
from tests.postgres import Server


def throughput(server, hosts, check, each=5):
    """Landings a minute with one slot a host, and the drivers' CPU time for each landing."""
    with scratch() as folder:
        arena, url = Arena(folder, pause=check, main=REMOTE + "batch = 1"), server.new_database()
        remote = publish(arena.project)
        fleet = [Host(remote, Path.home(), f"h{n}", url, slots=1).serve() for n in range(hosts)]
        first = fleet[0]
        states(first, submit_together(first, *arena.branches([True] * hosts, first)))
        names = arena.branches([True] * (hosts * each), first)
        first.sluice("pause")
        numbers = [first.json("submit", name, "--no-wait")["number"] for name in names]
        before = [cpu(host) for host in fleet]
        secs = timed(lambda: (first.sluice("resume"), first.sluice("wait", numbers[-1])))
        spent = [(cpu(host) - was) / len(names) for host, was in zip(fleet, before, strict=True)]
        assert set(states(first, numbers)) == {"landed"}
        return len(names) / secs * 60, spent


def cpu(host):
    """The driver's own, without the git and the supervisors that it starts."""
    return sum(psutil.Process(host.driver.pid).cpu_times()[:2])


def news(server, count=10):
    """From the store's record of an outcome, and from the check's end, to the waiter's exit."""
    with scratch() as folder:
        arena, url = Arena(folder), server.new_database()
        check = f"sleep 1; perl -MTime::HiRes=time -E 'say time' > {folder}/end"
        arena.start = arena.project.policy(policy(main=REMOTE, unit=check)).tip()
        remote, delays = publish(arena.project), []
        Host(remote, Path.home(), "worker", url, slots=1).serve()
        laptop = Host(remote, Path.home(), "laptop", url, slots=0)
        with psycopg.connect(url, autocommit=True) as db:
            [(room,)] = db.execute("SELECT schemaname FROM pg_tables WHERE tablename = 'facts'")
            for name in arena.branches([True] * count, laptop):
                waiter = laptop.spawn("submit", name)
                assert "landed" in waiter.stdout.readline()
                heard = time.time()
                [(ended,)] = db.execute(f"SELECT MAX(ended) FROM {room}.submissions")
                delays.append((heard - ended, heard - float((folder / "end").read_text())))
                waiter.wait()
        return [statistics.median(column) for column in zip(*delays, strict=True)]


def main(check=4):
    with Server() as server:
        (one, _), (four, spent) = (throughput(server, hosts, check) for hosts in (1, 4))
        print(
            f"a {check} s check: 1 host {one:.1f} a minute, 4 hosts {four:.1f}  {four / one:.2f}x"
        )
        leader, others = spent[0], statistics.mean(spent[1:])
        print(f"driver CPU a landing: leader {leader * 1000:.0f} ms, others {others * 1000:.0f} ms")
        stored, checked = news(server)
        print(
            f"a waiter on another host hears {stored * 1000:.0f} ms after the outcome is stored,"
            f" {checked * 1000:.0f} ms after the check's end"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
