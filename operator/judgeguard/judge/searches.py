"""Shares the processor between the detectors' searches, so that no text keeps the loop or another text waiting.

Python runs one thread at a time, so searches take turns, and the one that has had the least time goes next. In a pool
of threads, a few slow texts would fill it, and would all compete with the event loop.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

# In seconds: what short texts may take in one pass of the event loop, and the least that a turn lasts.
_PASS = 0.005
_TURN = 0.01
T = TypeVar("T")


@dataclass(slots=True, eq=False)
class _Search:
    work: Callable[[], Any]
    size: int
    result: Future[Any] = field(default_factory=Future)
    # The processor time that it has had. Until it has had a turn, it has no thread.
    seconds: float = 0
    resumed: threading.Event | None = None
    abandoned: bool = False

    def rank(self) -> tuple[bool, float, int]:
        """One that is abandoned goes first, since it then ends and frees its text."""
        return not self.abandoned, self.seconds, self.size


class _Turns:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: list[_Search] = []
        self._current: _Search | None = None
        self._own = threading.local()

    def add(self, search: _Search) -> None:
        with self._lock:
            self._waiting.append(search)
            if self._current is None:
                self._pass_on()

    def give_way(self) -> None:
        search: _Search | None = getattr(self._own, "search", None)
        if search is None:
            return
        if self._waiting and (seconds := time.thread_time()) - search.seconds >= _TURN:
            search.seconds, search.resumed = seconds, threading.Event()
            with self._lock:
                self._waiting.append(search)
                self._pass_on()
            search.resumed.wait()
        if search.abandoned:
            raise asyncio.CancelledError

    def _pass_on(self) -> None:
        while search := min(self._waiting, key=_Search.rank, default=None):
            self._waiting.remove(search)
            if self._began(search):
                break
        self._current = search

    def _began(self, search: _Search) -> bool:
        if search.resumed:
            search.resumed.set()
            return True
        if not search.result.set_running_or_notify_cancel():
            return False
        try:
            threading.Thread(target=self._work, args=[search], name="search").start()
        except RuntimeError as error:
            search.result.set_exception(error)
            return False
        return True

    def _work(self, search: _Search) -> None:
        self._own.search = search
        try:
            search.result.set_result(search.work())
        except BaseException as error:
            search.result.set_exception(error)
        finally:
            with self._lock:
                self._pass_on()


# One for the process, as its threads share one interpreter.
_turns = _Turns()
_spent: WeakKeyDictionary[asyncio.AbstractEventLoop, float] = WeakKeyDictionary()


async def run(work: Callable[[], T], size: int, *, short: int) -> T:
    """Up to the size `short`, it takes less time than a thread would. Longer work must call `give_way` often."""
    if size <= short:
        return await _on_loop(work)
    search = _Search(work, size)
    _turns.add(search)
    try:
        result: T = await asyncio.wrap_future(search.result)
    finally:
        search.abandoned = True
    return result


def give_way() -> None:
    """Lets other searches go first, and ends this one if its caller has left."""
    _turns.give_way()


async def _on_loop(work: Callable[[], T]) -> T:
    loop = asyncio.get_running_loop()
    while _spent.get(loop, 0) >= _PASS:  # noqa: ASYNC110 - the next pass of the loop is what it waits for
        await asyncio.sleep(0)
    if loop not in _spent:
        _spent[loop] = 0
        loop.call_soon(_spent.pop, loop)
    started = time.perf_counter()
    try:
        return work()
    finally:
        _spent[loop] += time.perf_counter() - started
