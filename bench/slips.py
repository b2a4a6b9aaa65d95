"""False alarms: submits the last merges or commits of each clone again, and prints each refusal.

usage: slips.py [--merges] [--last N] CLONE...
"""

import argparse
import statistics
import time

from sluice import slips
from sluice.errors import SluiceError
from sluice.git import name_clashes, refs, repository, trees
from sluice.git.process import git
from sluice.policy import parse
from sluice.targets import Tip

POLICY = parse(b'[tests]\ncommand = "true"\n')


def refusal(repo, commit, onto, merged=None):
    """A merge is submitted as the branch that it merged, and any other commit as itself."""
    source = merged or commit
    if not (base := trees.merge_base(repo, onto, source)):
        return None, 0, 0
    tip = Tip(refs.default_branch(repo), onto, None, "", POLICY)
    own = trees.own_commits(repo, source, onto)
    old, new = trees.tree_of(repo, onto), trees.tree_of(repo, commit)
    said, began = None, time.perf_counter()
    try:
        slips.check(slips.Submitted(repo, tip, source[:10], source, base, own), ())
    except SluiceError as error:
        said = f"{error.kind}: {error.message}"
    checked = time.perf_counter()
    if paths := name_clashes.clashing(repo, old, new):
        said = f"clash: {' '.join(name_clashes.explain(paths))}"
    return said, checked - began, time.perf_counter() - checked


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", metavar="CLONE")
    parser.add_argument("--last", type=int, default=500, metavar="N")
    parser.add_argument("--merges", action="store_true", help="merges alone, back-merges too")
    args = parser.parse_args()
    for clone in args.clones:
        repo = repository.find(clone)
        which = ("--merges",) if args.merges else ("--first-parent", "--min-parents=1")
        listed = git(repo.common_dir, "rev-list", "--parents", f"-{args.last}", *which, "HEAD")
        rows = [line.split()[:3] for line in listed.splitlines()]
        said, slip_times, clash_times = zip(*(refusal(repo, *row) for row in rows), strict=True)
        print(
            f"{clone}: {sum(map(bool, said))} of {len(rows)} sent back; median "
            f"{statistics.median(slip_times) * 1000:.1f} ms for slips (at most "
            f"{max(slip_times):.1f} s), {statistics.median(clash_times) * 1000:.1f} ms for clashes"
        )
        for row, words in zip(rows, said, strict=True):
            if words:
                print(f"  {row[0][:10]} {words}", flush=True)


if __name__ == "__main__":
    main()
