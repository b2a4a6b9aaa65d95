"""A submission's page: how it stands, the evidence, the runs that it was in, and its log."""

from sluice.frontends.board.source import Source
from sluice.frontends.board.web.markup import Html, tag
from sluice.frontends.board.web.pages import charts, front, parts, run
from sluice.frontends.board.web.pages.icons import icon
from sluice.frontends.board.web.pages.shell import Page, Query, number_in
from sluice.model import durations
from sluice.model.errors import SluiceError
from sluice.model.records import ConflictReport, Submission
from sluice.model.text import one_line
from sluice.store import submissions
from sluice.views import failures, logs, submission_history, waterfall, wording
from sluice.views.reader import SubmissionView
from sluice.views.submission_history import SubmissionHistory, TaskEvidence

_TASKS, _MOST_PATHS = 12, 100


def page(source: Source, query: Query) -> Page:
    snapshot, db, number = source.snapshot, source.store.db, number_in(query, "n")
    standing = next((each for each in snapshot.live if each.submission.number == number), None)
    if standing is None:
        if (found := submissions.get(db, number)) is None:
            raise SluiceError("unknown-submission", f"there is no #{number}")
        standing = SubmissionView(found)
    submission = standing.submission
    told = submission_history.read(db, source.store.archive, snapshot.going, submission)
    shown = standing.combination and standing.combination.run.id
    going = (front.run_card(fall, _TASKS) for fall in snapshot.going if fall.run.id == shown)
    log, runs = _log(source, submission, told), _runs(told, snapshot.now)
    return Page.of(
        wording.label(submission),
        _subject(standing, snapshot.now),
        _verdict(submission, told),
        going,
        [log, runs] if submission.failure else [runs, log],
    )


def _subject(standing: SubmissionView, now: float) -> Html:
    submission, ended = standing.submission, standing.submission.ended
    phrase = wording.joined(wording.state_phrase(standing), wording.time_left(standing.estimate))
    parents = [tag("a", f"#{n}", href=parts.submission_address(n)) for n in submission.parents]
    facts = parts.facts(
        target=one_line(submission.target),
        commit=parts.commit(submission.commit),
        by=f"{one_line(submission.agent)} on {one_line(submission.host)}",
        submitted=wording.ago(submission.submitted, now),
        took=durations.elapsed(ended - submission.submitted) if ended else None,
        stacked_on=tag("span", *(part for a in parents for part in (a, " "))) if parents else None,
    )
    why = wording.reason(standing)
    return tag(
        "header.subject",
        tag("h1", parts.name_of(submission)),
        tag(f"span.pill.{submission.shown_state}", icon(submission.shown_state), phrase),
        facts,
        why and tag("p.remark", why),
    )


def _verdict(submission: Submission, told: SubmissionHistory) -> Html | None:
    failure, conflict = submission.failure, submission.conflict
    steps = [tag("code", one_line(step)) for step in wording.next_steps(submission)]
    if not steps:
        return None
    return tag(
        "section.card.verdict",
        tag("h2", "Why it did not pass" if submission.is_check else "Why it did not land"),
        failure and tag("p", failures.explanation(submission, failure)),
        conflict and _conflict(submission, conflict),
        tag("div.evidence", map(_exhibit, told.evidence)) if told.evidence else None,
        tag("div.steps", tag("h3", "Next"), steps),
        id="verdict",
    )


def _conflict(submission: Submission, conflict: ConflictReport) -> list[Html]:
    others = [tag("a", f"#{n}", href=parts.submission_address(n)) for n in conflict.others]
    cause = [" It clashes with", *([" ", link] for link in others), "."] if others else []
    paths = [one_line(path) for path in conflict.paths[:_MOST_PATHS]]
    if len(conflict.paths) > _MOST_PATHS:
        paths.append(f"+{len(conflict.paths) - _MOST_PATHS} more")
    said = f"It does not merge onto {one_line(submission.target)}."
    return [tag("p", said, cause, " The conflicts are in:"), tag("pre.output", "\n".join(paths))]


def _exhibit(exhibit: TaskEvidence) -> Html:
    fall, state = exhibit.fall, exhibit.bar.state
    where = f"Run {fall.run.id}, {waterfall.title(fall)} "
    return tag(
        f"a.exhibit.is-{state}",
        tag("small", exhibit.caption),
        tag("strong", icon(state), exhibit.finding),
        tag("span", where, parts.commit(fall.run.commit)),
        href=parts.run_address(fall.run, exhibit.bar.name),
    )


def _runs(told: SubmissionHistory, now: float) -> Html | None:
    if not told.timeline.falls:
        return None
    earlier = tag("span", f"{told.left_out} earlier ones are left out") if told.left_out else None
    return parts.section("Runs", charts.timeline(told.timeline, now, ()), aside=earlier, id="runs")


def _log(source: Source, submission: Submission, told: SubmissionHistory) -> Html | None:
    """The store keeps the end of a failure's output, for when the log itself cannot be had."""
    fall, failure, remark = told.deciding, submission.failure, None
    if fall:
        try:
            logs.folder_of(source.store.reader, fall.run)
            task = fall.failed_task if failure else None
            return run.log(fall, task, parts.run_address(fall.run))
        except SluiceError as refusal:
            remark = tag("p.remark.sentence", parts.prose(refusal.message))
    tail = tag("pre.card.output", failure.tail, tabindex=0) if failure and failure.tail else None
    title = "The end of the output" if tail else "Log"
    return parts.section(title, tail, remark, id="tail") if tail or remark else None
