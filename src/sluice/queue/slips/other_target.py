"""A branch that would carry the default target's newer work into another target."""

from sluice.git import refs, targets, trees
from sluice.model.errors import SluiceError
from sluice.model.text import one_line
from sluice.queue.slips import wording
from sluice.queue.slips.model import Slip, Submitted


def find(submitted: Submitted) -> Slip | None:
    repo, tip, branch, commit, _, own = submitted
    try:
        default = targets.choose(repo, None)
    except SluiceError:  # what is wrong with another target must not stop this one
        return None
    if default.target in (tip.target, branch):
        return None
    # First parents only: a fix that was cut from this target may have landed on both.
    newer = trees.rev_list(repo, [default.commit], [tip.commit], "--first-parent")
    if not (carried := [id for id in newer if id in own]):
        return None
    source, target = one_line(default.target), one_line(tip.target)
    message = (
        f"{one_line(branch)} would carry newer work of {source} into {target}: "
        f"{len(carried)} commit{'s' * (len(carried) > 1)}, up to {carried[0][:10]}."
    )
    work = ("--no-merges", commit[:12], f"^{carried[0][:12]}", f"^{tip.commit[:12]}")
    if not trees.non_merges(repo, commit, [carried[0], tip.commit]):
        pick = f"It has no commit of its own, so cherry-pick what {target} needs onto a new branch."
        log = wording.command("git", "log", "--oneline", f"{tip.commit[:12]}..{commit[:12]}")
        return Slip(f"{message} {pick}", [log])
    # A new branch, because this one may be meant for the default target too.
    copy = f"{branch}-{tip.target}".lstrip("-")
    if refs.resolve(repo, f"refs/heads/{copy}"):
        copy += f"-{commit[:7]}"
    steps = [("switch", "-c", copy, tip.commit[:12]), ("cherry-pick", "--topo-order", *work)]
    message += f" Copy its own commits to a branch that starts from {target}."
    return wording.with_steps(submitted, message, steps, copy)
