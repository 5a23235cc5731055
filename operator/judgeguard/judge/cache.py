"""Spending less: a bounded cache of verdicts, and one call for identical checks in flight."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from judgeguard.judge.check import Spend, Verdict


@dataclass(slots=True)
class _Flight:
    task: asyncio.Task[Verdict]
    # None once a caller has taken it on.
    bill: Spend | None
    waiters: int = 0


class VerdictCache:
    def __init__(self, size: int) -> None:
        self._size = size
        self._verdicts: OrderedDict[bytes, Verdict] = OrderedDict()
        self._flights: dict[bytes, _Flight] = {}

    async def get(self, key: bytes, judge: Callable[[Spend], Coroutine[Any, Any, Verdict]], spend: Spend) -> Verdict:
        """One caller pays: the first to get the verdict or, if all give up, the last to do so."""
        if known := self._verdicts.get(key):
            self._verdicts.move_to_end(key)
            return known if known.cached else replace(known, cached=True)
        flight = self._flights.get(key)
        if flight is None:
            bill = Spend()
            flight = self._flights[key] = _Flight(asyncio.create_task(judge(bill)), bill)
        flight.waiters += 1
        try:
            # The last caller to give up passes its cancellation on, below.
            verdict = await asyncio.shield(flight.task)
        except BaseException:
            flight.waiters -= 1
            if not flight.waiters:
                await self._abandon(key, flight, spend)
            raise
        if not self._settle(key, flight, spend):
            return replace(verdict, cached=verdict.outcome != "error")
        if verdict.outcome != "error":
            self._verdicts[key] = verdict
            if len(self._verdicts) > self._size:
                self._verdicts.popitem(last=False)
        return verdict

    def _settle(self, key: bytes, flight: _Flight, spend: Spend) -> bool:
        if self._flights.get(key) is flight:
            del self._flights[key]
        bill, flight.bill = flight.bill, None
        if bill:
            spend.add(bill)
        return bill is not None

    async def _abandon(self, key: bytes, flight: _Flight, spend: Spend) -> None:
        # Nobody may join a flight that is being cancelled.
        self._flights.pop(key, None)
        flight.task.cancel()
        try:
            # Its calls are counted as they unwind, which takes a few turns of the loop and no I/O. A second
            # cancellation must not lose them, and the first is raised when this returns.
            while not flight.task.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([flight.task])
        finally:
            self._settle(key, flight, spend)
