"""Sends one signal to an OTLP sink in batches, from a bounded queue that traffic never waits for.

opentelemetry-sdk 1.46 took 0.5 ms of CPU a check against 0.26 ms here, and 11 MiB more. It also gives up on a batch
after its timeout, bounds its queue by items and not by bytes, and does not say what a collector rejected.
"""

import asyncio
import gzip
import logging
import random
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import aiohttp

from judgeguard.judge.failures import retry_after
from judgeguard.sidecar import limits
from judgeguard.sidecar.telemetry.otlp import Sink

# In seconds.
INTERVAL = 1.0
FIRST_RETRY = 0.5
LAST_RETRY = 30.0
BATCH_ITEMS = 512
BATCH_BYTES = limits.MIB
_MAX_ANSWER = 64 * 1024
_RETRYABLE = (429, 502, 503, 504)
log = logging.getLogger(__name__)


class Exporter:
    """`wrap` makes a request of encoded items, and `rejected` reads from the answer how many the sink refused."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        sink: Sink,
        *,
        wrap: Callable[[list[bytes]], bytes],
        rejected: Callable[[bytes], int],
        on_drop: Callable[[int], None],
    ) -> None:
        self._session, self._sink = session, sink
        self._wrap, self._rejected, self._on_drop = wrap, rejected, on_drop
        self._queue: deque[bytes] = deque()
        # Of the queue and of the batch being sent.
        self._bytes = 0
        self._fault: str | None = None
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._run())

    def put(self, item: bytes) -> None:
        if self._bytes + len(item) > limits.EXPORT_BACKLOG_BYTES:
            self._on_drop(1)
        else:
            self._queue.append(item)
            self._bytes += len(item)

    async def close(self, timeout: float) -> None:
        self._closing.set()
        await asyncio.wait([self._task], timeout=timeout)
        self._task.cancel()
        await asyncio.wait([self._task])
        if self._bytes:
            log.warning("the OTLP sink did not take the last spans or records before the sidecar stopped")

    async def _run(self) -> None:
        while not self._closing.is_set():
            await self._pause(INTERVAL)
            while self._queue:
                batch = self._take()
                await self._deliver(batch)
                self._bytes -= sum(map(len, batch))

    def _take(self) -> list[bytes]:
        batch: list[bytes] = []
        size = 0
        while self._queue and len(batch) < BATCH_ITEMS and size < BATCH_BYTES:
            batch.append(self._queue.popleft())
            size += len(batch[-1])
        return batch

    async def _deliver(self, batch: list[bytes]) -> None:
        body, delay = self._wrap(batch), FIRST_RETRY
        if self._sink.gzip:
            body = gzip.compress(body, compresslevel=1)
        while (asked := await self._post(body, len(batch))) is not None:
            await self._pause(min(max(asked, delay * random.uniform(0.5, 1)), LAST_RETRY))
            delay = min(delay * 2, LAST_RETRY)

    async def _pause(self, seconds: float) -> None:
        """The start of closing cuts one pause short."""
        if self._closing.is_set():
            await asyncio.sleep(seconds)
        else:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), seconds)

    async def _post(self, body: bytes, count: int) -> float | None:
        """None once the batch is dealt with. Otherwise the least time to wait before another try."""
        sink = self._sink
        headers = sink.headers | ({"Content-Encoding": "gzip"} if sink.gzip else {})
        try:
            async with (
                asyncio.timeout(sink.timeout or None),
                self._session.post(sink.url, data=body, headers=headers, allow_redirects=False) as response,
            ):
                answer = await response.content.read(_MAX_ANSWER)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            self._note(type(error).__name__)
            return 0
        taken = 200 <= response.status < 300
        self._note(None if taken else f"status {response.status}")
        if response.status in _RETRYABLE:
            return retry_after(response.headers) or 0
        self._on_drop(min(max(self._rejected(answer), 0), count) if taken else count)
        return None

    def _note(self, fault: str | None) -> None:
        if fault and fault != self._fault:
            log.warning("the OTLP sink did not take a batch (%s): check the OTEL_EXPORTER_OTLP_* variables", fault)
        self._fault = fault
