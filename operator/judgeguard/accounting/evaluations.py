"""Charges evaluation Jobs to a binding, while they run.

A Job's spend is a running total, and a ledger stores how much of it is counted in the same write as its usage. So it
is counted exactly once, however often or late it is reported.
"""

from collections.abc import Iterable
from datetime import datetime

from judgeguard.accounting import periods
from judgeguard.accounting.book import WHOLE, Book
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.ledger import Entry, JudgeLedgerSpec
from judgeguard.api.revision import Run
from judgeguard.api.spec.budget import day_of
from judgeguard.api.status.usage import Counts, UsageRow
from judgeguard.protocol.reports import JobSpend

# Each Job's total, with what a binding owes for it.
Dues = list[tuple[JobSpend, UsageRow | None]]


def by_job(reported: Iterable[JobSpend], runs: Iterable[Run]) -> dict[str, JobSpend]:
    """What the pods reported, made up to what their results show: a report may be lost, and 0.1.0 sends none."""
    totals: dict[str, JobSpend] = {}
    for spend in sorted(reported, key=lambda spend: spend.at):
        known = totals.get(spend.key)
        totals[spend.key] = spend.model_copy(update={"row": spend.row.plus(known.row)}) if known else spend
    for run in runs:
        for place, row in enumerate(run.usage):
            shown = JobSpend(job=run.job, at=run.finished_at or run.started_at, row=row, of_embedder=place > 0)
            whole = row.plus(totals[shown.key].row.beyond(row)) if shown.key in totals else row
            totals[shown.key] = shown.model_copy(update={"row": whole})
    return totals


def owed(spend: JobSpend, payer: JudgeBinding | None, books: Iterable[Book]) -> UsageRow | None:
    """What none of the namespace's books has counted."""
    # What was spent before the payer began may have been counted by a binding that left no ledger.
    if payer is None or spend.at < (payer.metadata.creation_timestamp or ""):
        return None
    rest = spend.row
    for book in books:
        if spend.key in book.jobs:
            rest = rest.beyond(_share(book, spend))
    return rest if Counts().plus(rest) != Counts() else None


def counted(book: Book, dues: Dues) -> dict[str, Counts]:
    """How much of each Job the book includes once it has paid. A Job whose reports are gone is forgotten."""
    return {s.key: _share(book, s).plus(due or Counts()) for s, due in dues if due or s.key in book.jobs}


def charge(book: Book, ledger: JudgeLedgerSpec, dues: Dues) -> JudgeLedgerSpec:
    entries = [
        Entry(period=day_of(datetime.fromisoformat(spend.at), ledger.budget), breakdown=[due], **book.labels)
        for spend, due in dues
        if due
    ]
    usage, jobs = periods.add(ledger.usage, map(book.placed, entries)), counted(book, dues)
    return ledger.model_copy(update={"usage": usage, "counted": ledger.counted.model_copy(update={"jobs": jobs})})


def _share(book: Book, spend: JobSpend) -> Counts:
    share = book.jobs.get(spend.key, Counts())
    return Counts().plus(spend.row) if share == WHOLE else share
