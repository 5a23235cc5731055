"""A sidecar's report, with all that the cluster said about it when it came, so that it books the same whenever read."""

from datetime import date, datetime, timedelta

from pydantic import Field

from judgeguard.accounting import periods
from judgeguard.api import names
from judgeguard.api.base import Model
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.ledger import Entry
from judgeguard.api.spec.budget import Budget, day_of, period_of
from judgeguard.api.status.binding import SidecarState, Usage
from judgeguard.api.status.usage import AgentUsage, ShadowTally, UsageRow
from judgeguard.protocol.reports import Report, Sender

CLOCK_SKEW = timedelta(seconds=10)
LATEST_REPORT = timedelta(days=366)
MAX_LABELS = 32
# The namespace is known without it.
_NAME_LABEL = "kubernetes.io/metadata.name"


class Posting(Model):
    namespace: str
    binding: str
    # The period that is open at least from here on.
    period: str
    # Its period is the day of the spend.
    entry: Entry
    sidecar: SidecarState
    shadows: list[ShadowTally] = Field(default=[])


def labels_of(binding: JudgeBinding, namespace_labels: dict[str, str]) -> dict[str, dict[str, str]]:
    """As an Entry has them."""
    both = {"namespace_labels": namespace_labels, "binding_labels": binding.metadata.labels}
    kept = {name: sorted(labels.keys() - {_NAME_LABEL})[:MAX_LABELS] for name, labels in both.items()}
    return {name: {key: both[name][key] for key in keys} for name, keys in kept.items()}


def state_of(sender: Sender, report: Report) -> SidecarState:
    return SidecarState(
        pod=sender.pod,
        pod_uid=sender.uid,
        instance=report.instance,
        sequence=report.sequence,
        config_id=report.config_id,
        version=report.version,
        problems=report.problems,
    )


def usage_of(sender: Sender, report: Report, mandates: dict[str, str]) -> tuple[list[UsageRow], AgentUsage]:
    """Only the sender's labels decide what the budget pays for."""
    source = "Jobs" if names.JOB_LABEL in sender.labels else "Pods"
    rows = [
        row
        if (row.source, row.mandate) == (source, mandate := mandates.get(row.policy))
        else row.model_copy(update={"source": source, "mandate": mandate})
        for row in report.rows
    ]
    return rows, report.agent if source == "Pods" else AgentUsage()


def day_for(reported: str, current: str, budget: Budget | None, now: datetime) -> str:
    latest, today = day_of(now + CLOCK_SKEW, budget), day_of(now, budget)
    # A later `startsAt` puts today before the period that is open. What is spent now must still count against it.
    if current > latest and reported >= today:
        return current
    try:
        date.fromisoformat(reported)
    except ValueError:
        return today
    # A node whose clock runs far ahead must not close the period for everyone, nor one far behind fill the ledger.
    return max(min(reported, latest), day_of(now - LATEST_REPORT, budget))


def current_usage(binding: JudgeBinding, now: datetime) -> Usage:
    """By its status, which may be from a period that has ended."""
    usage, budget = binding.status.usage, binding.spec.budget
    period = periods.opened(usage.period if usage else "", period_of(day_of(now, budget), budget))
    if usage is None or usage.period == period:
        return usage or Usage(period=period)
    return periods.summary(periods.entries_of(usage), period, usage.as_of or "")
