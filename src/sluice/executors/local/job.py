"""The job: prepares the checkout, plans, runs the tasks and records how each ended.

It is the supervisor's child. Its standard output is the log.

A task that changes a tracked file has not tested the commit. It fails, unless the tip's own run
makes the same change. To tell which task it was, the job may start again with one task at a time.
"""

import errno
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from sluice.config import policy
from sluice.executors.local import failure_notes
from sluice.executors.local.checkouts import Checkout
from sluice.executors.local.edit_history import EditHistory, KnownEdits
from sluice.executors.local.environment.build import environment_for_checks
from sluice.executors.local.prepare.links import Redirected
from sluice.executors.local.prepare.preparation import Preparation, SetupFailed
from sluice.executors.local.recorder import Recorder
from sluice.git.edits import Edit
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.graphs import SETUP
from sluice.model.jobs import Job
from sluice.model.results import TaskResult
from sluice.model.text import one_line
from sluice.runners.protocol import CannotPlan, NoVerdict, Plan, Workspace, load_task_runner

_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EAGAIN, errno.EIO)
_SETUP_ERRORS = (SetupFailed, CannotPlan, SluiceError)


class _PassWithEdits(NamedTuple):
    """A pass that is not recorded yet, because tracked files had changed by its end."""

    result: TaskResult
    edits: frozenset[Edit]
    is_certain: bool
    """No other task can have been running."""
    authors: frozenset[str]
    """The tasks to run on the tip, to see whether they make the same edits there."""
    links: Mapping[str, Redirected]


