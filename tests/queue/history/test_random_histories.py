"""On real git: what landed is on the target, and what was taken out is not back.

Each commit adds one file of its own, so the model needs only sets of names.
"""

import os
import random

import pytest

from tests.policies import policy
from tests.queue.history.moves import revert

SEEDS = range(int(os.environ.get("HISTORIES", 2)))
"""Set HISTORIES for a longer trial."""


class History:
    def __init__(self, project, chance):
        self.project, self.chance = project, chance
        self.branches, self.own = {}, {}
        """By name: each worktree, and the files that its own commits added."""
        self.landings, self.log = [], []
        self.present, self.reverted, self.out = set(), set(), set()
        """The files that must be on the target; that only their branch may bring back; and that
        nobody may."""
        self.landed_by, self.withdrawn, self.count = {}, {}, 0

    def new_file(self, name):
        self.count += 1
        self.own.setdefault(name, set()).add(file := f"f{self.count}")
        return {file: f"{file}\n"}

    def pick(self):
        return self.chance.choice(sorted(self.branches))

    def cut(self, start=None):
        name = f"b{self.count}"
        start = start or (self.pick() if self.branches and self.chance.random() < 0.5 else "main")
        self.branches[name] = self.project.branch(name, self.new_file(name), start)
        return name

    def go_on(self):
        self.branches[name := self.pick()].commit(self.new_file(name))
        return name

    def amend(self):
        (branch := self.branches[name := self.cut()]).write(self.new_file(name))
        branch.git("add", "-A")
        branch.git("commit", "--amend", "--no-edit")
        return name

    def merge(self):
        name, other = self.pick(), self.chance.choice(["main", self.pick()])
        self.branches[name].git("merge", "--no-edit", other)
        return name

    def withdraw(self):
        self.project.sluice("pause")
        queued = self.branches[name := self.cut()].json("submit", "--no-wait", code=None)
        if "error" not in queued:
            self.project.sluice("withdraw", queued["number"])
            self.withdrawn[name] = set(self.own[name])
            self.out |= self.own[name]
        self.project.sluice("resume")
        return self.chance.choice([name, self.cut(name)])

    def revert(self):
        if present := [each for each in self.landings if each["files"] <= self.present]:
            revert(self.project, landed := self.chance.choice(present))
            self.landings.remove(landed)
            self.present -= landed["files"]
            self.reverted |= landed["files"]
            return landed["branch"]
        return None

    def rewind(self):
        if self.landings and self.landings[-1]["landed_as"] == self.project.tip():
            name = self.cut(self.chance.choice(["main", self.landings[-1]["branch"]]))
            self.project.git("reset", "--hard", (landed := self.landings.pop())["onto"])
            self.present -= landed["files"]
            self.reverted |= landed["brought_back"]
            self.out |= landed["files"] - landed["brought_back"]
            return name
        return None

    def submit(self, name):
        branch, onto, before = self.branches[name], self.project.tip(), self.project.files()
        holds = branch.files("HEAD")
        outcome = branch.json("submit", code=None)
        self.log.append(f"  submit {name}: {outcome.get('state') or outcome['error']['kind']}")
        added = self.project.files() - before
        if outcome.get("state") != "landed":
            its_work = holds | self.landed_by.get(name, set())
            assert its_work & (self.out | self.reverted), f"{name} was refused for no reason"
            return
        self.out -= self.withdrawn.pop(name, set())  # a branch may take back its own withdrawal
        brought_back = added & self.reverted
        if brought_back:
            assert "brings back" in outcome["why"]
            assert brought_back <= self.landed_by.get(name, set()), "another branch's work is back"
        seen_reverts = self.reverted_at(branch.git("merge-base", onto, "HEAD"))
        assert not brought_back & seen_reverts, "work is back after its revert was merged"
        expected = (
            holds - self.out - (self.reverted - (self.landed_by.get(name, set()) - seen_reverts))
        )
        self.reverted -= brought_back
        self.present |= expected
        self.landed_by.setdefault(name, set()).update(added)
        if added:
            self.landings.append(
                outcome | {"onto": onto, "files": added, "brought_back": brought_back}
            )

    def reverted_at(self, commit):
        """The files that the target had lost by then."""
        ever = self.project.git("log", "--first-parent", "--format=", "--name-only", commit)
        return set(ever.split()) - self.project.files(commit)

    def step(self):
        moves = [self.cut] * 3 + [self.go_on, self.amend, self.merge, self.merge, self.withdraw]
        moves += [self.revert, self.revert, self.rewind]
        move = self.chance.choice(moves) if self.branches else self.cut
        name = move()
        self.log.append(f"{move.__name__} {name}")
        if name and self.chance.random() < 0.75:
            self.submit(name)
        files = self.project.files()
        assert self.present <= files, "landed work is missing"
        assert not files & (self.out | self.reverted), "work that was taken out is back"


def play(project, method, seed, steps):
    project.policy(policy(main=f'land = "{method}"', unit="true"))
    history = History(project, random.Random(seed))
    try:
        for _ in range(steps):
            history.step()
    finally:
        print(*history.log, sep="\n")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_landed_work_is_there_and_what_was_taken_out_is_not(project, method, seed):
    play(project, method, seed, steps=25)
