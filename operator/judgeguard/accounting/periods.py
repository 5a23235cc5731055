"""A binding's usage, period by period, in bounded space. Detail is given up as it ages or overflows, and sums never."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import combinations, groupby
from typing import NamedTuple

from pydantic import TypeAdapter

from judgeguard.api.ledger import MIXED, Entry
from judgeguard.api.status.binding import PeriodUsage, Usage
from judgeguard.api.status.usage import AgentUsage, UsageRow

MONTH = len("YYYY-MM")
MAX_ROWS = 400
# Besides the open one: those in status, and the days in a ledger.
MAX_PERIODS = 40
# The open period and the one before it keep every detail.
DETAILED = 2
MAX_BYTES = 300_000
_BY_POLICY = dict.fromkeys(("digest", "scope", "stage"), "other")
_BY_PURPOSE = _BY_POLICY | dict.fromkeys(("policy", "judge"), "other")
_ENTRIES = TypeAdapter(list[Entry])


class _Detail(NamedTuple):
    label_sets: int
    rows: int
    old_rows: int
    binding_labels: bool = True


# Each is tried in turn until the usage fits, so that nothing a team writes can make its ledger too large to store.
_DETAILS = (_Detail(6, MAX_ROWS, 40), _Detail(2, 40, 8), _Detail(1, 8, 0, binding_labels=False))


def opened(current: str, period: str) -> str:
    """The open period moves on when its time has come, or when the budget's kind of period changes, and never back."""
    return period if period == current[:MONTH] or period > current else current


def place(day: str, current: str, earlier: Iterable[Entry]) -> str:
    """Late usage goes to the period in which it was spent."""
    if day >= current:
        return current
    known = (entry.period for entry in earlier if day.startswith(entry.period))
    return max(known, key=len, default=day[: len(current)])


def add(entries: list[Entry], more: Iterable[Entry]) -> list[Entry]:
    """Newest first."""
    found = {_key(entry): entry for entry in entries}
    for entry in more:
        if entry.breakdown or entry.agent != AgentUsage():
            key = _key(entry)
            found[key] = _sum([found[key], entry] if key in found else [entry])
    return sorted(found.values(), key=lambda entry: entry.period, reverse=True)


def rolled(entries: list[Entry]) -> list[Entry]:
    """Old days are summed into their months, and all but the newest periods by policy."""
    days = sorted({entry.period for entry in entries if len(entry.period) > MONTH}, reverse=True)
    if old := set(days[MAX_PERIODS + 1 :]):
        months = [entry.model_copy(update={"period": entry.period[:MONTH]}) for entry in entries if entry.period in old]
        entries = add([entry for entry in entries if entry.period not in old], months)
    for detail in _DETAILS:
        entries = list(_coarser(entries, detail))
        if len(_ENTRIES.dump_json(entries, exclude_defaults=True)) <= MAX_BYTES:
            break
    return entries


def since(entries: list[Entry], time: str) -> list[Entry]:
    """A period is kept until all of it is older."""
    return [entry for entry in entries if entry.period >= time[: len(entry.period)]]


def shown_as(entry: Entry, current: str) -> str:
    """If the open period is a month, it takes in the days of that month."""
    return current if current and entry.period.startswith(current) else entry.period


def by_period(entries: Iterable[Entry], current: str = "") -> list[PeriodUsage]:
    """Whatever the labels, newest first."""
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(shown_as(entry, current), []).append(entry)
    return [_totalled(period, _sum(groups[period])) for period in sorted(groups, reverse=True)]


def summary(entries: list[Entry], current: str, as_of: str) -> Usage:
    """For a binding's status."""
    found = by_period(entries, current)
    now = next((each for each in found if each.period == current), PeriodUsage(period=current))
    past = [each for each in found if each is not now][:MAX_PERIODS]
    older = [each.model_copy(update={"breakdown": _merge(each.breakdown, 0)}) for each in past[1:]]
    return Usage(**dict(now), as_of=as_of, history=past[:1] + older)


