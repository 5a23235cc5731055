"""What each binding spent in the periods asked for, and the same summed into rows for chargeback."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from pydantic import AwareDatetime

from judgeguard.accounting.periods import advance
from judgeguard.api.base import Model
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.spec.budget import day_of, period_of
from judgeguard.api.status.binding import PeriodUsage
from judgeguard.api.status.usage import AgentUsage, Counts, Purpose, Units, UsageRow

KEYS = ("period", "namespace", "binding", "policy", "digest", "judge", "scope", "stage", "source")
# The agent's own calls belong to a binding and a period, and to nothing finer.
AGENT_KEYS = {"period", "namespace", "binding"}
MONTH = len("YYYY-MM")


class Period(Model):
    period: str
    # The part of it in which the binding was enforcing.
    start: AwareDatetime
    end: AwareDatetime
    agent: AgentUsage
    breakdown: list[UsageRow]


class Balance(Model):
    """The budget as it stands now, whichever periods were asked for."""

    period: str
    units: Units
    spent: Units
    left: Units


class Account(Model):
    namespace: str
    name: str
    # The purpose under which its pods' traffic is counted.
    purpose: Purpose
    budget: Balance | None = None
    periods: list[Period]


@dataclass
class Row:
    counts: Counts = field(default_factory=Counts)
    # Evaluation Jobs are left out of the share, as no agent runs beside them.
    pod_tokens: int = 0
    agent: AgentUsage | None = None
    budget_left: Decimal | None = None

    @property
    def share(self) -> float | None:
        """The judge's part of all the tokens that the traffic took."""
        if not (self.agent and (own := self.agent.input_tokens + self.agent.output_tokens)):
            return None
        return round(self.pod_tokens / (self.pod_tokens + own), 4)


def stored_periods(binding: JudgeBinding) -> list[PeriodUsage]:
    usage = binding.status.usage
    return sorted([usage, *usage.history], key=lambda stored: stored.period) if usage else []


def account(binding: JudgeBinding, wanted: str, now: datetime) -> Account:
    """`wanted` is a month, a day, `current` or `all`."""
    budget, stored, balance = binding.spec.budget, stored_periods(binding), None
    current = advance(binding.status.usage, period_of(day_of(now, budget), budget))
    if budget:
        left = max(budget.limit - current.spent, Decimal(0))
        balance = Balance(period=current.period, units=budget.limit, spent=current.spent, left=left)
    start = {"all": "", "current": current.period}.get(wanted, wanted)
    return Account(
        namespace=binding.namespace,
        name=binding.name,
        purpose="evaluation" if binding.spec.traffic == "Evaluation" else "enforcement",
        budget=balance,
        periods=[_period(binding, usage, now) for usage in stored if usage.period.startswith(start)],
    )


def _period(binding: JudgeBinding, usage: PeriodUsage, now: datetime) -> Period:
    monthly, budget = len(usage.period) == MONTH, binding.spec.budget
    start = datetime.fromisoformat(f"{usage.period}{'-01' if monthly else ''}T{budget.starts_at if budget else '00'}Z")
    end = (start + timedelta(days=31)).replace(day=1) if monthly else start + timedelta(days=1)
    end = min(end, now.replace(microsecond=0))
    if since := binding.status.enforcing_since:
        start = max(start, datetime.fromisoformat(since))
    return Period(period=usage.period, start=min(start, end), end=end, agent=usage.agent, breakdown=usage.breakdown)


def rows(accounts: list[Account], by: Sequence[str]) -> dict[tuple[str, ...], Row]:
    """Keyed by the values of `by` and then the purpose."""
    found: dict[tuple[str, ...], Row] = {}
    for owner, period, place in _periods(accounts):
        for item in period.breakdown:
            key = (*(place[name] if name in place else getattr(item, name) for name in by), item.purpose)
            row = found.setdefault(key, Row())
            row.counts = row.counts.plus(item)
            row.pod_tokens += item.input_tokens + item.output_tokens if item.source == "Pods" else 0
        if AGENT_KEYS.issuperset(by):
            row = found.setdefault((*(place[name] for name in by), owner.purpose), Row())
            row.agent = period.agent.plus(row.agent or AgentUsage())
            if {"namespace", "binding"}.issubset(by) and owner.budget and owner.budget.period == period.period:
                row.budget_left = owner.budget.left
    return dict(sorted(found.items()))


def _periods(accounts: list[Account]) -> Iterator[tuple[Account, Period, dict[str, str]]]:
    for owner in accounts:
        for period in owner.periods:
            yield owner, period, {"period": period.period, "namespace": owner.namespace, "binding": owner.name}
