"""The words for a failed submission: what failed, whose fault it is, and on what evidence."""

from sluice.store.records import Failure, Submission
from sluice.text import listing, one_line


def phrase(submission: Submission, failure: Failure) -> str:
    target = one_line(submission.target)
    task = one_line(failure.task or "")
    if failure.parent:
        how = "failed with" if failure.task else "failed: it cannot land without"
        return f"{how} its parent #{failure.parent}"
    if failure.cause == "target":
        return f"failed: {target} fails {task} by itself"
    if failure.cause == "setup":
        return "failed: the checks cannot start"
    return f"failed: {task} timed out" if failure.timed_out else f"failed {task}"


def report(submission: Submission, failure: Failure) -> list[str]:
    output = [f"  | {line}".rstrip() for line in failure.tail.splitlines()]
    return [*output, explanation(submission, failure)]


def explanation(submission: Submission, failure: Failure) -> str:
    task, target = one_line(failure.task or ""), one_line(submission.target)
    if failure.parent:
        said = (
            f"It still holds the commits of #{failure.parent}. Rebase it onto that branch's next"
            f" version or onto {target}, or submit it as it is to land them too."
        )
    elif failure.policy == "new":
        said = f"{task} fails under the policy that this branch brings."
    elif failure.policy == "old" and failure.cause != "submission":
        said = (
            f"A change to the policy must also pass the old one, which fails on {target} by itself."
            " If this branch mends it, an operator can skip the old one with --new-policy."
        )
    elif failure.cause == "setup":
        said = f"This is not the branch's fault. Mend the set-up of {target}, then submit again."
    elif failure.cause == "target":
        said = f"This is not the branch's fault. A submission that mends {task} can still land."
    else:
        landed = listing([f"#{number}" for number in failure.ahead], 20)
        ahead = f", where {landed} landed ahead of it" if failure.ahead else ""
        said = f"{task} fails with this branch on {target}{ahead}, and passes without it."
    return said