def entries_of(usage: Usage, **labels: dict[str, str]) -> list[Entry]:
    """What a status holds."""
    return add(
        [], (Entry(period=p.period, agent=p.agent, breakdown=p.breakdown, **labels) for p in (usage, *usage.history))
    )


def spent(entries: list[Entry], period: str) -> Decimal:
    """What the budget caps."""
    rows = (row for entry in entries if entry.period.startswith(period) for row in entry.breakdown)
    return sum((row.units for row in rows if row.source == "Pods"), Decimal(0))


def by_purpose(rows: list[UsageRow]) -> list[UsageRow]:
    return _merge(rows, 0)


def _totalled(period: str, entry: Entry) -> PeriodUsage:
    traffic = [row for row in entry.breakdown if row.source == "Pods"]
    units, checks = float(sum(row.units for row in traffic)), sum(row.checks for row in traffic)
    return PeriodUsage(period=period, units=units, checks=checks, agent=entry.agent, breakdown=entry.breakdown)


def _key(entry: Entry) -> object:
    return entry.period, frozenset(entry.namespace_labels.items()), frozenset(entry.binding_labels.items())


def _sum(entries: list[Entry]) -> Entry:
    """Under the period and labels of the first."""
    agent = entries[0].agent
    for entry in entries[1:]:
        agent = agent.plus(entry.agent)
    rows = _merge(row for entry in entries for row in entry.breakdown)
    return entries[0].model_copy(update={"agent": agent, "breakdown": rows})


def _merge(rows: Iterable[UsageRow], limit: int = MAX_ROWS) -> list[UsageRow]:
    merged: dict[tuple[str, ...], UsageRow] = {}
    for row in rows:
        row = row if len(merged) < limit or row.key() in merged else row.model_copy(update=_BY_PURPOSE)
        key = row.key()
        merged[key] = merged[key].plus(row) if key in merged else row
    return [merged[key] for key in sorted(merged)]


def _coarser(entries: list[Entry], detail: _Detail) -> Iterator[Entry]:
    for age, (_, of_period) in enumerate(groupby(entries, key=lambda entry: entry.period)):
        group = list(of_period)
        if not detail.binding_labels:
            group = add([], (entry.model_copy(update={"binding_labels": {}}) for entry in group))
        for entry in _fewer(group, detail.label_sets):
            rows, limit = entry.breakdown, detail.rows if age < DETAILED else detail.old_rows
            if age >= DETAILED and any(row.stage != "other" for row in rows):
                rows = _merge(row.model_copy(update=_BY_POLICY) for row in rows)
            rows = _merge(rows, limit) if len(rows) > limit else rows
            yield entry if rows is entry.breakdown else entry.model_copy(update={"breakdown": rows})


def _fewer(entries: list[Entry], limit: int) -> list[Entry]:
    """The two that differ least are summed, so a label that changes at each release spoils no other."""
    while len(entries) > limit:
        pair = min(combinations(entries, 2), key=lambda pair: _distance(*pair))
        labels = {
            "namespace_labels": _mixed(pair[0].namespace_labels, pair[1].namespace_labels),
            "binding_labels": _mixed(pair[0].binding_labels, pair[1].binding_labels),
        }
        rest = [entry for entry in entries if entry is not pair[0] and entry is not pair[1]]
        entries = add(rest, [_sum(list(pair)).model_copy(update=labels)])
    return entries


def _distance(first: Entry, second: Entry) -> list[int]:
    pairs = (first.namespace_labels, second.namespace_labels), (first.binding_labels, second.binding_labels)
    return [sum(a.get(key) != b.get(key) for key in a | b) for a, b in pairs]


def _mixed(first: dict[str, str], second: dict[str, str]) -> dict[str, str]:
    return {key: value if first.get(key) == second.get(key) else MIXED for key, value in (first | second).items()}
