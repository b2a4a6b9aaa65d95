"""Times the hooks, the box and the status line, as multiples of starting Python.

    python bench/hooks.py [--rounds 60] [--events 1000000] [--cpu]

Three real repositories: one whose session's submission has landed, one where it is under test, and
the same again with a large ledger. Every round runs every command once, so that a busy machine
slows them all alike. Figures are medians of whole-process wall time.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sluice.frontends.agents.ledger import Event, SessionRow, ledger_path, writing
from sluice.git import repository

SLUICE = str(Path(sys.executable).with_name("sluice"))
TARGETS = {"prompt hook": 3.5, "tool hook": None, "Stop hook": 5, "box": 5, "statusline": 5}
MAX_GROWTH = 1.2
PEERS = 8


def clock():
    if "--cpu" not in sys.argv:
        return time.perf_counter()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def run(argv, cwd, given=""):
    began = clock()
    done = subprocess.run(argv, cwd=cwd, input=given, text=True, capture_output=True, check=True)
    return clock() - began, done.stdout


def payload(folder, event, session="bench", turn=0):
    common = {"session_id": session, "cwd": str(folder), "prompt_id": f"{turn:036}"}
    return json.dumps({"hook_event_name": event, "prompt": "Go on", **common})


def make(folder, check, events=0):
    (folder / ".config").mkdir(parents=True)
    (folder / ".config/sluice.toml").write_text(f'[tasks.unit]\nrun = "{check}"\n')
    script = "git init -b main && git add . && git commit -m a && git switch -c work"
    run(["sh", "-c", f"{script} && touch b && git add b && git commit -m b"], folder)
    for session in ["bench", *map(str, range(PEERS))]:
        run([SLUICE, "hook", "claude"], folder, payload(folder, "SessionStart", session))
    fill(repository.find(str(folder)), events)
    run([SLUICE, "submit", "--no-wait"], folder)
    awaited = "landed" if check == "true" else "running unit"
    while awaited not in run([SLUICE, "box"], folder)[1]:
        time.sleep(0.2)
    return folder


def fill(repo, events):
    """Half in the measured session's own generation, half in sessions of 100 events each."""
    past = time.time() - 86_400

    def turns(count):
        for _ in range(count // 2):
            key = os.urandom(18).hex()
            yield Event("turn.started", past, "prompt", key)
            yield Event("turn.completed", past, "stop", key)

    with writing(repo) as ledger:
        ledger.append("bench", *turns(events // 2))
        for _ in range(events // 200):
            session = SessionRow(os.urandom(18).hex(), "claude", repo.worktree, past, past, "ended")
            ledger.save_session(session)
            ledger.append(session.id, *turns(100))


def one_round(folder, turn):
    hook = [SLUICE, "hook", "claude"]
    commands = {
        "prompt hook": (hook, payload(folder, "UserPromptSubmit", turn=turn)),
        "tool hook": (hook, payload(folder, "PreToolUse", turn=turn)),
        "Stop hook": (hook, payload(folder, "Stop", turn=turn)),
        "box": ([SLUICE, "box"], ""),
        "statusline": ([SLUICE, "statusline"], payload(folder, "Status")),
    }
    for name, (argv, given) in commands.items():
        secs, said = run(argv, folder, given)
        assert name in ("prompt hook", "tool hook") or ("turn" in said and "#1" in said), said
        yield name, secs


def measure(folders, rounds):
    bare, times = [], {}
    for turn in range(rounds):
        for case, folder in folders.items():
            bare.append(run([sys.executable, "-c", "pass"], folder)[0])
            for name, secs in one_round(folder, turn):
                times.setdefault((name, case), []).append(secs)
    return statistics.median(bare), {key: statistics.median(each) for key, each in times.items()}


def report(bare, medians, cases):
    print(f"python -c pass: {bare * 1000:.1f} ms\n")
    print(f"{'':12}{''.join(f'{case:>18}' for case in cases)}  growth  target")
    for name, target in TARGETS.items():
        row = [medians[name, case] for case in cases]
        growth = row[2] / row[1]
        missed = growth > MAX_GROWTH or (target and max(row[:2]) > target * bare)
        cells = "".join(f"{secs * 1000:8.1f} ms {secs / bare:5.2f}x" for secs in row)
        goal = f"{target}x" if target else "none"
        print(f"{name:12}{cells}  {growth:5.2f}x  {goal}{' MISSED' if missed else ''}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0], allow_abbrev=False)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--cpu", action="store_true", help="time the processor, on a busy machine")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home, path = Path(scratch), os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=scratch, PATH=path, CLAUDE_CODE_SESSION_ID="bench")
        (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n")
        (held := home / "held").touch()
        slow = f"while [ -e '{held}' ]; do sleep 1; done"
        folders = {
            "landed": make(home / "landed", "true"),
            "under test": make(home / "small", slow),
            f"{args.events:,} events": make(home / "large", slow, args.events),
        }
        try:
            report(*measure(folders, args.rounds), [*folders])
            size = os.path.getsize(ledger_path(repository.find(str(home / "large"))))
            print(f"\nthe large ledger: {size / 1e6:.0f} MB")
        finally:
            held.unlink()
            for folder in folders.values():
                run([SLUICE, "wait", "1"], folder)


if __name__ == "__main__":
    main()
