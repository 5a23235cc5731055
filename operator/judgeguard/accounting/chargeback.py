"""What each binding spent in the periods asked for, and the same summed into rows for chargeback."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from pydantic import AwareDatetime

from judgeguard.accounting import periods
from judgeguard.accounting.periods import MAX_PERIODS, MONTH
from judgeguard.api.base import Model
from judgeguard.api.errors import InputError
from judgeguard.api.ledger import MIXED, Entry, JudgeLedgerSpec
from judgeguard.api.spec.budget import day_of, period_of
from judgeguard.api.status.binding import PeriodUsage
from judgeguard.api.status.usage import AgentUsage, Counts, Purpose, Units, UsageRow

KEYS = ("period", "namespace", "binding", "mandate", "policy", "digest", "judge", "scope", "stage", "source")
LABEL = "label:"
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
    # When its books were last written. Nothing is written while nothing is spent.
    as_of: str | None = None
    deleted_at: str | None = None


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


def charge(ledgers: list[JudgeLedgerSpec], period: str, by: list[str], now: datetime) -> Chargeback:
    """`period` is a month, a day, `current` or `all`."""
    books = [(ledger, _account(ledger, period, now)) for ledger in ledgers]
    books = [(ledger, account) for ledger, account in books if account.periods or not ledger.deleted_at]
    rows = _rows(books, by)
    gaps = (gap for ledger in ledgers for gap in _gaps(ledger, period))
    warnings = [*gaps, *_coarse(rows, by), *_unknown_labels(ledgers, by)]
    return Chargeback(period, [*by, "purpose"], rows, [account for _, account in books], warnings)


def parse_period(given: str, now: datetime) -> str:
    months = {"this-month": now, "last-month": now.replace(day=1) - timedelta(days=1)}
    if given in months:
        return f"{months[given]:%Y-%m}"
    if not PERIOD.fullmatch(given):
        raise InputError(f"--period: {given!r} is not YYYY-MM, YYYY-MM-DD, this-month, last-month, current or all")
    return given


def parse_keys(given: tuple[str, ...]) -> list[str]:
    keys = dict.fromkeys(map(_key, ",".join(given or ("namespace,binding",)).split(",")))
    if unknown := [key for key in keys if key not in (*KEYS, "purpose") and not _label_in(key)]:
        raise InputError(f"--by: {unknown[0]!r} is not one of {', '.join(KEYS)}, purpose, {LABEL}KEY")
    return [key for key in keys if key != "purpose"]


def _key(typed: str) -> str:
    """A label's own key keeps its case."""
    word, colon, label = typed.partition(":")
    return word.strip().lower() + colon + label.strip()


def _label_in(key: str) -> str:
    return key.removeprefix(LABEL) if key.startswith(LABEL) else ""


def _gaps(ledger: JudgeLedgerSpec, period: str) -> Iterator[str]:
    """What the books cannot tell, so that a bill is never short without a word."""
    name, stored = f"{ledger.namespace}/{ledger.binding}", [usage.period for usage in _stored_periods(ledger)]
    if period[0].isdigit() and len(period) > MONTH and period[:MONTH] in stored and period not in stored:
        yield f"{name} is counted by the month, which cannot be split into days. Use --period {period[:MONTH]}."
    # A ledger sums older days into months, and a status drops them.
    is_cut = len(stored) > MAX_PERIODS and all(len(each) > MONTH for each in stored)
    if is_cut and period[0].isdigit() and f"{period}-01" < stored[0]:
        yield f"{name} keeps no usage from before {stored[0]}, so its figures for {period} may be short."


def _coarse(rows: Iterable[tuple[str, ...]], by: list[str]) -> Iterator[str]:
    cells = {(name, value) for key in rows for name, value in zip(by, key, strict=False)}
    if cells & {("policy", "other"), ("judge", "other")}:
        yield "Some rows name no policy: older periods are kept by purpose alone."
    elif cells & {("digest", "other"), ("scope", "other"), ("stage", "other")}:
        yield "Some rows name no digest, scope or stage: older periods are kept without them."
    if any(value == MIXED for _, value in cells):
        yield f"{MIXED} is where a label changed more often in one period than a ledger keeps apart."


