"""Explains a failed submission: what failed, whose fault it is, and on what evidence."""

from sluice.model.records import Failure, Submission
from sluice.model.text import listing, one_line

_TARGET_LINES = 10


def phrase(submission: Submission, failure: Failure) -> str:
    target = one_line(submission.target)
    task = one_line(failure.task or "")
    if failure.parent:
        how = "failed with" if failure.task else "failed: it cannot land without"
        return f"{how} its parent #{failure.parent}"
    if failure.refusal:
        return "sent back"
    if failure.too_flaky:
        return f"failed: {task} is too flaky on {target} to tell"
    if _both_time_out(failure):
        return f"failed: {target} times out by itself"
    if failure.cause == "target":
        return f"failed: {target} fails {one_line(failure.target_task or '') or task} by itself"
    if failure.cause == "setup":
        return "failed: the checks cannot start"
    return f"failed: {task} timed out" if failure.timed_out else f"failed {task}"


def report(submission: Submission, failure: Failure) -> list[str]:
    lines = [*_quoted(failure.tail), explanation(submission, failure)]
    if failure.target_tail and not failure.parent:
        target = one_line(submission.target)
        lines += [f"On {target} by itself:", *_quoted(failure.target_tail)[-_TARGET_LINES:]]
    return lines


def explanation(submission: Submission, failure: Failure) -> str:
    task, target = one_line(failure.task or ""), one_line(submission.target)
    if failure.parent:
        return (
            f"Whatever it holds of #{failure.parent} would land with it. Its own commits belong on"
            f" that branch's next version, or on {target} if there is to be none."
        )
    if failure.refusal == "refused":
        return "Amend or rebase the commits at fault: with a fix on top, they may be refused again."
    if failure.refusal:
        return f"No check is at fault, and {target} is as it was."
    if failure.task is None:
        return "No check was run. Mend that, then submit again."
    if failure.too_flaky:
        return (
            f"{task} failed {failure.failures} of {failure.tries} times with this branch, but it"
            f" often fails on {target} too, so that proves nothing. Mend {task}, or submit again."
        )
    if failure.cause != "submission":
        return f"{_against_target(target, failure)} {_remedy(target, failure)}"
    fails = "times out" if failure.timed_out else "fails"
    often = f" ({failure.failures} of {failure.tries} runs)" if failure.tries else ""
    if failure.policy == "new":
        return f"{task} {fails} under the policy that this branch brings{often}."
    if failure.policy == "old":
        return (
            f"{task} {fails} with this branch under {target}'s present policy{often}, and passes"
            " without it. If it needs the new one, first submit the change of policy by itself."
        )
    landed = listing([f"#{number}" for number in failure.ahead], 20)
    ahead = f", where {landed} landed ahead of it" if landed else ""
    return f"{task} {fails} with this branch on {target}{often}{ahead}, and passes without it."


def _against_target(target: str, failure: Failure) -> str:
    """Matching output does not prove that the branch is good, so this never says that it is."""
    if failure.target_task is None:
        return f"{target} fails {one_line(failure.task or '')} by itself."
    if _both_time_out(failure):
        return f"The same work times out on {target} by itself."
    fact = f"{target} fails {one_line(failure.target_task)} by itself"
    if failure.target_tail is None:
        return f"{fact}, and its output ends the same way as this branch's."
    return f"{fact}, but with other output, so this branch may have a failure of its own too."


def _both_time_out(failure: Failure) -> bool:
    return failure.timed_out and failure.target_task is not None and failure.target_tail is None


def _remedy(target: str, failure: Failure) -> str:
    if failure.policy == "old":
        return (
            "A change to the policy must also pass the old one."
            " If this branch mends it, an operator can skip the old one with --new-policy."
        )
    if failure.cause == "setup":
        return f"Mend the set-up of {target}, then submit again."
    return f"A submission that mends {target} can still land."


def _quoted(output: str) -> list[str]:
    return [f"  | {line}".rstrip() for line in output.splitlines()]
