"""False alarms: submits the last merges or commits of each clone again, and prints each refusal.

usage: slips.py [--back-merges] [--last N] CLONE...
"""

import argparse
import statistics
import time

from sluice.config.policy import parse
from sluice.git import name_clashes, refs, repository, trees
from sluice.git.process import git
from sluice.git.targets import Tip
from sluice.model.errors import SluiceError
from sluice.queue.slips import checks as slips

POLICY = parse(b'[tests]\ncommand = "true"\n')


def submissions(repo, back_merges, last):
    """Pairs of a commit and the tip to submit it to."""

    def listed(*which):
        lines = git(repo.common_dir, "rev-list", "--parents", *which, "HEAD").splitlines()
        return [line.split() for line in lines]

    landings = {row[0]: row[1] for row in listed("--first-parent", "--min-parents=1")}
    if not back_merges:
        return list(landings.items())[:last]
    merges = [(row[0], row[2]) for row in listed("--merges")]
    return [(merge, taken) for merge, taken in merges if taken in landings][:last]


def refusal(repo, commit, onto):
    tip = Tip(refs.default_branch(repo), onto, None, "", POLICY)
    own = trees.own_commits(repo, commit, onto)
    old, new = trees.tree_of(repo, onto), trees.tree_of(repo, commit)
    said, began = None, time.perf_counter()
    try:
        slips.check(slips.Submitted(repo, tip, "branch", commit, onto, own), ())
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
    parser.add_argument("--back-merges", action="store_true", help="merges of HEAD into branches")
    args = parser.parse_args()
    for clone in args.clones:
        repo = repository.find(clone)
        if not (rows := submissions(repo, args.back_merges, args.last)):
            continue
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
