"""One sidecar's part in keeping a budget that all of a binding's pods share.

It spends only a step beyond what the operator has counted, so the pods together overshoot by a step each.
"""

import asyncio
from collections.abc import Callable
from decimal import Decimal

from judgeguard import clock
from judgeguard.api.spec.budget import Budget, day_of, period_of
from judgeguard.protocol.reports import Receipt, Report
from judgeguard.protocol.sidecar_config import SidecarConfig
from judgeguard.sidecar.usage.unreported import Unreported

STEP = Decimal("0.01")
# In seconds.
LONGEST_WAIT = 5.0
_NOTHING = Decimal(0)


class Allowance:
    def __init__(self, ledger: Unreported, report_now: Callable[[], None]) -> None:
        self._ledger = ledger
        self._report_now = report_now
        self.budget: Budget | None = None
        self._spent_period: str | None = None
        self._linked = False
        # What the operator has counted, by period.
        self._counted: dict[str, Decimal] = {}
        self._sidecars = 1
        self._in_flight = "", _NOTHING
        self._answers = 0
        self._away = False
        self._changed = asyncio.Event()

    def configure(self, config: SidecarConfig) -> None:
        self.budget, self._spent_period, self._linked = config.budget, config.spent_period, bool(config.operator)
        self._notify()

    def sending(self, report: Report) -> None:
        self._in_flight = report.day, sum((row.units for row in report.rows), _NOTHING)

    def acknowledged(self, receipt: Receipt | None) -> None:
        (day, units), self._in_flight = self._in_flight, ("", _NOTHING)
        # This stands if there is no receipt, or if the operator's clock is in another period.
        period = period_of(day, self.budget)
        self._counted = {period: self._counted.get(period, _NOTHING) + units}
        if receipt:
            self._counted[receipt.period], self._sidecars = receipt.spent, max(receipt.sidecars, 1)
        self._answers += 1
        self._away = False
        self._notify()

    def unanswered(self) -> None:
        self._away = True
        self._notify()

    def left(self) -> Decimal | None:
        """What this sidecar may still spend. None if there is no budget."""
        if self.budget is None:
            return None
        period = self._period()
        if period == self._spent_period:
            return _NOTHING
        rest = self.budget.limit - self._counted.get(period, _NOTHING)
        return max((rest / self._sidecars if self._away else rest) - self._unacknowledged(period), _NOTHING)

    def is_spent(self) -> bool:
        return self.left() == 0

    def note_spending(self) -> None:
        """Asks for a report if a step has been spent."""
        if self._needs_receipt():
            self._report_now()

    async def admits(self) -> bool:
        """Whether there is budget for a new call. It may wait for the operator to say."""
        if self.is_spent():
            return False
        if not self._needs_receipt():
            return True
        answers = self._answers
        try:
            async with asyncio.timeout(LONGEST_WAIT):
                while self._needs_receipt() and not self.is_spent():
                    self._report_now()
                    await self._changed.wait()
        except TimeoutError:
            # With receipts coming, it is the calls in flight that keep using up the step.
            if self._answers == answers:
                self.unanswered()
        return not self.is_spent()

    def _needs_receipt(self) -> bool:
        if self.budget is None or self._away or not self._linked:
            return False
        unacknowledged = self._unacknowledged(self._period())
        return not self._answers or (unacknowledged > 0 and unacknowledged >= self.budget.limit * STEP)

    def _period(self) -> str:
        return period_of(day_of(clock.now(), self.budget), self.budget)

    def _unacknowledged(self, period: str) -> Decimal:
        day, units = self._in_flight
        return self._ledger.units(period) + (units if day.startswith(period) else _NOTHING)

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
