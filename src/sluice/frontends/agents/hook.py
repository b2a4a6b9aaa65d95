"""One call of a client's hook: record what happened, and work out the reply."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from sluice.frontends.agents import faults, outcomes, queue_state, recording, turns
from sluice.frontends.agents.clients.payload import MARKER, WAKE_UP, HookReply, Payload, Signal
from sluice.frontends.agents.clients.registry import load_client
from sluice.frontends.agents.ledger import UNREADABLE, Event, Ledger, SessionRow, reading, transact
from sluice.frontends.agents.queue_state import QueueState
from sluice.git import repository
from sluice.git.repository import Repository
from sluice.store import ledger_pruning
from sluice.system import client_sandbox

if TYPE_CHECKING:
    from sluice.model.records import Submission

_Result = TypeVar("_Result")

_ABANDONED_SECS = 600
_BRIEFING = (
    "{marker} This repository lands work through sluice, a merge queue{where}. Commit on a branch"
    " of your own and submit it; never merge or push to the target yourself. {how_to_wait}"
    " `sluice check` tests the branch without landing it, and `sluice status` shows its progress."
)


def respond(name: str, raw: bytes, now: float) -> str:
    """What to print. Never raises: a fault is recorded for `sluice doctor`, and nothing printed."""
    repo = None
    try:
        client, payload = load_client(name), Payload(raw)
        if (signal := client.read(payload)) is None:
            return ""
        session = payload.session
        repo = repository.find(payload.text("cwd") or ".")
        return client.answer(payload, _HookCall(repo, name, session, signal, now).reply(), repo)
    except Exception as error:
        faults.record(repo, name, error)
        return ""


class _HookCall:
    def __init__(
        self, repo: Repository, client: str, session: str, signal: Signal, now: float
    ) -> None:
        self.repo, self.client, self.session = repo, client, session
        self.signal, self.now = signal, now
        self.ledger_failed = False

    def reply(self) -> HookReply:
        match self.signal.kind:
            case "prompt" | "woken" | "task_ended":
                return self._prompt()
            case "stop":
                return self._stop()
            case "file_changed":
                return self._file_changed()
            case "changed_folder":
                return HookReply()
        self._transact(self._record)
        if self.signal.kind == "end" and not queue_state.is_used(self.repo):
            # Where there is a queue, its driver does this.
            ledger_pruning.prune(self.repo.state_dir, self.now, secs=0)
        if self.signal.kind in ("start", "resume", "clear", "compacted"):
            return HookReply(context=self._briefing())
        if self.signal.kind in ("interrupt", "end"):
            self._read_queue()  # no Stop hook will come to start the driver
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
        woken = self.signal.kind == "woken"
        queue = self._read_queue() if woken or self._may_have_news() else QueueState()

        def begin(ledger: Ledger) -> "list[Submission]":
            news = outcomes.unseen(ledger, self.session, queue.submissions)
            self._record(ledger, self._is_own_work(ledger, news))
            how = "wake" if woken else "prompt"
            outcomes.record_seen(ledger, self.session, news, how, self.now)
            # The others are superseded, so the agent is never told of them.
            ended = [each for each in queue.submissions if each.ended is not None]
            outcomes.record_seen(ledger, self.session, ended, "prompt", self.now)
            return news

        news = self._transact(begin)
        if not news:
            return HookReply(context=f"{MARKER} `sluice status` has the outcome." if woken else "")
        text = outcomes.message_for(news)
        return HookReply(context=text, message=text.partition("\n")[0] if woken else "")

    def _stop(self) -> HookReply:
        from sluice.frontends.agents import box, drawing, waits

        # The session is marked idle before the queue is read. An outcome is then either seen
        # here, or comes late enough for the driver to find the agent idle and wake it.
        self._transact(self._record)
        queue = self._read_queue(progress=True)
        news = None
        if any(map(outcomes.needs_work, outcomes.latest_attempts(queue.submissions))):
            news = self._transact(lambda ledger: self._block_stop(ledger, queue))
        pending = waits.read_pending(self.repo, self.now)
        if abandoned := [wait for wait in pending if self.now - wait.until > _ABANDONED_SECS]:
            self._transact(lambda ledger: waits.move_to_ledger(ledger, abandoned))
        clocks = self._transact(
            lambda ledger: box.clocks(ledger, self.session, pending, self.now), write=False
        )
        shown = box.Box(self.session, self.now, clocks or box.Clocks(), queue)
        message = "\n".join(drawing.frame(drawing.rows(self.repo, shown)))
        return HookReply(message=message, block_stop=outcomes.message_for(news) if news else "")

    def _block_stop(self, ledger: Ledger, queue: QueueState) -> "list[Submission]":
        news = outcomes.unseen(ledger, self.session, queue.submissions)
        turn = turns.current(ledger.newest_first(self.session), self.now)
        is_at_limit = turn is not None and turn.notifications >= outcomes.MAX_NOTIFICATIONS
        if is_at_limit or not (failures := [*filter(outcomes.needs_work, news)]):
            return []
        continued = Event("turn.started", self.now, "stop_remediation", self.signal.key)
        ledger.append(self.session, continued)
        outcomes.record_seen(ledger, self.session, failures, "bounce", self.now)
        outcomes.record_seen(ledger, self.session, news, "prompt", self.now)
        self._update_session(ledger)
        return news

    def _file_changed(self) -> HookReply:
        queue = self._read_queue()

        def is_due(ledger: Ledger) -> bool:
            if not outcomes.may_wake(ledger, self.session, self.now):
                return False
            news = outcomes.unseen(ledger, self.session, queue.submissions)
            names = map(outcomes.key_of, filter(outcomes.needs_work, news))
            events = [Event("outcome.announced", self.now, key=name) for name in names]
            return sum(ledger.append_once(self.session, event) for event in events) > 0

        due = self._transact(is_due) if queue.submissions else False
        return HookReply(block_stop=WAKE_UP if due else "")

    def _record(self, ledger: Ledger, own_work: bool = True) -> None:
        past = recording.recent(ledger.newest_first(self.session))
        row = ledger.session(self.session)
        if self.signal.kind == "end" and (row is None or row.state == "ended"):
            return
        ledger.append(self.session, *recording.events_for(self.signal, past, self.now, own_work))
        if self.signal.kind == "stop":
            for task in self.signal.tasks:
                ledger.append_once(self.session, Event("task.noted", self.now, key=task))
        self._update_session(ledger)

    def _update_session(self, ledger: Ledger) -> None:
        stored = ledger.session(self.session)
        first = min(stored.first_heard, self.now) if stored else self.now
        row = SessionRow(self.session, self.client, self.repo.worktree, first, self.now, "idle")
        if stored and self.signal.kind == "command" and self.signal.key is None:
            row = row._replace(worktree=stored.worktree)  # a subagent may have its own
        if self.signal.kind == "end":
            row = row._replace(state="ended")
        elif recording.recent(ledger.newest_first(self.session)).running:
            row = row._replace(state="working")
        ledger.save_session(row)

    def _is_own_work(self, ledger: Ledger, news: "list[Submission]") -> bool:
        """Whether the newest turn started the work that woke the agent. If unknown, it did."""
        if self.signal.kind == "prompt":
            return False
        turn = turns.current(ledger.newest_first(self.session), self.now)
        if self.signal.kind == "woken":
            origins = [each.submitted for each in news if outcomes.needs_work(each)]
        else:
            notes = (ledger.find(self.session, "task.noted", task) for task in self.signal.tasks)
            origins = [note.at for note in notes if note]
        return turn is not None and max(origins, default=turn.started) >= turn.started

    def _may_have_news(self) -> bool:
        """A shared store is slow to ask, so ask only after the driver has announced an outcome."""
        try:
            if not queue_state.is_shared():
                return True
            with reading(self.repo) as ledger:
                return outcomes.has_unseen(ledger, self.session)
        except UNREADABLE:
            return False  # the write that follows meets the same fault, and reports it

    def _read_queue(self, progress: bool = False) -> QueueState:
        """Read the queue, and start the driver if there is work for one."""
        queue = QueueState()
        try:
            queue = queue_state.read(self.repo, self.session, progress)
            if queue.needs_driver:
                from sluice.system.driver_wakeup import wake_driver

                common_dir = self.repo.common_dir
                wake_driver(common_dir)
        except Exception as error:
            faults.record(self.repo, self.client, error, "store")
        return queue

    def _transact(self, work: Callable[[Ledger], _Result], write: bool = True) -> _Result | None:
        """None if it failed. After one failure no more writes are tried, since each could wait."""
        if write and self.ledger_failed:
            return None
        try:
            return transact(self.repo, work, write)
        except UNREADABLE as error:
            faults.record(self.repo, self.client, error, "ledger-unusable")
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
