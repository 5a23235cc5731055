"""In a burst of callers, one read serves all that arrived before it began."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from math import inf
from typing import Generic, TypeVar

T = TypeVar("T")


class SharedRead(Generic[T]):
    def __init__(self, read: Callable[[], Awaitable[T]], before_any: T) -> None:
        self._read, self._lock = read, asyncio.Lock()
        self.last, self._started_at = before_any, -inf

    async def since(self, moment: float) -> T:
        """The result of a read that began after that monotonic time, or else of a new one."""
        wanted = min(moment, time.monotonic())
        async with self._lock:
            if self._started_at <= wanted:
                started_at = time.monotonic()
                self.last, self._started_at = await self._read(), started_at
            return self.last
