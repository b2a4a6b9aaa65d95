"""How far off the time left is at a run's start, after five runs of tasks that vary by 20%."""

import random
import statistics
import time

from rig import Project, scratch

from sluice.git import repository
from sluice.store import opening, run_results, submissions
from sluice.views.reader import QueueReader
from tests.policies import policy
from tests.project import eventually

GRAPH = {
    "lint": (0.6, []),
    "types": (1.5, []),
    "build": (1.2, []),
    "unit": (2.0, ["build"]),
    "docs": (0.8, ["build"]),
    "e2e": (3.0, ["build", "lint"]),
    "package": (0.5, ["unit", "e2e"]),
}


def main(seed=1, learning=5, measured=15):
    rng, errors = random.Random(seed), []
    with scratch() as folder:
        tasks = {
            n: {"run": f"sleep $(cat secs/{n})", "needs": needs} for n, (_, needs) in GRAPH.items()
        }
        project = Project.create(folder / "repo").policy(policy("jobs = 2", **tasks))
        repo = repository.find(project.path)
        for number in range(1, learning + measured + 1):
            lengths = {
                f"secs/{n}": f"{s * rng.uniform(0.8, 1.2):.3f}" for n, (s, _) in GRAPH.items()
            }
            project.branch(f"b{number}", lengths).sluice("submit", "--no-wait")
            with opening.for_reading(repo) as db:
                reader = QueueReader(repo, db)
                [seen] = eventually(lambda r=reader: r.target_view("main").run_views)
                looked = time.time()
                project.sluice("wait", number)
                ended = max(
                    r.ended for r in run_results.results_of(db, [submissions.get(db, number).run])
                )
            if number > learning:
                errors.append(abs(seen.estimate.left / (ended - looked) - 1))
    print(f"{measured} runs: median error {statistics.median(errors):.1%}, worst {max(errors):.1%}")


if __name__ == "__main__":
    main()
