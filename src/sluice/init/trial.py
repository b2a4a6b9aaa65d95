"""Tries a draft on the target, and leaves out optional checks that would fail every branch."""

import re
from typing import Literal, NamedTuple

from sluice.config import host_settings, policy
from sluice.executors.folder import RunFolder
from sluice.executors.local.executor import with_output
from sluice.git import commits, refs, trees
from sluice.git.repository import Repository
from sluice.init import empty_runs
from sluice.init.draft import PolicyDraft
from sluice.init.files import can_run
from sluice.init.trial_runner import ShowProgress, TrialRunner, open_runner
from sluice.model.graphs import SETUP
from sluice.model.jobs import Job
from sluice.runners import output
from sluice.system import client_sandbox

# If a download fails its integrity check, do not get round that with another installer.
_INTEGRITY_ERROR = (
    r"(?i)signature|tamper|EINTEGRITY|integrity check(sum)? failed|checksum|hash mismatch"
)


class TrialFailure(NamedTuple):
    task: str
    tail: str
    action: Literal["kept", "left-out", "narrowed", "other-installer", "no-tests"] = "kept"


class Trial(NamedTuple):
    state: Literal["passed", "failed", "no-tests", "skipped"]
    """Of the policy as it is written, after any changes that the failures led to."""
    reason: str | None = None
    """Why it was skipped, or why a run gave no result."""
    commit: str | None = None
    passed: tuple[str, ...] = ()
    failures: tuple[TrialFailure, ...] = ()
    log: str | None = None


class _NoResult(Exception):
    pass


def missing_programs(root: str, draft: PolicyDraft) -> list[str]:
    programs = (program for recipe in draft.used for program in recipe.installation.programs)
    return [program for program in dict.fromkeys(programs) if not can_run(root, program)]


def try_out(repo: Repository, draft: PolicyDraft, show: ShowProgress) -> tuple[PolicyDraft, Trial]:
    tips = (refs.resolve(repo, f"refs/{at}/{draft.target}") for at in ("heads", "remotes/origin"))
    if not (commit := next(filter(None, tips), None)):
        return draft, Trial("skipped", f"{draft.target} has no commit yet")
    if client_sandbox.inside(repo.common_dir):
        return draft, Trial("skipped", "checks cannot run inside a client's sandbox")
    if not host_settings.read().max_runs:
        return draft, Trial("skipped", "[runs] max is 0, so this host runs no checks")
    with open_runner(repo, draft.target, show) as runner:
        attempts, reason = _Attempts(repo, commit, draft, runner), None
        try:
            attempts.try_every_task()
        except _NoResult as error:
            reason = str(error)
    failures = tuple(attempts.failures)
    failed = reason or any(failure.action == "kept" for failure in failures)
    trial = Trial("failed" if failed else "passed", reason, commit, (*attempts.passed,), failures)
    if not failed and any(failure.action == "no-tests" for failure in failures):
        trial = trial._replace(state="no-tests")
    return attempts.draft, trial._replace(log=runner.log)


class _Attempts:
    """A run ends at its first failure, so each failure takes another run for the other tasks."""

    def __init__(self, repo: Repository, tip: str, draft: PolicyDraft, runner: TrialRunner) -> None:
        self._repo, self._tip, self._runner = repo, tip, runner
        # On the tip itself a task may change tracked files, so test a commit on top of it.
        self._commit = commits.scaffold(repo, trees.tree_of(repo, tip), [tip], "Try the policy")
        self.draft = draft
        self.passed: list[str] = []
        self.failures: list[TrialFailure] = []

    def try_every_task(self) -> None:
        only = None
        while failure := self._run(self.draft, only):
            self.failures.append(failure := self._work_around(failure))
            if failure.task not in self.draft.checks and failure.action == "kept":
                return
            settled = {*self.passed, *(each.task for each in self.failures)}
            if not (only := tuple(name for name in self.draft.tasks if name not in settled)):
                return

    def _work_around(self, failure: TrialFailure) -> TrialFailure:
        draft, name = self.draft, failure.task
        if failure.action == "no-tests":
            note = f"This ran no test on {draft.target}. Name the command that runs the tests."
            self.draft = draft.with_checks({name: draft.tasks[name]._replace(note=note)})
        elif name == SETUP:
            other = draft
            is_unsafe = re.search(_INTEGRITY_ERROR, failure.tail)
            while not is_unsafe and any(recipe.fallback for recipe in other.used):
                other = other._replace(recipes=tuple(r.fallback or r for r in other.recipes))
                if not self._run(other, ()):
                    self.draft = other
                    return failure._replace(action="other-installer")
            # A package.json that only builds the style sheets must not hold up the real tests.
            optional = [n for recipe in draft.used if not recipe.has_tests for n in recipe.checks]
            if self._leave_out(optional, f"set-up fails on {draft.target} with it"):
                return failure._replace(action="left-out")
        elif check := draft.tasks.get(name):
            if check.optional and self._leave_out([name], f"it fails on {draft.target}"):
                return failure._replace(action="left-out")
            if check.narrower:
                note = f"Narrowed: `{check.run}` fails on {draft.target}."
                narrowed = draft.with_checks({name: check._replace(run=check.narrower, note=note)})
                if not self._run(narrowed, (name,)):
                    self.draft = narrowed
                    return failure._replace(action="narrowed")
        return failure

    def _leave_out(self, names: list[str], reason: str) -> bool:
        """A policy needs a task, so the last one stays."""
        tasks = self.draft.tasks
        changed = {name: tasks[name].without(reason) for name in names if name in tasks}
        if possible := 0 < len(changed) < len(tasks):
            before, self.draft = self.draft, self.draft.with_checks(changed)
            pairs = zip(before.recipes, self.draft.recipes, strict=True)
            # A task may have passed only thanks to a package that is no longer installed.
            stale = {
                n for old, new in pairs if old.installation != new.installation for n in new.checks
            }
            self.passed = [name for name in self.passed if name not in stale]
        return possible

    def _run(self, draft: PolicyDraft, only: tuple[str, ...] | None) -> TrialFailure | None:
        """Runs every task if `only` is None, and just the set-up if it is empty."""
        commit, timeout = self._commit, policy.TargetPolicy().timeout
        job = Job(commit, None, draft.text, timeout, only, fresh=True)
        # Linters come first in a draft. They are quick, and a failure cuts the tests short.
        job = job._replace(order=(*draft.tasks,), target=draft.target, tip=self._tip)
        folder = self._runner.run(job)
        failed, empty = [], []
        for result in folder.results():
            if result.state == "failed":
                failed.append(result)
            elif _ran_no_test(draft, folder, result.task):
                empty.append(result)
            elif result.task not in (SETUP, *self.passed):
                self.passed.append(result.task)
        if failed:
            return TrialFailure(failed[0].task, with_output(folder, failed[0]).output)
        if empty:
            return TrialFailure(empty[0].task, with_output(folder, empty[0]).output, "no-tests")
        if (ending := folder.ending()) and ending.how == "finished":
            return None
        raise _NoResult(ending.reason if ending else "the run left no result")


def _ran_no_test(draft: PolicyDraft, folder: RunFolder, task: str) -> bool:
    check, plan = draft.tasks.get(task), folder.plan()
    if not check or check.optional or not plan:
        return False
    with open(folder.log, encoding="utf-8", errors="replace", newline="\n") as log:
        return empty_runs.ran_no_test(output.task_lines(plan, task, log))
