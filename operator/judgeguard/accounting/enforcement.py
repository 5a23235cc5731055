"""The account of what a binding enforced when. It follows the binding's status, and forgets nothing that was there."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from judgeguard.api.ledger import Enforcement, JudgeLedgerSpec, Measured
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.binding import JudgeBindingStatus
from judgeguard.api.status.suspension import SuspensionSpan

# Past so many that have ended, they move to an archive, so that no run of edits can fill the ledger.
MAX_ENDED = 50
RevisionOf = Callable[[str, str], JudgeRevision | None]


class Split(NamedTuple):
    kept: JudgeLedgerSpec
    archive: JudgeLedgerSpec | None


def follow(ledger: JudgeLedgerSpec, status: JudgeBindingStatus, revision_of: RevisionOf, now: str) -> JudgeLedgerSpec:
    """With what the status shows. Whatever it no longer shows has ended now."""
    enforced, suspensions = _enforced(ledger, status, revision_of, now), _suspensions(ledger, status, now)
    if (enforced, suspensions) == (ledger.enforced, ledger.suspensions):
        return ledger
    return ledger.model_copy(update={"enforced": enforced, "suspensions": suspensions, "recorded_at": now})


def split(ledger: JudgeLedgerSpec) -> Split:
    """What ended in the second of the last change stays, since status would otherwise bring it back."""
    ended = [span for span in ledger.enforced if span.until and span.until < ledger.recorded_at]
    lifted = [span for span in ledger.suspensions if span.ended and span.until < ledger.recorded_at]
    if len(ended) + len(lifted) <= MAX_ENDED:
        return Split(ledger, None)
    place = {"namespace": ledger.namespace, "binding": ledger.binding}
    return Split(
        without_ended(ledger, ledger.recorded_at),
        JudgeLedgerSpec(**place, as_of=ledger.recorded_at, enforced=ended, suspensions=lifted),
    )


def joined(archive: JudgeLedgerSpec, ledger: JudgeLedgerSpec) -> JudgeLedgerSpec:
    """An archive is stored before its ledger is shortened, so both may have a span."""
    enforced = [span for span in archive.enforced if span not in ledger.enforced] + ledger.enforced
    suspensions = [span for span in archive.suspensions if span not in ledger.suspensions] + ledger.suspensions
    return ledger.model_copy(update={"enforced": enforced, "suspensions": suspensions})


def without_ended(ledger: JudgeLedgerSpec, before: str) -> JudgeLedgerSpec:
    enforced = [span for span in ledger.enforced if not span.until or span.until >= before]
    suspensions = [span for span in ledger.suspensions if not span.ended or span.until >= before]
    return ledger.model_copy(update={"enforced": enforced, "suspensions": suspensions})


def _enforced(ledger: JudgeLedgerSpec, status: JudgeBindingStatus, of: RevisionOf, now: str) -> list[Enforcement]:
    shown, spans = list(_shown(status)), []
    for span in ledger.enforced:
        if same := next((other for other in shown if _is_the_same(span, other)), None):
            shown.remove(same)
        spans.append(span if span.until else span.model_copy(update={"until": same.until if same else now}))
    # What ended before the last change is here already, or has been archived, or has expired.
    for span in (span for span in shown if not span.until or span.until >= ledger.recorded_at):
        # A revision that passes from one mandate to another keeps its time in status.
        handed_over = any(old.policy == span.policy and old.since >= span.since and old.mandate for old in spans)
        since = now if handed_over and not span.until else span.since
        spans.append(_described(span.model_copy(update={"since": since}), of(span.policy, span.digest)))
    return sorted(spans, key=lambda span: span.since)


def _is_the_same(known: Enforcement, shown: Enforcement) -> bool:
    if (known.policy, known.digest, known.mandate) != (shown.policy, shown.digest, shown.mandate):
        return False
    return known.since == shown.since if shown.until else not known.until and known.since >= shown.since


def _shown(status: JudgeBindingStatus) -> Iterator[Enforcement]:
    for state in status.policies:
        for past in reversed(state.history):
            yield Enforcement(policy=state.name, **dict(past))
        if state.active_digest and state.active_since:
            yield Enforcement(
                policy=state.name,
                digest=state.active_digest,
                since=state.active_since,
                mandate=state.mandate,
                judge=state.judge,
                approved_by=state.approved_by,
            )


def _described(span: Enforcement, revision: JudgeRevision | None) -> Enforcement:
    if revision is None:
        return span
    run, measured = revision.status.settled(), None
    if run and (summary := run.summary):
        measured = Measured(
            outcome=summary.outcome,
            cases=summary.cases,
            cases_hash=run.cases_hash,
            recall=summary.recall,
            false_positive_rate=summary.false_positive_rate,
            finished_at=run.finished_at,
        )
    judge = span.judge or revision.spec.model_name
    return span.model_copy(update={"judge": judge, "author": revision.spec.author, "evaluation": measured})


def _suspensions(ledger: JudgeLedgerSpec, status: JudgeBindingStatus, now: str) -> list[SuspensionSpan]:
    def key(span: SuspensionSpan) -> object:
        return span.policy, span.name, span.since, span.reason

    shown, spans = [*reversed(status.suspensions)], []
    for span in ledger.suspensions:
        same = next((other for other in shown if key(other) == key(span) and other.ended >= span.ended), None)
        if same:
            shown.remove(same)
        spans.append(
            span if span.ended else same or span.model_copy(update={"ended": True, "until": min(span.until, now)})
        )
    spans += [span for span in shown if not span.ended or span.until >= ledger.recorded_at]
    return sorted(spans, key=lambda span: span.since)
