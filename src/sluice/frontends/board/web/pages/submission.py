"""A submission's page: its state, the evidence, the runs that it was in, and its log."""

from sluice.frontends.board.source import Source
from sluice.frontends.board.web.markup import Html, tag
from sluice.frontends.board.web.pages import charts, front, parts, run
from sluice.frontends.board.web.pages.parts import icon
from sluice.frontends.board.web.pages.shell import Page, Query, number_in
from sluice.model import durations
from sluice.model.errors import SluiceError
from sluice.model.records import ConflictReport, Submission
from sluice.model.text import one_line
from sluice.store import submissions
from sluice.views import failures, logs, steps, timeline, wording
from sluice.views.reader import SubmissionView
from sluice.views.timeline import SubmissionHistory, TaskEvidence

_TASKS, _MAX_PATHS = 12, 100


def page(source: Source, query: Query) -> Page:
    snapshot, db, number = source.snapshot, source.store.db, number_in(query, "n")
    view = next((each for each in snapshot.live if each.submission.number == number), None)
    if view is None:
        if (found := submissions.get(db, number)) is None:
            raise SluiceError("unknown-submission", f"there is no #{number}")
        view = SubmissionView(found)
    submission = view.submission
    history = timeline.of_submission(db, source.store.archive, snapshot.live_runs, submission)
    shown = view.run_view and view.run_view.run.id
    cards = (front.run_card(each, _TASKS) for each in snapshot.live_runs if each.run.id == shown)
    log, runs = _log(source, submission, history), _runs(history, snapshot.now)
    return Page.of(
        wording.label(submission),
        _subject(view, snapshot.now),
        _verdict(submission, history),
        cards,
        [log, runs] if submission.failure else [runs, log],
    )


def _subject(view: SubmissionView, now: float) -> Html:
    submission, ended = view.submission, view.submission.ended
    phrase = wording.joined(wording.state_phrase(view), wording.time_left(view.estimate))
    parents = [(parts.number_link(number), " ") for number in submission.parents]
    facts = parts.facts(
        target=one_line(submission.target),
        commit=parts.commit(submission.commit),
        by=f"{one_line(submission.agent)} on {one_line(submission.host)}",
        submitted=wording.ago(submission.submitted, now),
        took=durations.elapsed(ended - submission.submitted) if ended else None,
        stacked_on=tag("span", parents) if parents else None,
    )
    why = wording.reason(view)
    return tag(
        "header.subject",
        tag("h1", parts.name_of(submission)),
        tag(f"span.pill.{submission.shown_state}", icon(submission.shown_state), phrase),
        facts,
        why and tag("p.remark", why),
    )


def _verdict(submission: Submission, history: SubmissionHistory) -> Html | None:
    failure, conflict = submission.failure, submission.conflict
    commands = [tag("code", one_line(step)) for step in steps.after(submission)]
    if not commands:
        return None
    return tag(
        "section.card.verdict",
        tag("h2", "Why it did not pass" if submission.is_check else "Why it did not land"),
        failure and tag("p", failures.explanation(submission, failure)),
        conflict and _conflict(submission, conflict),
        tag("div.evidence", map(_evidence_card, history.evidence)) if history.evidence else None,
        tag("div.steps", tag("h3", "Next"), commands),
        id="verdict",
    )


def _conflict(submission: Submission, conflict: ConflictReport) -> list[Html]:
    others = [(" ", parts.number_link(number)) for number in conflict.others]
    cause = [" It clashes with", others, "."] if others else []
    paths = [one_line(path) for path in conflict.paths[:_MAX_PATHS]]
    if len(conflict.paths) > _MAX_PATHS:
        paths.append(f"+{len(conflict.paths) - _MAX_PATHS} more")
    text = f"It does not merge onto {one_line(submission.target)}."
    return [tag("p", text, cause, " The conflicts are in:"), tag("pre.output", "\n".join(paths))]


def _evidence_card(evidence: TaskEvidence) -> Html:
    waterfall, state = evidence.waterfall, evidence.bar.state
    where = f"Run {waterfall.run.id}, {waterfall.title} "
    return tag(
        f"a.evidence-card.is-{state}",
        tag("small", evidence.caption),
        tag("strong", icon(state), evidence.finding),
        tag("span", where, parts.commit(waterfall.run.commit)),
        href=parts.run_address(waterfall.run, evidence.bar.name),
    )


def _runs(history: SubmissionHistory, now: float) -> Html | None:
    if not history.timeline.waterfalls:
        return None
    left_out, chart = history.left_out, charts.timeline(history.timeline, now, ())
    aside = tag("span", f"{left_out} earlier ones are left out") if left_out else None
    return parts.section("Runs", chart, aside=aside, id="runs")


def _log(source: Source, submission: Submission, history: SubmissionHistory) -> Html | None:
    """The store keeps the end of a failure's output, for when the log itself cannot be had."""
    waterfall, failure, remark = history.deciding, submission.failure, None
    if waterfall:
        try:
            logs.folder_of(source.store.reader, waterfall.run)
            task = waterfall.failed_task if failure else None
            return run.log(waterfall, task, parts.run_address(waterfall.run))
        except SluiceError as error:
            remark = tag("p.remark.sentence", parts.prose(error.message))
    tail = tag("pre.card.output", failure.tail, tabindex=0) if failure and failure.tail else None
    title = "The end of the output" if tail else "Log"
    return parts.section(title, tail, remark, id="tail") if tail or remark else None
