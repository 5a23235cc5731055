"""What each binding spent in the periods asked for, and the same summed into rows for chargeback."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from pydantic import AwareDatetime

from judgeguard.accounting.periods import MAX_PERIODS, MONTH
from judgeguard.accounting.postings import current_usage
from judgeguard.api.base import Model
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.api.status.binding import PeriodUsage
from judgeguard.api.status.usage import AgentUsage, Counts, Purpose, Units, UsageRow

KEYS = ("period", "namespace", "binding", "mandate", "policy", "digest", "judge", "scope", "stage", "source")
# The agent's own calls belong to a binding and a period, and to nothing finer.
AGENT_KEYS = {"period", "namespace", "binding"}
PERIOD = re.compile(r"current|all|[0-9]{4}-(0[1-9]|1[0-2])(-(0[1-9]|[12][0-9]|3[01]))?")


class BilledPeriod(Model):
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
    periods: list[BilledPeriod]


@dataclass
class ChargebackRow:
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


class Chargeback(NamedTuple):
    period: str
    columns: list[str]
    # Keyed by the values of the columns.
    rows: dict[tuple[str, ...], ChargebackRow]
    accounts: list[Account]
    warnings: list[str]

    @property
    def total(self) -> Counts:
        return functools.reduce(Counts.plus, (row.counts for row in self.rows.values()), Counts())


def charge(bindings: list[JudgeBinding], period: str, by: list[str], now: datetime) -> Chargeback:
    accounts = [_account(binding, period, now) for binding in bindings]
    warnings = [*(gap for binding in bindings for gap in _gaps(binding, period)), *_coarse(accounts, by)]
    return Chargeback(period, [*by, "purpose"], _rows(accounts, by), accounts, warnings)


def parse_period(given: str, now: datetime) -> str:
    months = {"this-month": now, "last-month": now.replace(day=1) - timedelta(days=1)}
    if given in months:
        return f"{months[given]:%Y-%m}"
    if not PERIOD.fullmatch(given):
        raise InputError(f"--period: {given!r} is not YYYY-MM, YYYY-MM-DD, this-month, last-month, current or all")
    return given


def parse_keys(given: tuple[str, ...]) -> list[str]:
    keys = dict.fromkeys(key.strip().lower() for key in ",".join(given or ("namespace,binding",)).split(","))
    if unknown := [key for key in keys if key not in (*KEYS, "purpose")]:
        raise InputError(f"--by: {unknown[0]!r} is not one of {', '.join(KEYS)}, purpose")
    return [key for key in keys if key != "purpose"]


def _gaps(binding: JudgeBinding, period: str) -> Iterator[str]:
    """What status cannot tell, so that a bill is never short without a word."""
    name = f"{binding.namespace}/{binding.name}"
    stored = [usage.period for usage in _stored_periods(binding)]
    if len(period) > MONTH and period[:MONTH] in stored:
        yield f"{name} is counted by the month, which cannot be split into days. Use --period {period[:MONTH]}."
    if len(stored) > MAX_PERIODS and period[0].isdigit() and f"{period}-01" < stored[0]:
        yield f"{name} keeps no usage from before {stored[0]}, so its figures for {period} may be short."


def _coarse(accounts: list[Account], keys: list[str]) -> Iterator[str]:
    items = (item for account in accounts for period in account.periods for item in period.breakdown)
    if set(keys) - AGENT_KEYS - {"source", "mandate"} and any(item.stage not in ("Pre", "Post") for item in items):
        yield "Some rows name no policy: older periods are kept by purpose alone."


def _stored_periods(binding: JudgeBinding) -> list[PeriodUsage]:
    usage = binding.status.usage
    return sorted([usage, *usage.history], key=lambda stored: stored.period) if usage else []


def _account(binding: JudgeBinding, wanted: str, now: datetime) -> Account:
    """`wanted` is a month, a day, `current` or `all`."""
    budget, stored, balance = binding.spec.budget, _stored_periods(binding), None
    current = current_usage(binding, now)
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


def _period(binding: JudgeBinding, usage: PeriodUsage, now: datetime) -> BilledPeriod:
    monthly, budget = len(usage.period) == MONTH, binding.spec.budget
    start = datetime.fromisoformat(f"{usage.period}{'-01' if monthly else ''}T{budget.starts_at if budget else '00'}Z")
    end = (start + timedelta(days=31)).replace(day=1) if monthly else start + timedelta(days=1)
    end = min(end, now.replace(microsecond=0))
    if since := binding.status.enforcing_since:
        start = max(start, datetime.fromisoformat(since))
    return BilledPeriod(
        period=usage.period, start=min(start, end), end=end, agent=usage.agent, breakdown=usage.breakdown
    )


def _rows(accounts: list[Account], by: Sequence[str]) -> dict[tuple[str, ...], ChargebackRow]:
    found: dict[tuple[str, ...], ChargebackRow] = {}
    for owner, period in ((each, period) for each in accounts for period in each.periods):
        place = {"period": period.period, "namespace": owner.namespace, "binding": owner.name}
        for item in period.breakdown:
            key = (*(place[name] if name in place else getattr(item, name) or "" for name in by), item.purpose)
            row = found.setdefault(key, ChargebackRow())
            row.counts = row.counts.plus(item)
            row.pod_tokens += item.input_tokens + item.output_tokens if item.source == "Pods" else 0
        if AGENT_KEYS.issuperset(by):
            row = found.setdefault((*(place[name] for name in by), owner.purpose), ChargebackRow())
            row.agent = period.agent.plus(row.agent or AgentUsage())
            if {"namespace", "binding"}.issubset(by) and owner.budget and owner.budget.period == period.period:
                row.budget_left = owner.budget.left
    return dict(sorted(found.items()))
