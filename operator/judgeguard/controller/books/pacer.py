"""Spreads the writes of many books over time, in the order in which they fell behind."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from judgeguard.accounting.book import Place
from judgeguard.kube.client import KubeError

log = logging.getLogger(__name__)
# Books a second, at two writes each. Between the two, the rate is the one that gets round in ROUND_SECONDS.
SLOWEST, FASTEST = 4, 42
ROUND_SECONDS = 40
# Between two turns of one book.
SPACING = 2.0
AT_ONCE = 16


class Pacer:
    def __init__(self) -> None:
        # With the time before which each must wait.
        self._behind: dict[Place, float] = {}
        self._last_turn: dict[Place, float] = {}
        self._wanted = asyncio.Event()

    def add(self, place: Place) -> None:
        if place not in self._behind:
            self._behind[place] = self._last_turn.pop(place, -SPACING) + SPACING
            self._wanted.set()

    async def run(self, write: Callable[[Place], Awaitable[None]]) -> None:
        loop, room = asyncio.get_running_loop(), asyncio.Semaphore(AT_ONCE)

        async def turn(place: Place) -> None:
            try:
                await write(place)
            except Exception as error:
                self.add(place)
                if not isinstance(error, KubeError):
                    log.exception("the books of %s/%s failed", *place)
                elif error.status != 409:
                    log.warning("the books of %s/%s: %s", *place, error)
            room.release()

        async with asyncio.TaskGroup() as tasks:
            while await self._wanted.wait():
                most, due = 0, loop.time()
                while self._behind:
                    place = next(iter(self._behind))
                    # From the last turn's due time, so that a late wake-up does not lower the rate.
                    due = max(due, self._behind[place], loop.time() - 0.5)
                    await asyncio.sleep(due - loop.time())
                    await room.acquire()
                    most = max(most, len(self._behind))
                    del self._behind[place]
                    self._last_turn[place] = loop.time()
                    tasks.create_task(turn(place))
                    due += 1 / min(max(most / ROUND_SECONDS, SLOWEST), FASTEST)
                self._wanted.clear()
                await asyncio.sleep(due - loop.time())
