"""The one work queue. A key is never worked on twice at once, and a failing key backs off alone."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from judgeguard.kube.client import KubeError

log = logging.getLogger(__name__)
MAX_BACKOFF = 60.0


class Key(NamedTuple):
    kind: Literal["model", "mandate", "namespace", "policy", "binding"]
    namespace: str
    name: str


class Queue:
    def __init__(self) -> None:
        # Of the keys that wait, those that nobody works on, in their order.
        self._urgent: OrderedDict[Key, None] = OrderedDict()
        self._routine: OrderedDict[Key, None] = OrderedDict()
        self._ready = asyncio.Semaphore(0)
        # Each with whether it is urgent.
        self._waiting: dict[Key, bool] = {}
        self._working: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}
        self._failed_urgently: set[Key] = set()

    def add(self, key: Key, *, urgent: bool = False) -> None:
        """An urgent key goes ahead of all routine ones, and stays urgent until a reconcile of it succeeds."""
        was = self._waiting.get(key)
        self._waiting[key] = urgent = urgent or bool(was) or key in self._failed_urgently
        if key in self._working:
            return
        if was is None:
            self._line_up(key)
        elif urgent and not was:
            self._urgent[key] = self._routine.pop(key)

    def _line_up(self, key: Key) -> None:
        (self._urgent if self._waiting[key] else self._routine)[key] = None
        self._ready.release()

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
            await self._ready.acquire()
            key, _ = (self._urgent or self._routine).popitem(last=False)
            urgent = self._waiting.pop(key)
            self._working.add(key)
            try:
                await reconcile(key)
                self._failures.pop(key, None)
                self._failed_urgently.discard(key)
            except Exception as error:
                if urgent:
                    self._failed_urgently.add(key)
                self._back_off(key, error)
            self._working.remove(key)
            if key in self._waiting:
                self._waiting[key] |= key in self._failed_urgently
                self._line_up(key)
            # A reconcile that writes nothing never yields, and admission shares this loop.
            await asyncio.sleep(0)

    def _back_off(self, key: Key, error: Exception) -> None:
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        self.add_after(key, min(0.1 * 2 ** min(failures, 10), MAX_BACKOFF))
        if not isinstance(error, KubeError):
            log.error("%s %s/%s failed", *key, exc_info=error)
        elif error.status != 409:
            log.warning("%s %s/%s: %s", *key, error)
