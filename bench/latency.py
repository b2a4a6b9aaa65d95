"""One submission with the check `true`, and `status`, beside mergetrain on 2,000 files."""

import statistics

import peer
from rig import Sluice, filled, medians, quiet, scratch, timed

ROUNDS = 7


def main():
    program = peer.install()
    with scratch() as folder:
        theirs = peer.Mergetrain(program, filled(folder / "peer", 2000), "true")
        local = Sluice(filled(folder / "local", 2000), "true")
        remote = Sluice(filled(folder / "remote", 2000), "true", remote=True)
        times = {}
        for turn in range(ROUNDS + 1):
            for name, queue in (
                ("mergetrain", theirs),
                ("sluice", local),
                ("sluice, remote", remote),
            ):
                worktrees = {b: queue.project.branch(b) for b in (f"cold{turn}", f"warm{turn}")}
                quiet()
                for branch, worktree in worktrees.items():
                    secs = timed(queue.land, worktree, branch)
                    assert f"{branch}.txt" in queue.truth.files()
                    times.setdefault((branch[:4], name), []).append(secs)
        print("cold: no driver is running. warm: straight after another landing.")
        for (kind, name), each in sorted(times.items()):
            median = statistics.median(each[1:])
            ratio = statistics.median(times[kind, "mergetrain"][1:]) / median
            print(f"land, {kind}  {name:16}{median * 1000:6.0f} ms  {ratio:.2f}x")
        quiet()
        slow, fast = medians([theirs.status, local.status], 30)
        print(f"status      {'mergetrain':16}{slow * 1000:6.0f} ms")
        print(f"status      {'sluice':16}{fast * 1000:6.0f} ms  {slow / fast:.2f}x")


if __name__ == "__main__":
    main()
