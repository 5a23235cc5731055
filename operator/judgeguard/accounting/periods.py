"""A binding's usage, period by period, in bounded space."""

from collections.abc import Iterable

from judgeguard.api.status.binding import PeriodUsage, Usage
from judgeguard.api.status.usage import AgentUsage, UsageRow

MAX_ROWS = 400
MAX_PERIODS = 40
_COLLAPSED = dict.fromkeys(("policy", "digest", "judge", "scope", "stage"), "other")


def advance(usage: Usage | None, period: str) -> Usage:
    """Starts a new period when its time has come, or when the budget's kind of period changes."""
    if usage is None:
        return Usage(period=period)
    if period == usage.period[:7]:
        return _whole_month(usage, period)
    if period <= usage.period:
        return usage
    ended = [_without_history(usage)] if usage.breakdown or usage.agent.calls else []
    return Usage(period=period, history=_bounded([*ended, *usage.history]))


def add(usage: Usage, *, day: str, rows: list[UsageRow], agent: AgentUsage) -> Usage:
    """Late usage goes to the period in which it was spent."""
    if day.startswith(usage.period) or day > usage.period:
        return usage.model_copy(update=_plus(usage, rows, agent))
    if not rows and agent == AgentUsage():
        return usage
    period = next((past.period for past in usage.history if day.startswith(past.period)), day[: len(usage.period)])
    periods = {past.period: past for past in usage.history}
    past = periods.get(period, PeriodUsage(period=period))
    periods[period] = past.model_copy(update=_plus(past, rows, agent))
    return usage.model_copy(update={"history": _bounded([periods[key] for key in sorted(periods, reverse=True)])})


def _bounded(history: list[PeriodUsage]) -> list[PeriodUsage]:
    older = history[1:MAX_PERIODS]
    return history[:1] + [p.model_copy(update={"breakdown": _merge(map(_collapse, p.breakdown))}) for p in older]


def _whole_month(usage: Usage, month: str) -> Usage:
    if usage.period == month:
        return usage
    periods = [_without_history(usage), *usage.history]
    whole = Usage(period=month, history=[past for past in periods if not past.period.startswith(month)])
    for part in (part for part in periods if part.period.startswith(month)):
        whole = whole.model_copy(update=_plus(whole, part.breakdown, part.agent))
    return whole


def _plus(usage: PeriodUsage, rows: list[UsageRow], agent: AgentUsage) -> dict[str, object]:
    breakdown = _merge([*usage.breakdown, *rows])
    traffic = [row for row in breakdown if row.source == "Pods"]
    totals = {"units": float(sum(row.units for row in traffic)), "checks": sum(row.checks for row in traffic)}
    return {"breakdown": breakdown, "agent": usage.agent.plus(agent), **totals}


def _merge(rows: Iterable[UsageRow]) -> list[UsageRow]:
    merged: dict[tuple[str, ...], UsageRow] = {}
    for row in rows:
        row = row if row.key() in merged or len(merged) < MAX_ROWS else _collapse(row)
        merged[row.key()] = merged[row.key()].plus(row) if row.key() in merged else row
    return [merged[key] for key in sorted(merged)]


def _collapse(row: UsageRow) -> UsageRow:
    return row.model_copy(update=_COLLAPSED)


def _without_history(usage: Usage) -> PeriodUsage:
    return PeriodUsage(**{name: getattr(usage, name) for name in PeriodUsage.model_fields})
