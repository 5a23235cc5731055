"""Spending less: a bounded cache of verdicts or embeddings, and one call for identical checks in flight."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from judgeguard.judge.check import Embedded, Spend, Verdict

T = TypeVar("T", Verdict, Embedded)


@dataclass(slots=True)
class _Flight(Generic[T]):
    task: asyncio.Task[T]
    # None once a caller has taken it on.
    bill: Spend | None
    waiters: int = 0


class AnswerCache(Generic[T]):
    def __init__(self, size: int) -> None:
        self._size = size
        self._answers: OrderedDict[bytes, T] = OrderedDict()
        self._flights: dict[bytes, _Flight[T]] = {}

    async def get(self, key: bytes, ask: Callable[[Spend], Coroutine[Any, Any, T]], spend: Spend) -> T:
        """One caller pays: the first to get the answer or, if all give up, the last to do so."""
        if known := self._answers.get(key):
            self._answers.move_to_end(key)
            return known if known.cached else replace(known, cached=True)
        flight = self._flights.get(key)
        if flight is None:
            bill = Spend()
            flight = self._flights[key] = _Flight(asyncio.create_task(ask(bill)), bill)
        flight.waiters += 1
        try:
            # The last caller to give up passes its cancellation on, below.
            answer = await asyncio.shield(flight.task)
        except BaseException:
            flight.waiters -= 1
            if not flight.waiters:
                await self._abandon(key, flight, spend)
            raise
        sound = isinstance(answer, Embedded) or answer.outcome != "error"
        if not self._settle(key, flight, spend):
            return replace(answer, cached=sound)
        if sound:
            self._answers[key] = answer
            if len(self._answers) > self._size:
                self._answers.popitem(last=False)
        return answer

    def _settle(self, key: bytes, flight: _Flight[T], spend: Spend) -> bool:
        if self._flights.get(key) is flight:
            del self._flights[key]
        bill, flight.bill = flight.bill, None
        if bill:
            spend.add(bill)
        return bill is not None

    async def _abandon(self, key: bytes, flight: _Flight[T], spend: Spend) -> None:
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
