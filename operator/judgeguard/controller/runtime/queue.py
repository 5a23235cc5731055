"""The one work queue. A key is never worked on twice at once, and a failing key backs off alone."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from judgeguard.kube.client import KubeError

log = logging.getLogger(__name__)
MAX_BACKOFF = 60.0


class Key(NamedTuple):
    kind: Literal["model", "mandate", "policy", "binding"]
    namespace: str
    name: str


class Queue:
    def __init__(self) -> None:
        self._ready: asyncio.Queue[Key] = asyncio.Queue()
        self._waiting: set[Key] = set()
        self._working: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}

    def add(self, key: Key) -> None:
        if key not in self._waiting:
            self._waiting.add(key)
            if key not in self._working:
                self._ready.put_nowait(key)

    def add_after(self, key: Key, seconds: float) -> None:
        """The earliest of several wishes wins; that reconcile then asks for the later ones again."""
        loop = asyncio.get_running_loop()
        due = loop.time() + max(seconds, 0.05)
        if timer := self._timers.get(key):
            if timer.when() <= due:
                return
            timer.cancel()
        self._timers[key] = loop.call_at(due, self._fire, key)

    def is_due(self, key: Key, seconds: float | None) -> bool:
        """Whether a wait is over. If it is not, the key comes back when it is. None is a wait with no end."""
        if seconds is not None and seconds > 0:
            self.add_after(key, seconds)
        return seconds is not None and seconds <= 0

    def _fire(self, key: Key) -> None:
        del self._timers[key]
        self.add(key)

    async def work(self, reconcile: Callable[[Key], Awaitable[None]]) -> None:
        while True:
            key = await self._ready.get()
            self._waiting.remove(key)
            self._working.add(key)
            try:
                await reconcile(key)
                self._failures.pop(key, None)
            except Exception as error:
                self._back_off(key, error)
            self._working.remove(key)
            if key in self._waiting:
                self._ready.put_nowait(key)
            # A reconcile that writes nothing never yields, and admission shares this loop.
            await asyncio.sleep(0)

    def _back_off(self, key: Key, error: Exception) -> None:
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        self.add_after(key, min(0.1 * 2 ** min(failures, 10), MAX_BACKOFF))
        if not isinstance(error, KubeError):
            log.error("%s %s/%s failed", *key, exc_info=error)
        elif error.status != 409:
            log.warning("%s %s/%s: %s", *key, error)
