"""A cap on what a binding's pods spend, and the periods that it is counted in."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Literal

from pydantic import Field

from judgeguard.api.base import Spec


class Budget(Spec):
    units: float = Field(ge=0, le=1e12, description="What all of the binding's pods together may spend in a period.")
    period: Literal["Daily", "Monthly"] = Field(default="Daily", description="A UTC day or month.")
    starts_at: str = Field(
        default="00:00",
        pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$",
        description="The UTC time at which a period starts.",
    )
    on_exhausted: Literal["Block", "Allow"] = Field(
        default="Block", description="Once it is spent: answer 429, or let traffic through and record it as skipped."
    )

    @property
    def limit(self) -> Decimal:
        return Decimal(str(self.units))


def day_of(now: datetime, budget: Budget | None) -> str:
    """The day that usage at this time is counted on, as YYYY-MM-DD."""
    return (now - _offset(budget)).strftime("%Y-%m-%d")


def period_of(day: str, budget: Budget | None) -> str:
    """With no budget, usage is kept by the month."""
    return day if budget and budget.period == "Daily" else day[:7]


def next_day_at(now: datetime, budget: Budget | None) -> datetime:
    return datetime.combine(date.fromisoformat(day_of(now, budget)), time(), UTC) + timedelta(days=1) + _offset(budget)


def _offset(budget: Budget | None) -> timedelta:
    return timedelta(hours=int(budget.starts_at[:2]), minutes=int(budget.starts_at[3:])) if budget else timedelta()
