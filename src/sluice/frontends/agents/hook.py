"""One call of a client's hook: record what happened, and work out the reply."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from sluice.frontends.agents import faults, ledger, outcomes, queue_state, recording, turns
from sluice.frontends.agents.clients.payload import Payload
from sluice.frontends.agents.clients.registry import load_client
from sluice.frontends.agents.events import Event, SessionRow
from sluice.frontends.agents.ledger import Ledger
from sluice.frontends.agents.queue_state import QueueState
from sluice.frontends.agents.signals import MARKER, WAKE_UP, HookReply, Signal
from sluice.git import repository
from sluice.git.repository import Repository
from sluice.store import ledger_pruning
from sluice.system import client_sandbox

if TYPE_CHECKING:
    from sluice.model.records import Submission

Answer = TypeVar("Answer")

_BRIEFING = (
    "{marker} This repository lands work through sluice, a merge queue{where}. Commit on a branch"
    " of your own and submit it; never merge or push to the target yourself. {how_to_wait}"
    " `sluice check` tests the branch without landing it, and `sluice status` shows its progress."
)


def respond(name: str, raw: bytes, now: float) -> str:
    """What to print. Never raises: a fault is left for `sluice doctor`, and nothing is said."""
    repo = None
    try:
        client, payload = load_client(name), Payload(raw)
        if (signal := client.read(payload)) is None:
            return ""
        session = payload.session
        repo = repository.find(payload.text("cwd") or ".")
        return client.answer(payload, _Call(repo, name, session, signal, now).reply(), repo)
    except Exception as error:
        faults.leave(repo, name, error)
        return ""


class _Call:
    def __init__(
        self, repo: Repository, client: str, session: str, signal: Signal, now: float
    ) -> None:
        self.repo = repo
        self.client = client
        self.session = session
        self.signal = signal
        self.now = now
        self.ledger_failed = False

    def reply(self) -> HookReply:
        match self.signal.what:
            case "prompt" | "woken" | "task_ended":
                return self._prompt()
            case "stop":
                return self._stop()
            case "knock":
                return self._knock()
            case "changed_folder":
                return HookReply()
        self._transact(self._record)
        if self.signal.what == "end" and not queue_state.is_used(
            self.repo
        ):  # no driver sweeps here
            ledger_pruning.prune(self.repo.state_dir, self.now, secs=0)
        if self.signal.what in ("start", "resume", "clear", "compacted"):
            return HookReply(context=self._briefing())
        if self.signal.what in ("interrupt", "end"):
            self._look()  # no Stop hook will come to start the driver
        elif (
            self.signal.may_queue
            and queue_state.is_used(self.repo)
            and not client_sandbox.inside(self.repo.common_dir)
        ):
            from sluice.frontends.agents import driver_starter

            driver_starter.ensure(self.repo)
        return HookReply()

    def _prompt(self) -> HookReply:
        """Begin the turn, and hand over the outcomes that came while the agent was idle."""
        woken = self.signal.what == "woken"
        look = self._look() if woken or self._may_have_news() else QueueState()

        def begin(book: Ledger) -> "list[Submission]":
            news = outcomes.unseen(book, self.session, look.submissions)
            self._record(book, self._is_own_work(book, news))
            outcomes.claim(book, self.session, news, "wake" if woken else "prompt", self.now)
            ended = [each for each in look.submissions if each.ended is not None]
            outcomes.claim(book, self.session, ended, "prompt", self.now)  # old news, left untold
            return news

        news = self._transact(begin)
        if not news:
            return HookReply(context=f"{MARKER} `sluice status` has the outcome." if woken else "")
        told = outcomes.telling(news)
        return HookReply(context=told, message=told.partition("\n")[0] if woken else "")

    def _stop(self) -> HookReply:
        from sluice.frontends.agents import box, drawing, waits

        # The session is marked idle before the queue is read. An outcome is then either seen
        # here, or comes late enough for the driver to find the agent idle and wake it.
        self._transact(self._record)
        look = self._look(progress=True)
        news = None
        if any(map(outcomes.needs_work, outcomes.standing(look.submissions))):
            news = self._transact(lambda book: self._bounce(book, look))
        going = waits.unentered(self.repo, self.now)
        if abandoned := waits.abandoned(going, self.now):
            self._transact(lambda book: waits.enter(book, abandoned))
        clocks = self._transact(
            lambda book: box.clocks(book, self.session, going, self.now), write=False
        )
        shown = box.Box(self.session, self.now, clocks or box.Clocks(), look)
        message = "\n".join(drawing.frame(drawing.rows(self.repo, shown)))
        return HookReply(message=message, bounce=outcomes.telling(news) if news else "")

    def _bounce(self, book: Ledger, look: QueueState) -> "list[Submission]":
        news = outcomes.unseen(book, self.session, look.submissions)
        turn = turns.current(book.newest_first(self.session), self.now)
        spent = turn is not None and turn.nudges >= outcomes.MOST_NUDGES
        if spent or not (failures := [*filter(outcomes.needs_work, news)]):
            return []
        book.append(
            self.session, Event("turn.started", self.now, "stop_remediation", self.signal.key)
        )
        outcomes.claim(book, self.session, failures, "bounce", self.now)
        outcomes.claim(book, self.session, news, "prompt", self.now)
        self._note_presence(book)
        return news

    def _knock(self) -> HookReply:
        look = self._look()

        def is_due(book: Ledger) -> bool:
            if not outcomes.may_wake(book, self.session, self.now):
                return False
            news = outcomes.unseen(book, self.session, look.submissions)
            names = map(outcomes.name, filter(outcomes.needs_work, news))
            events = [Event("outcome.announced", self.now, key=name) for name in names]
            return sum(book.append_once(self.session, event) for event in events) > 0

        due = self._transact(is_due) if look.submissions else False
        return HookReply(bounce=WAKE_UP if due else "")

    def _record(self, book: Ledger, own_work: bool = True) -> None:
        past = recording.recent(book.newest_first(self.session))
        owner = book.owner(self.session)
        if self.signal.what == "end" and (owner is None or owner.state == "ended"):
            return
        book.append(self.session, *recording.events_for(self.signal, past, self.now, own_work))
        if self.signal.what == "stop":
            for task in self.signal.tasks:
                book.append_once(self.session, Event("task.noted", self.now, key=task))
        self._note_presence(book)

    def _note_presence(self, book: Ledger) -> None:
        known = book.owner(self.session)
        first = min(known.first_heard, self.now) if known else self.now
        owner = SessionRow(self.session, self.client, self.repo.worktree, first, self.now, "idle")
        if known and self.signal.what == "command" and self.signal.key is None:
            owner = owner._replace(worktree=known.worktree)  # a subagent may have its own
        if self.signal.what == "end":
            owner = owner._replace(state="ended")
        elif recording.recent(book.newest_first(self.session)).running:
            owner = owner._replace(state="working")
        book.set_owner(owner)

    def _is_own_work(self, book: Ledger, news: "list[Submission]") -> bool:
        """Whether what woke the agent was set off by its newest turn, as far as can be told."""
        if self.signal.what == "prompt":
            return False
        turn = turns.current(book.newest_first(self.session), self.now)
        if self.signal.what == "woken":
            origins = [
                submission.submitted for submission in news if outcomes.needs_work(submission)
            ]
        else:
            notes = (book.find(self.session, "task.noted", task) for task in self.signal.tasks)
            origins = [note.at for note in notes if note]
        return turn is not None and max(origins, default=turn.started) >= turn.started

    def _may_have_news(self) -> bool:
        """A shared store is slow to ask, so ask only once the driver has left word."""
        try:
            if not queue_state.is_shared():
                return True
            with ledger.reading(self.repo) as book:
                return outcomes.has_word(book, self.session)
        except ledger.UNREADABLE:
            return False  # the write that follows meets the same fault, and reports it

    def _look(self, progress: bool = False) -> QueueState:
        """Read the queue, and start the driver if there is work for one."""
        look = QueueState()
        try:
            look = queue_state.look(self.repo, self.session, progress)
            if look.needs_driver:
                from sluice.system.driver_wakeup import wake_driver

                wake_driver(
                    self.repo.common_dir, start=not client_sandbox.inside(self.repo.common_dir)
                )
        except Exception as error:
            faults.leave(self.repo, self.client, error, "store")
        return look

    def _transact(self, work: Callable[[Ledger], Answer], write: bool = True) -> Answer | None:
        """One transaction; None if it failed. A damaged ledger is set aside for a fresh one."""
        for _ in range(0 if write and self.ledger_failed else 2):
            before = ledger.identity(self.repo)
            try:
                with (ledger.writing if write else ledger.reading)(self.repo) as book:
                    return work(book)
            except ledger.UNREADABLE as error:
                if not ledger.is_damage(error) or not os.access(self.repo.state_dir, os.W_OK):
                    faults.leave(self.repo, self.client, error, "ledger-unusable")
                    break
                ledger.set_aside(self.repo, before)
        self.ledger_failed = True
        return None

    def _briefing(self) -> str:
        if not queue_state.is_used(self.repo):
            return ""
        # A client's login shell may not have the PATH that sluice was installed on.
        program = sys.argv[0]
        where = f" ({program}, if not on PATH)" if os.path.basename(program) == "sluice" else ""
        how_to_wait = load_client(self.client).HOW_TO_WAIT
        return _BRIEFING.format(marker=MARKER, where=where, how_to_wait=how_to_wait)