def _unknown_labels(ledgers: list[JudgeLedgerSpec], by: list[str]) -> Iterator[str]:
    entries = [entry for ledger in ledgers for entry in ledger.usage]
    known = {key for entry in entries for key in entry.namespace_labels | entry.binding_labels}
    for label in filter(None, map(_label_in, by) if entries else ()):
        if label not in known:
            others = ", ".join(sorted(known)[:20]) or "none"
            yield f"No namespace or binding had the label {label} when it spent. Their labels: {others}."


def _stored_periods(ledger: JudgeLedgerSpec) -> list[PeriodUsage]:
    """Oldest first. The one that was open is there even if nothing was spent in it."""
    return periods.by_period([*ledger.usage, *_opening(ledger)], ledger.period)[::-1]


def _opening(ledger: JudgeLedgerSpec) -> list[Entry]:
    return [Entry(period=ledger.period)] if ledger.period and not ledger.deleted_at else []


def _account(ledger: JudgeLedgerSpec, wanted: str, now: datetime) -> Account:
    budget, balance = ledger.budget, None
    current = periods.opened(ledger.period, period_of(day_of(now, budget), budget))
    if budget and not ledger.deleted_at:
        spent = periods.spent(ledger.usage, current)
        balance = Balance(period=current, units=budget.limit, spent=spent, left=max(budget.limit - spent, Decimal(0)))
    start = {"all": "", "current": current}.get(wanted, wanted)
    return Account(
        namespace=ledger.namespace,
        name=ledger.binding,
        purpose="evaluation" if ledger.traffic == "Evaluation" else "enforcement",
        budget=balance,
        periods=[_period(ledger, usage, now) for usage in _stored_periods(ledger) if usage.period.startswith(start)],
        as_of=ledger.as_of or None,
        deleted_at=ledger.deleted_at,
    )


def _period(ledger: JudgeLedgerSpec, usage: PeriodUsage, now: datetime) -> BilledPeriod:
    monthly, budget = len(usage.period) == MONTH, ledger.budget
    start = datetime.fromisoformat(f"{usage.period}{'-01' if monthly else ''}T{budget.starts_at if budget else '00'}Z")
    end = (start + timedelta(days=31)).replace(day=1) if monthly else start + timedelta(days=1)
    end = min(end, datetime.fromisoformat(ledger.deleted_at) if ledger.deleted_at else now.replace(microsecond=0))
    # A binding that was made again under its name carries on its predecessor's books.
    earlier = [span.since for span in ledger.enforced if span.until and span.until <= (ledger.enforcing_since or "9")]
    if since := min(earlier, default=ledger.enforcing_since):
        start = max(start, datetime.fromisoformat(since))
    return BilledPeriod(
        period=usage.period, start=min(start, end), end=end, agent=usage.agent, breakdown=usage.breakdown
    )


def _rows(books: list[tuple[JudgeLedgerSpec, Account]], by: list[str]) -> dict[tuple[str, ...], ChargebackRow]:
    found: dict[tuple[str, ...], ChargebackRow] = {}
    labels = {name: label for name in by if (label := _label_in(name))}
    for ledger, owner in books:
        billed = {period.period for period in owner.periods}
        for entry in ledger.usage + ([] if labels else _opening(ledger)):
            if (period := periods.shown_as(entry, ledger.period)) in billed:
                place = {"period": period, "namespace": owner.namespace, "binding": owner.name}
                _book(found, by, owner, entry, place | {name: entry.label(label) for name, label in labels.items()})
    return dict(sorted(found.items()))


def _book(
    found: dict[tuple[str, ...], ChargebackRow], by: list[str], owner: Account, entry: Entry, place: dict[str, str]
) -> None:
    for item in entry.breakdown:
        key = (*(place[name] if name in place else getattr(item, name) or "" for name in by), item.purpose)
        row = found.setdefault(key, ChargebackRow())
        row.counts = row.counts.plus(item)
        row.pod_tokens += item.input_tokens + item.output_tokens if item.source == "Pods" else 0
    # The agent's own calls belong to a binding, its labels and a period, and to nothing finer.
    if place.keys() >= set(by):
        row = found.setdefault((*(place[name] for name in by), owner.purpose), ChargebackRow())
        row.agent = entry.agent.plus(row.agent or AgentUsage())
        if {"namespace", "binding"}.issubset(by) and owner.budget and owner.budget.period == place["period"]:
            row.budget_left = owner.budget.left
