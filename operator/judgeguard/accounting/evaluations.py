"""Charges evaluation Jobs to a binding, while they run.

A Job's spend is a running total, and a binding stores how much of it is counted in the same write as its usage. So
it is counted exactly once, however often or late it is reported.
"""

from collections.abc import Iterable
from datetime import datetime

from judgeguard.accounting import accounts, periods
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.revision import Run
from judgeguard.api.spec.budget import day_of
from judgeguard.api.status.binding import Usage
from judgeguard.api.status.usage import AgentUsage, Counts, UsageRow
from judgeguard.protocol.reports import JobSpend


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


def owed(spend: JobSpend, payer: JudgeBinding | None, bindings: Iterable[JudgeBinding]) -> UsageRow | None:
    """What none of the namespace's bindings has counted."""
    # What was spent before the payer began may have been counted by a binding that is gone.
    if payer is None or spend.at < (payer.metadata.creation_timestamp or ""):
        return None
    rest = spend.row
    for binding in bindings:
        if spend.key in binding.status.counted_jobs:
            rest = rest.beyond(_share(binding, spend))
    return rest if Counts().plus(rest) != Counts() else None


def charge(
    binding: JudgeBinding, spends: Iterable[tuple[JobSpend, UsageRow | None]], now: datetime
) -> tuple[Usage, dict[str, Counts]]:
    """Given each Job with what this binding owes for it: the new usage, and how much of each Job that includes."""
    usage, counted = accounts.current_usage(binding, now), {}
    for spend, due in spends:
        if due:
            day = day_of(datetime.fromisoformat(spend.at), binding.spec.budget)
            usage = periods.add(usage, day=day, rows=[due], agent=AgentUsage())
        if due or spend.key in binding.status.counted_jobs:
            counted[spend.key] = _share(binding, spend).plus(due or Counts())
    return usage, counted


def _share(binding: JudgeBinding, spend: JobSpend) -> Counts:
    # 0.1.0 counted a Job whole, and kept only its name.
    whole = Counts().plus(spend.row) if spend.key in binding.status.counted_jobs else Counts()
    return binding.status.counted_spend.get(spend.key, whole)
