"""Longer random histories than the tests play: each verdict beside that of a fresh clone."""

import sys

from rig import scratch

from tests.differential import KINDS, play


def main(seeds=3, steps=15):
    wrong = 0
    for kind in KINDS:
        verdicts = []
        for seed in range(100, 100 + seeds):
            with scratch() as folder:
                for step, (title, landed, passes) in enumerate(play(folder, kind, seed, steps)):
                    verdicts.append(landed)
                    if landed != passes:
                        wrong += 1
                        print(f"{kind}, seed {seed}, step {step}, {title}: {landed=} {passes=}")
        print(f"{kind}: {sum(verdicts)} landed and {verdicts.count(False)} failed", flush=True)
    print(f"{wrong} verdicts differ")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
