"""Check git, policy, runner, hooks, store and leftovers. Exits 2 if any needs mending."""

import itertools
import os
import re
import shlex
import shutil
import sqlite3
import time
from argparse import Namespace
from collections.abc import Callable, Iterator

from sluice.cli.output import print_answer
from sluice.config import host_settings
from sluice.config.policy import PATH, Policy
from sluice.executors.folder import RunFolder
from sluice.executors.local.environment import variables
from sluice.frontends.agents import health
from sluice.git import intent, process, protect, remote, repository, targets, uncommitted, worktrees
from sluice.git.repository import Repository
from sluice.model import durations
from sluice.model.errors import ExitCode, SluiceError
from sluice.model.text import one_line
from sluice.store import opening, shared, sqlite, submissions
from sluice.store.local import FILE, Local
from sluice.system import host
from sluice.views import wording
from sluice.views.reader import QueueReader, RunView, TargetView

_HARMLESS = ("hook-not-a-repository", "slow")
"""Shown, but exit 0. Hooks also run outside repositories, and slow is not stuck."""
_STALE_SECS = 60
_MIN_FREE_BYTES = 1 << 30
_SHELL_BUILTINS = """
    ! . : [ alias case cd command eval exec exit export for if set source test trap ulimit umask
    unset until wait while
"""

Problems = Iterator[SluiceError]


def run(args: Namespace) -> int:
    repo, problems, lines = repository.find(), [], []
    for area, check in _AREAS.items():
        if not (found := _gather(check, repo)):
            lines.append(f"{area:11}ok")
        for each in found:
            steps = [step for step in each.next if step != "sluice doctor"]
            problems.append(
                {"area": area, "kind": each.kind, "message": each.message, "next": steps}
            )
            lines.append(f"{area:11}{one_line(each.message)}")
            lines += [f"{'':11}next: {one_line(step)}" for step in steps]
    ok = all(problem["kind"] in _HARMLESS for problem in problems)
    print_answer(args.json, {"schema": "sluice/doctor@1", "ok": ok, "problems": problems}, lines)
    return ExitCode.OK if ok else ExitCode.REFUSED


def _gather(check: Callable[[Repository], Problems], repo: Repository) -> list[SluiceError]:
    found: list[SluiceError] = []
    try:
        found.extend(check(repo))
    except SluiceError as error:
        found.append(error)
    except (OSError, sqlite3.Error) as error:
        found.append(SluiceError("system", f"could not be examined: {error}"))
    return found


def _git(repo: Repository) -> Problems:
    process.require_version(repo.common_dir)
    for tip in _tips(repo):
        if tip.remote and remote.fetch_tip(repo, tip.remote, tip.target) is None:
            step = shlex.join(["git", "push", tip.remote, tip.target])
            yield SluiceError("no-remote", f"{tip.remote} has no branch {tip.target}", [step])


def _policy(repo: Repository) -> Problems:
    first = targets.choose(repo, None)
    for name in targets.names(repo):
        if error := targets.problem_with(repo, name):
            yield error
    if repo.worktree and first.policy_id and PATH in uncommitted.start_listing(repo.worktree)():
        message = f"{PATH} has changes that are not committed; only the target's copy counts"
        yield SluiceError("policy-uncommitted", message, [f"git commit {PATH}", "sluice submit"])


def _runner(repo: Repository) -> Problems:
    settings = host_settings.read()
    if not settings.max_runs and not settings.store_url:
        yield host_settings.no_slots()
    for tip in _tips(repo):
        if isinstance(tip.policy, Policy):
            path = variables.inherited(repo.common_dir, tip.policy.env, settings.env).get("PATH")
            for program in sorted(_programs(tip.policy)):
                if not shutil.which(program, path=path or os.defpath):
                    message = (
                        f"{tip.target}'s checks need {program}, which is not on their PATH;"
                        " install it outside the repository, or in the policy's `setup`"
                    )
                    yield SluiceError("no-program", message)


def _programs(policy: Policy) -> set[str]:
    """The programs that a run needs at its start. `setup` may install the others."""
    first = policy.install or policy.setup
    if not (first or policy.tasks):
        return {policy.runner}
    commands = [first] if first else [task.run for task in policy.tasks.values()]
    words = {command.split()[0] for command in commands} - set(_SHELL_BUILTINS.split())
    return {word for word in words if re.fullmatch(r"[\w.+-]+", word)}


def _hooks(repo: Repository) -> Problems:
    if (protected := protect.protected(repo)) and not protect.is_protected(repo):
        message = "git no longer runs the hook that protects the targets"
        yield SluiceError("unprotected", message, ["sluice protect"])
    elif protected and (new := set(targets.names(repo)) - set(protected)):
        message = f"not protected, unlike the other targets: {', '.join(sorted(new))}"
        yield SluiceError("unprotected", message, ["sluice protect"])
    yield from health.problems(repo)


