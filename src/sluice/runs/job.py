"""The job: prepares the checkout, plans, runs the tasks and records how each ended.

It is the supervisor's child. Its standard output is the log.
"""

import errno
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

from sluice import policy, runners
from sluice.errors import SluiceError
from sluice.git.checkout import check_out
from sluice.runners.interruption import killer
from sluice.runners.protocol import CannotPlan, NoVerdict, Plan, Workspace, plan_to_json
from sluice.runs import environment, record
from sluice.runs.checkouts import Checkout
from sluice.runs.folder import PLAN, RunFolder
from sluice.runs.model import Job, Outcome
from sluice.runs.wake import wake_driver
from sluice.runs.watch import Watch

_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EAGAIN, errno.EIO)


class _SetupFailed(Exception):
    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Work:
    def __init__(
        self,
        folder: RunFolder,
        job: Job,
        checkout: Checkout,
        watch: Watch,
        age: Callable[[], float],
    ) -> None:
        self._folder, self._job, self._checkout = folder, job, checkout
        self._watch, self._age = watch, age
        self._identity: int | None = None

    def do(self) -> None:
        """Raises NoVerdict if the machine, not the code under test, is why it cannot finish."""
        try:
            workspace = self._set_up()
            runner = runners.load(workspace.policy.runner)
            plan = runner.plan(workspace)
        except (_SetupFailed, CannotPlan, SluiceError) as error:
            record.say(self._folder, str(error))
            is_the_hosts = isinstance(error, SluiceError) and error.kind == "bad-settings"
            if is_the_hosts or any(os.strerror(n) in str(error) for n in _MACHINE_FAULTS):
                raise NoVerdict(str(error)) from None
            code = error.exit_code if isinstance(error, _SetupFailed) else None
            self._record(Outcome(policy.SETUP, "failed", 0.0, self._age(), code))
            return
        self._begin(plan)
        for result in runner.run(workspace, plan):
            ago = result.secs if result.started is None else time.time() - result.started
            # The wall clock may have jumped since the task began.
            began = max(0.0, self._age() - max(ago, result.secs))
            name, state, secs, _, exit_code, flaked, timed_out = result
            self._record(Outcome(name, state, began, secs, exit_code, flaked, timed_out))

    def _set_up(self) -> Workspace:
        job, checkout = self._job, self._checkout
        rules = policy.parse(job.policy.encode())
        env = environment.for_checks(job, rules.env, checkout)
        check_out(job.common_dir, job.commit, checkout.root, checkout.state_dir, rules.keep)
        # While it is open, no folder made in its place can have the same inode.
        self._identity = os.open(os.path.join(checkout.root, ".git"), os.O_RDONLY)
        for command in filter(None, (rules.install, rules.setup)):
            self._run_setup(command, env)
        return Workspace(
            root=checkout.root,
            base=job.base,
            policy=rules,
            env=env,
            cache_dir=checkout.cache_dir,
            only=job.only,
            passed=frozenset(job.passed),
            order=job.order,
            fresh=job.fresh,
        )

    def _run_setup(self, command: str, env: dict[str, str]) -> None:
        record.say(self._folder, f"setting up: {command}")
        self._watch.require_running()
        try:
            # In a group of its own, `trap 'kill 0' EXIT` does not reach the job.
            shell = ["/bin/sh", "-c", command]
            code = subprocess.call(shell, cwd=self._checkout.root, env=env, process_group=0)
        except ValueError as error:
            raise _SetupFailed(f"setup could not be started: {error}") from None
        if signal := killer(code):
            raise NoVerdict(f"setup was ended by {signal}")
        if code:
            raise _SetupFailed(f"setup failed (exit {code})", code)

    def _begin(self, plan: Plan) -> None:
        record.save(self._folder, PLAN, plan_to_json(plan))
        self._watch.plan = plan
        age = self._age()
        replayed = (
            Outcome(task.name, "replayed", age, 0.0) for task in plan.tasks if task.replayed
        )
        self._record(Outcome(policy.SETUP, "passed", 0.0, age), *replayed)

    def _record(self, *outcomes: Outcome) -> None:
        if not self._checkout_is_intact():
            raise NoVerdict("the checkout was removed during the run")
        if outcomes[0].state == "failed" and (full := self._watch.shortage()):
            raise NoVerdict(full)
        last = outcomes[-1]
        passed_ago = None if last.state == "failed" else self._age() - last.began - last.secs
        with self._watch.recording(passed_ago):
            for outcome in outcomes:
                record.add_outcome(self._folder, outcome)
        wake_driver(self._job.common_dir, start=False)

    def _checkout_is_intact(self) -> bool:
        if self._identity is None:
            return True
        git_dir = os.path.join(self._checkout.root, ".git")
        with suppress(OSError):
            return os.path.samestat(os.fstat(self._identity), os.stat(git_dir))
        return False