class JobRunner:
    def __init__(self, repo: Repository, job: Job, checkout: Checkout, recorder: Recorder) -> None:
        self._repo, self._job, self._checkout, self._recorder = repo, job, checkout, recorder
        self._tip = None if job.tip == job.commit else job.tip
        """None if the tip itself is what is tested."""
        self._history = EditHistory(checkout.cache_dir, job.policy)
        self._on_tip = self._history.of(self._tip) if self._tip else KnownEdits()

    def run(self) -> None:
        """Raises NoVerdict if the machine, not the code under test, is why it cannot finish."""
        recorder, first = self._recorder, None
        while not recorder.is_decided and (pending := self._attempt(first)):
            task, first = pending.result.task, None
            if self._tip and (untried := pending.authors - self._on_tip.tasks):
                self._on_tip = self._try_on(self._tip, untried)
            unexplained = self._unexplained(pending.edits)
            if unexplained and pending.is_certain:
                notes = failure_notes.of_edits(task, unexplained, self._on_tip.edits, pending.links)
                recorder.fail(pending.result._replace(exit_code=None), notes)
            elif unexplained:
                recorder.say("tracked files have changed; one task at a time will show by which")
                first = task
            elif task != SETUP:
                self._history.add(self._job.commit, pending.authors, pending.edits)
                recorder.add(pending.result)

    def _attempt(self, first: str | None) -> _PassWithEdits | None:
        """Run all that has no result yet. With `first`, one task at a time, from that one."""
        recorder, prepared = self._recorder, None
        try:
            prepared = self._prepare(self._job)
            workspace = self._set_up(self._job, prepared)
            rules = workspace.policy
            edits = prepared.edits() if rules.install or rules.setup else frozenset()
            if self._unexplained(edits):
                return _PassWithEdits(
                    recorder.setup_result("passed"), edits, True, frozenset({SETUP}), prepared.links
                )
            workspace = workspace._replace(passed=workspace.passed.union(recorder.results))
            if first:
                order = (first, *workspace.order)
                workspace = workspace._replace(policy=rules._replace(jobs=1), order=order)
            plan = load_task_runner(rules.runner).plan(workspace)
        except _SETUP_ERRORS as error:
            recorder.say(str(error))
            is_host_fault = isinstance(error, SluiceError) and error.kind == "bad-settings"
            if is_host_fault or any(os.strerror(n) in str(error) for n in _MACHINE_FAULTS):
                raise NoVerdict(str(error)) from None
            code = error.exit_code if isinstance(error, SetupFailed) else None
            self._fail(recorder.setup_result("failed", code), prepared)
            return None
        recorder.save_plan(plan)
        return self._run_tasks(workspace, plan, prepared, edits)

    def _run_tasks(
        self, workspace: Workspace, plan: Plan, prepared: Preparation, edits: frozenset[Edit]
    ) -> _PassWithEdits | None:
        recorder, suspects, checked = self._recorder, [], None
        is_builtin = bool(workspace.policy.tasks)
        with closing(load_task_runner(plan.runner).run(workspace, plan)) as results:
            for result in results:
                # One check for edits serves all the tasks that had ended before it.
                if is_builtin or checked is None or result.ended >= checked:
                    recorder.require_intact()
                    checked, edits = time.time(), prepared.edits()
                if result.state == "failed":
                    self._fail(result, prepared)
                elif not self._unexplained(edits):
                    recorder.add(result)
                else:
                    suspects.append(result)
                    if is_builtin:
                        break  # which stops the tasks that are still running
        if suspects and not recorder.has_failed:
            when = prepared.first_edited(self._unexplained(edits))
            author = next((result for result in suspects if result.ended >= when), suspects[-1])
            is_certain = plan.jobs == 1 or set(recorder.maybe_running()) <= {author.task}
            names = frozenset(result.task for result in suspects if is_certain or not is_builtin)
            return _PassWithEdits(author, edits, is_certain, names, prepared.links)
        if not suspects:
            ran = [task for task, each in recorder.results.items() if each.state != "replayed"]
            self._history.add(self._job.commit, ran, edits - self._unexplained(edits))
        if recorder.is_decided and not recorder.has_failed:
            prepared.note_pass()
        return None

    def _try_on(self, tip: str, tasks: frozenset[str]) -> KnownEdits:
        """Run `tasks` on the tip, only to see what they change there."""
        self._recorder.say("tracked files have changed; seeing whether the target's run does that")
        only = tuple(sorted(tasks - {SETUP}))
        job = self._job._replace(commit=tip, base=None, only=only, passed=(), fresh=True)
        prepared = self._prepare(job)
        with _silenced(), suppress(*_SETUP_ERRORS):
            workspace = self._set_up(job, prepared)
            if only:
                runner = load_task_runner(workspace.policy.runner)
                list(runner.run(workspace, runner.plan(workspace)))
        self._recorder.require_intact()
        return self._history.add(tip, {SETUP, *tasks}, prepared.edits())

    def _prepare(self, job: Job) -> Preparation:
        rules, say = policy.parse(job.policy.encode()), self._recorder.say
        prepared = Preparation(self._repo, self._checkout, rules, job.commit, say)
        self._recorder.is_intact = prepared.is_intact
        return prepared

    def _set_up(self, job: Job, prepared: Preparation) -> Workspace:
        self._checkout.clear_siblings()
        env = environment_for_checks(self._repo, job, prepared.rules.env, self._checkout)
        prepared.set_up(env, with_kept=not job.fresh)
        return Workspace(
            root=self._checkout.root,
            base=job.base,
            policy=prepared.rules,
            env=env,
            cache_dir=self._checkout.cache_dir,
            only=job.only,
            passed=frozenset(job.passed),
            order=job.order,
            fresh=job.fresh,
            copied=tuple(prepared.copied),
            is_unedited=lambda: not prepared.edits(),
        )

    def _unexplained(self, edits: frozenset[Edit]) -> frozenset[Edit]:
        return edits - self._on_tip.edits if self._tip else frozenset()

    def _fail(self, result: TaskResult, prepared: Preparation | None) -> None:
        self._recorder.require_intact()
        if prepared and not self._tip:
            prepared.installs.forget()  # a bad saved install must not keep the target red
        notes = failure_notes.of_links(prepared.links) if prepared else []
        output = self._recorder.output_of(result.task)
        if sibling := failure_notes.of_siblings(self._repo, self._checkout.root, output):
            notes.append(one_line(sibling))
        self._recorder.fail(result, notes)


def redirect_output(target: str | int) -> None:
    """Send standard output and error to a path, or to a descriptor, which is then closed."""
    with open(target, "ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)


@contextmanager
def _silenced() -> Iterator[None]:
    """Keeps the tip's output out of the log, where views would take it for the combination's."""
    log = os.dup(1)
    redirect_output(os.devnull)
    try:
        yield
    finally:
        redirect_output(log)
