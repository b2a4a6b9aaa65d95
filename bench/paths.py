"""How long it takes to tell which tasks a large change touches, for each style of `paths`.

Each case loads a policy and works out the keys of one real commit, git's diff included.
Run: python bench/paths.py
"""

import json
import tempfile
import time

from sluice.config import policy
from sluice.git import repository
from sluice.git.process import git
from sluice.queue.rounds.inputs import Inputs
from sluice.store import opening

SIZES = ((100, 10_000), (1000, 10_000), (100, 100_000), (1000, 100_000))
STYLES = {
    "a folder each": ["packages/p{n}/"],
    "a glob each": ["packages/p{n}/**/*.py"],
    "an extension each": ["*.e{n}"],
    "one shared pattern": ["*.py"],
    "own and shared": ["packages/p{n}/", "*.py", "*.md"],
    "negations": ["packages/p{n}/**/*.*", "!*.md", "!packages/p{n}/src/m0/*"],
}


def commit_files(folder: str, tasks: int, files: int) -> tuple[str, str]:
    """An empty commit, and one that adds `files` files to `tasks` packages, ten to a folder."""
    header = "commit refs/heads/main\ncommitter Bench <bench@example.com> 0 +0000\ndata 0\n"
    lines = ["blob\nmark :1\ndata 0\n", header, header]
    for number in range(files):
        index, package = divmod(number, tasks)
        extension = ("py", "py", "md", f"e{package}")[index % 4]
        lines.append(f"M 644 :1 packages/p{package}/src/m{index // 10}/f{number}.{extension}\n")
    git(folder, "init", "-q")
    git(folder, "fast-import", "--quiet", input="".join(lines))
    return git(folder, "rev-parse", "main^"), git(folder, "rev-parse", "main")


def measure(folder: str, tip: str, commit: str, tasks: int, patterns: list[str]) -> float:
    text = '[tests]\nignore = ["*.md"]\n'
    for n in range(tasks):
        paths = json.dumps([pattern.format(n=n) for pattern in patterns])
        text += f'[tasks.t{n}]\nrun = "true"\npaths = {paths}\n'
    repo, rules = repository.find(folder), policy.parse(text.encode())
    db = opening.for_reading(repo)  # with no store on disk, this is an empty one in memory
    began = time.perf_counter()
    inputs = Inputs(repo, db, "main", rules, "policy")
    inputs.move_to(tip)
    changed = inputs.keys(commit, tip)
    secs = time.perf_counter() - began
    assert not changed.items() & inputs.keys(tip, tip).items(), "every task is touched"
    return secs


def main() -> None:
    print("paths                 tasks   files   secs")
    for tasks, files in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            tip, commit = commit_files(folder, tasks, files)
            for style, patterns in STYLES.items():
                secs = min(measure(folder, tip, commit, tasks, patterns) for _ in range(3))
                print(f"{style:20} {tasks:6} {files:7} {secs:6.2f}", flush=True)


if __name__ == "__main__":
    main()
