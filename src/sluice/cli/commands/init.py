"""Find the project's checks, try them on the target, and write the policy.

An existing policy is never overwritten.
"""

import os
import shlex
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing

from sluice.cli.output import print_answer
from sluice.cli.ticker import ticker_for
from sluice.config import policy
from sluice.git import refs, repository
from sluice.git.process import call
from sluice.git.repository import Repository
from sluice.init import detection
from sluice.init.draft import PolicyDraft
from sluice.init.trial import Trial, missing_programs, try_out
from sluice.model.errors import ExitCode, SluiceError
from sluice.model.text import listing, plain

_TAIL_IF_FIXED = 8
_HEADINGS = {
    "kept": "fails on {}",
    "left-out": "fails on {}, so that part of the policy is commented out",
    "narrowed": "fails on {}, so the policy runs only a part of it",
    "other-installer": "fails on {} in the usual way, so the policy installs in another",
    "no-tests": "ran no test on {}",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--no-trial", action="store_true", help="do not try the policy first")


def run(args: Namespace) -> None:
    repo = repository.find()
    draft = detection.propose(repo)
    trial = Trial("skipped", "--no-trial was given")
    if not args.no_trial:
        draft, trial = _try(repo, draft)
    detection.write(draft)
    missing, steps = missing_programs(repo.worktree or ".", draft), _next_steps(repo, draft)
    document = {
        "schema": "sluice/init@1",
        "path": draft.path,
        "found": [recipe.kind for recipe in draft.recipes],
        "target": draft.target,
        "policy": draft.text,
        "missing": missing,
        "left_out": [name for name in draft.checks if name not in draft.tasks],
        "remote": draft.remote,
        "trial": trial._asdict() | {"failures": [f._asdict() for f in trial.failures]},
        "next": steps,
    }
    lines = [*_report(draft, trial, missing), *(f"next: {step}" for step in steps)]
    print_answer(args.json, document, map(plain, lines))


def _try(repo: Repository, draft: PolicyDraft) -> tuple[PolicyDraft, Trial]:
    # A run outlives this process, so these signals must cancel it as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    print(plain(f"trying the policy on {draft.target}; --no-trial skips this"), file=sys.stderr)
    try:
        with closing(ticker_for(sys.stderr)) as ticker:
            return try_out(repo, draft, ticker.show)
    except KeyboardInterrupt:
        message = "the trial was interrupted, and no policy was written"
        steps = ["sluice init --no-trial"]
        raise SluiceError("interrupted", message, steps, ExitCode.INTERRUPTED) from None
    except OSError as error:
        return draft, Trial("skipped", f"its run could not be started: {error}")


def _next_steps(repo: Repository, draft: PolicyDraft) -> list[str]:
    path = shlex.quote(os.path.relpath(draft.path))
    ignored = call(repo.worktree or ".", "check-ignore", "-q", policy.PATH, ok=(0, 1, 128))
    force = "-f " * (ignored.code == 0)
    steps = [f"git add {force}{path} && git commit -m 'Add the sluice policy' {path}"]
    if (branch := refs.current_branch(repo)) and branch != draft.target:
        steps.append(f"git switch {shlex.quote(draft.target)} && git merge {shlex.quote(branch)}")
    return steps


def _report(draft: PolicyDraft, trial: Trial, missing: list[str]) -> Iterator[str]:
    target = draft.target
    yield draft.text
    yield f"Wrote {policy.PATH} for {' and '.join(recipe.kind for recipe in draft.recipes)}."
    for failure in trial.failures:
        lines = failure.tail.splitlines()[0 if failure.action == "kept" else -_TAIL_IF_FIXED :]
        yield f"{failure.task} {_HEADINGS[failure.action].format(target)}:"
        yield from (f"  | {line}".rstrip() for line in lines)
    yield from (f"{program} is not on PATH, and the checks need it." for program in missing)
    if trial.state == "skipped":
        yield f"The policy was not tried: {trial.reason}."
    elif trial.state == "passed":
        yield f"The policy passes on {target}: {listing([*trial.passed], 8)}."
    elif trial.state == "no-tests":
        yield "A broken branch would land. Put the command that runs the tests in the policy."
    elif trial.reason:
        yield f"The trial gave no result: {trial.reason}."
    else:
        yield f"No branch can land until it passes these checks. Mend the policy or {target}."
    if trial.log and (trial.failures or trial.reason):
        yield f"The trial's whole output is in {os.path.relpath(trial.log)}."
    if remote := draft.remote:
        yield f"Landings stay in this clone. To land on {remote}, switch on `remote` in the policy."
    yield f"Commit it to {target}: sluice reads the policy from there."
