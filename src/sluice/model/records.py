"""Submissions and targets, as the store holds them. Times are seconds since the epoch."""

from typing import Literal, NamedTuple

Kind = Literal["submission", "check"]
State = Literal[
    "waiting",
    "queued",
    "testing",
    "landing",
    "landed",
    "passed",
    "failed",
    "conflict",
    "withdrawn",
    "replaced",
    "error",
]
SHOWN_AS = {"landing": "passed", "replaced": "withdrawn"}
"""The states that users and their scripts know by another name."""
Cause = Literal["submission", "target", "setup"]


class Failure(NamedTuple):
    cause: Cause
    task: str | None
    tail: str
    ahead: tuple[int, ...] = ()
    """Those that landed while it was queued, and so were in the tree that failed."""
    timed_out: bool = False
    parent: int | None = None
    """The submission that it was stacked on, and failed with."""
    control: int | None = None
    """The run without it, which showed whether the target fails too."""
    policy: Literal["old", "new"] | None = None
    """If it changes the policy, the one that it failed under."""
    failures: int | None = None
    tries: int | None = None
    """How often the task failed with it, and how often it was run with it."""
    too_flaky: bool = False
    """The task fails so often without it that its failures prove nothing."""
    target_task: str | None = None
    """What the target failed by itself."""
    target_tail: str | None = None
    """The end of that output, unless it reads the same as `tail`."""
    refusal: str | None = None
    """If no check failed, the kind of fault for which it was sent back. `tail` has the words."""
    cure: tuple[str, ...] = ()
    """The commands that mend that."""


class ConflictReport(NamedTuple):
    paths: tuple[str, ...]
    others: tuple[int, ...]


class Submission(NamedTuple):
    number: int
    """From 1 up. Checks count from -1 down, so that they use up no submission's number."""
    target: str
    branch: str
    commit: str
    agent: str
    host: str
    submitted: float
    remote: str | None = None
    """Where the target lives, if not in this repository."""
    session: str | None = None
    worktree: str | None = None
    after: int | None = None
    first: bool = False
    new_policy: bool = False
    state: State = "queued"
    why: str | None = None
    """Why it waits or is being tested again; once it has ended, anything else there is to say."""
    length: float | None = None
    """How long a run that could land it usually takes; None while its fate is in doubt."""
    ended: float | None = None
    landed_on: str | None = None
    landed_as: str | None = None
    run: int | None = None
    """The run that decided it."""
    failure: Failure | None = None
    conflict: ConflictReport | None = None
    host_id: str | None = None
    """Unlike the host's name, this never changes."""
    allowed: tuple[str, ...] | None = None
    """What `--allow` named."""
    also_after: tuple[int, ...] | None = None
    """The others that it is stacked on, beside `after`."""
    kind: Kind = "submission"
    """A `sluice check` is tested like a submission, but lands nowhere."""

    @property
    def shown_state(self) -> str:
        return SHOWN_AS.get(self.state, self.state)

    @property
    def parents(self) -> tuple[int, ...]:
        return (*(self.also_after or ()), self.after) if self.after else ()

    @property
    def target_ref(self) -> str:
        """What to call the target in a command."""
        return f"{self.remote}/{self.target}" if self.remote else self.target

    @property
    def command(self) -> str:
        """What submits it again. It names the branch, since that need not be the current one."""
        import shlex

        options, branch = ["--to", self.target, *["--new-policy"] * self.new_policy], self.branch
        words = [*options, "--", branch] if branch.startswith("-") else [branch, *options]
        return shlex.join(["sluice", "submit", *words])

    @property
    def is_check(self) -> bool:
        return self.kind == "check"

    @property
    def rank(self) -> tuple[bool, int]:
        return not self.first, abs(self.number)


class Link(NamedTuple):
    """A submission, and the commit that merges it onto the link before."""

    number: int
    commit: str


class Landing(NamedTuple):
    """The intent to move a target, recorded before git is asked to."""

    base: str
    chain: tuple[Link, ...]


class Target(NamedTuple):
    name: str
    tip: str | None = None
    remote: str | None = None
    paused: bool = False
    hold: str | None = None
    """Why nothing can land until someone acts, or a remote comes back."""
    serial: tuple[str, ...] = ()
    """Tasks that run one at a time because they collide."""
    batch: int = 1
    slots: int = 1
    landing: Landing | None = None
    stall: str | None = None
    """Why the queue makes no progress although nothing holds it, as far as a round can tell."""
    note: str | None = None
    """What slows the queue down for now, and needs nobody to act."""

    def needs_rounds(self, submission: Submission) -> bool:
        """A pause stops neither a check nor a landing that has begun."""
        return not self.paused or submission.is_check or self.landing is not None