def _store(repo: Repository) -> Problems:
    if os.path.exists(path := os.path.join(repo.state_dir, FILE)):
        yield from _local_file(repo, path)
    if url := host_settings.read().store_url:
        shared.connect(repo, url, timeout=30).close()  # as a writer would, to check the pooler
    with opening.for_reading(repo) as db:
        names = sorted({submission.target for submission in submissions.live(db)})
        views = [QueueReader(repo, db).target_view(name, outcomes=0) for name in names]
    for view in views:
        yield from _queue(view)


def _queue(view: TargetView) -> Problems:
    name = view.target.name
    if view.target.paused:
        yield SluiceError("paused", f"{name} is paused", [f"sluice resume {shlex.quote(name)}"])
    elif view.target.hold:
        yield SluiceError("held", f"{name} is held: {view.target.hold}")
    for stall in dict.fromkeys(s.stall for s in view.queue + view.checks if s.stall):
        yield SluiceError(stall.kind, f"{name} is stalled: {stall.message}", stall.next)
    checks = (check.run_view for check in view.checks if check.run_view)
    for hung in {r.run.id: r for r in (*view.run_views, *checks) if r.run.hang}.values():
        yield _hang(hung)
    if view.note:
        yield SluiceError("slow", f"{name} is slowed: {view.note}")


def _hang(view: RunView) -> SluiceError:
    run, numbers = view.run, view.submissions
    what = f"a check on {run.target}" if run.check else wording.run_phrase(view)
    message = f"{wording.hang_phrase(view)} ({what}); it goes on until its timeout"
    steps = []
    if numbers and not run.check:
        steps = [f"sluice log {numbers[-1]}"]
    elif view.run_dir:  # `sluice log` takes a submission's number, and this run has none
        steps = [shlex.join(["tail", RunFolder(view.run_dir).log])]
    return SluiceError("hung", message, steps)


def _local_file(repo: Repository, path: str) -> Problems:
    try:
        with Local.open(repo.state_dir, write=False, timeout=5) as db:
            if (result := db.value("PRAGMA quick_check(1)")) != "ok":
                raise sqlite3.DatabaseError(result)
            unmoved = db.has_table("facts") and not db.fact("moved_to")
            if unmoved and host_settings.read().store_url and submissions.count_live(db):
                message = "submissions wait in this clone's own queue, which is no longer in use"
                yield SluiceError("left-behind", message, ["sluice migrate"])
    except sqlite3.DatabaseError as error:
        if not sqlite.is_damage(error):
            message = (
                f"{path} cannot be read for now: {error}; look for a program that holds it open,"
                " a full disk or a lack of permission"
            )
            raise SluiceError("store-unusable", message) from None
        quoted = shlex.quote(path)
        message = f"{path} is damaged: {error}. Submitted commits are safe in refs/sluice/pins"
        step = f'for f in {quoted} {quoted}-wal {quoted}-shm; do mv "$f" "$f.damaged"; done'
        raise SluiceError("store-damaged", message, [step]) from None


def _leftovers(repo: Repository) -> Problems:
    for lock in sorted(_locks(repo)):
        if os.path.exists(lock) and (age := time.time() - os.path.getmtime(lock)) > _STALE_SECS:
            message = f"{lock} is {durations.rough(age)} old; if no git is running, remove it"
            yield SluiceError("stale-lock", message, [f"rm {shlex.quote(lock)}"])
    for folder in filter(os.path.isdir, (repo.common_dir, host.cache_dir(), host.checkouts_dir())):
        if (free := shutil.disk_usage(folder).free) < _MIN_FREE_BYTES:
            message = f"only {free >> 20} MiB is free for {folder}; make room, or runs will be lost"
            yield SluiceError("disk", message)
    if os.path.isdir(repo.state_dir):
        mode, writers = os.stat(repo.state_dir).st_mode, os.stat(repo.common_dir).st_mode
        if mode & 0o044 & ~((writers & 0o022) << 1):
            message = "logs can be read by people who cannot write the repository"
            yield SluiceError("exposed", message, [f"chmod go= {shlex.quote(repo.state_dir)}"])


def _locks(repo: Repository) -> set[str]:
    """git's lock files that would block a landing, in any worktree."""
    locks = {f"{repo.common_dir}/{name}.lock" for name in ("packed-refs", "index", "HEAD")}
    for tip, git_dir in itertools.product(_tips(repo), worktrees.git_dirs(repo)):
        landing = intent.Intent(f"refs/heads/{tip.target}", "", "", "", git_dir, None, [])
        locks.update(intent.ref_locks(repo, landing))
    return {*locks, f"{repo.git_dir}/index.lock"}


def _tips(repo: Repository) -> Iterator[targets.Tip]:
    for name in targets.names(repo):
        try:
            yield targets.read(repo, name)
        except SluiceError:
            continue  # reported under `policy`


_AREAS = {
    "git": _git,
    "policy": _policy,
    "runner": _runner,
    "hooks": _hooks,
    "store": _store,
    "leftovers": _leftovers,
}
