"""One call through the sidecar, and what every kind of route does with it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
import orjson
from aiohttp import web
from aiohttp.http import HttpProcessingError

from judgeguard.api.spec.budget import Budget
from judgeguard.guard import room
from judgeguard.guard.checks import Check
from judgeguard.guard.decision import GuardedCall
from judgeguard.guard.guard import Guard
from judgeguard.guard.plan import ServedPolicy
from judgeguard.judge.units import Tokens
from judgeguard.sidecar import limits, slices
from judgeguard.sidecar.proxy import bodies
from judgeguard.sidecar.proxy.masks import CallMasks
from judgeguard.sidecar.proxy.upstream import ServedUpstream, UpstreamClient
from judgeguard.sidecar.telemetry.metrics import Metrics
from judgeguard.sidecar.usage.meter import Meter
from judgeguard.wire.framing import Framing
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.routes import CallPath
from judgeguard.wire.statuses import STATUS, headers_of

# In seconds. The first keepalive commits status 200, so a refusal that comes sooner is still an HTTP error.
KEEPALIVE_INTERVAL = 1.0
BROKEN = (aiohttp.ClientError, HttpProcessingError)
AgentCounter = Callable[[Tokens, Budget | None], None]


@dataclass(slots=True)
class Exchange:
    request: web.BaseRequest
    path: CallPath
    upstream: ServedUpstream
    call: GuardedCall
    lease: limits.Lease
    guard: Guard
    client: UpstreamClient
    metrics: Metrics
    count_agent: AgentCounter
    # Set while a model's reply is read.
    meter: Meter | None = None
    # What was taken from the reply to see whether it is a stream.
    head: bytes = b""
    # Set if the binding has a Mask policy.
    masks: CallMasks | None = None

    async def begin(self, policies: list[ServedPolicy], checks: list[Check]) -> None:
        """Admits a call that these policies could judge, and makes its first checks."""
        await self.enforce(await self.admit(policies, checks))

    async def admit(self, policies: list[ServedPolicy], checks: list[Check]) -> list[Check]:
        # Only a budget makes a call wait here.
        size = self._lease_for(checks) if self.call.plan.config.budget else 0
        try:
            return await self.guard.admit(policies, checks, self.call)
        finally:
            self.lease.give_back(size)

    @contextmanager
    def metered(self, meter: Meter) -> Iterator[None]:
        """Counts one of the agent's model calls, however its reply ends."""
        self.meter = meter
        try:
            yield
        finally:
            self.meter = None
            self.count(meter)

    def count(self, meter: Meter) -> None:
        tokens = meter.tokens()
        self.count_agent(tokens, self.call.plan.config.budget)
        self.metrics.count_agent(self.upstream.name, tokens)

    async def enforce(self, checks: list[Check]) -> None:
        size = self._lease_for(checks)
        try:
            await self.guard.enforce(checks, self.call)
        finally:
            self.lease.give_back(size)

    def _lease_for(self, checks: list[Check]) -> int:
        # Checks that nothing waits for have a limit of their own.
        size = room.of_checks(checks) if any(check.policy.blocks for check in checks) else 0
        self.lease.take(size)
        return size

    def send(self, body: bytes, *, as_json: bool = False) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        return self.client.call(self.upstream, self.request, self.path, body, as_json=as_json)

    async def is_stream(self, response: aiohttp.ClientResponse, framing: type[Framing], *, asked: bool) -> bool:
        """An SDK reads what it asked for, whatever the reply's label. Where the two differ, the body decides."""
        if framing.carries(response.headers.get("Content-Type", ""), asked=asked) == asked:
            return asked
        self.head, first = await bodies.read_head(response.content)
        return framing.opens(first) if first else asked

    def _chunks(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        return bodies.after(self.head, response.content) if self.head else response.content.iter_any()

    async def read_reply(self, response: aiohttp.ClientResponse) -> bytes:
        reply = await bodies.read(response.content, self.lease, "The upstream's reply", self.head)
        if self.meter:
            self.meter.whole(reply)
        return self.client.redact(self.upstream, response, reply)

    def relayed(self, response: aiohttp.ClientResponse, body: bytes) -> web.Response:
        headers = self.client.reply_headers(self.upstream, response)
        return web.Response(status=response.status, headers=headers, body=slices.payload(body))

    def outlet(self, response: aiohttp.ClientResponse) -> "Outlet":
        headers = self.client.reply_headers(self.upstream, response)
        return Outlet(self.request, web.StreamResponse(status=response.status, headers=headers), self.lease)

    async def pass_through(self, body: bytes, *, as_json: bool = False) -> web.StreamResponse:
        async with self.send(body, as_json=as_json) as response:
            return await self.pipe(response)

    async def pipe(self, response: aiohttp.ClientResponse) -> web.StreamResponse:
        """Relays a reply that nothing reads."""
        if response.status >= 400 or response.content.is_eof():
            return self.relayed(response, await self.read_reply(response))
        outlet = self.outlet(response)
        try:
            await outlet.write(b"")
            async for chunk in self._chunks(response):
                if self.meter:
                    self.meter.chunk(chunk, self.lease)
                await outlet.write(self.client.redact(self.upstream, response, chunk))
        except BROKEN:
            # Ending the body in order would make a part look like the whole.
            if self.request.transport:
                self.request.transport.close()
        return outlet.response

    async def frames(self, response: aiohttp.ClientResponse, framing: type[Framing]) -> AsyncIterator[list[bytes]]:
        """The frames of a stream, as they come."""
        framer, leased = framing(), 0
        try:
            async for chunk in self._chunks(response):
                if frames := framer.feed(chunk):
                    if self.meter:
                        self.meter.frames(frames)
                    yield self._redacted(response, framing, frames)
                    del frames
                if leased:
                    self.lease.give_back(leased)
                    leased = 0
                if len(framer.rest) > limits.BODY_BYTES:
                    raise limits.too_large("An event of the upstream's stream")
                if len(framer.rest) > limits.SMALL_EVENT_BYTES:
                    leased = len(framer.rest)
                    self.lease.take(leased)
        except BROKEN as error:
            raise broke_off(self.upstream) from error
        self.lease.give_back(leased)
        if framer.rest:
            yield self._redacted(response, framing, [bytes(framer.rest)])

    def _redacted(self, response: aiohttp.ClientResponse, framing: type[Framing], frames: list[bytes]) -> list[bytes]:
        if not self.upstream.in_custody:
            return frames
        edited = ((frame, self.client.redact(self.upstream, response, frame)) for frame in frames)
        return [frame if after == frame else framing.mended(frame, after) for frame, after in edited]


class Outlet:
    """A streamed reply to the caller. Its status and headers go out with its first bytes."""

    def __init__(self, request: web.BaseRequest, response: web.StreamResponse, lease: limits.Lease) -> None:
        self._request = request
        self._lease = lease
        self._wrote = self._writing = False
        self.response = response

    @property
    def started(self) -> bool:
        return self.response.prepared

    async def write(self, data: bytes | bytearray) -> None:
        self._wrote = True
        if not self.response.prepared:
            await self.response.prepare(self._request)
        transport = self._request.transport
        if transport is None or transport.get_write_buffer_size() + len(data) <= slices.SLICE:
            await self.response.write(data)
            return
        # Only now can the caller keep the write waiting, while more of the reply comes in behind it.
        with self._lease.borrowing(limits.STALLED_BYTES) as granted:
            if not granted:
                transport.abort()
            self._writing = True
            try:
                for piece in slices.cut(data):
                    await self.response.write(piece)
            finally:
                self._writing = False

    @contextmanager
    def kept_alive(self, keepalive: bytes) -> Iterator[None]:
        task = asyncio.create_task(self._keep_alive(keepalive))
        try:
            yield
        finally:
            task.cancel()

    async def _keep_alive(self, keepalive: bytes) -> None:
        with suppress(ConnectionError):
            while True:
                self._wrote = False
                await asyncio.sleep(KEEPALIVE_INTERVAL)
                if not (self._wrote or self._writing):
                    await self.write(keepalive)


def broke_off(upstream: ServedUpstream) -> Refusal:
    return Refusal("upstream_error", f"The upstream {upstream.name} broke off its reply.", retry=True)


def json_response(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(status=status, headers=headers, body=orjson.dumps(body), content_type="application/json")


def refused(body: Any, refusal: Refusal) -> web.Response:
    return json_response(body, STATUS[refusal.code], headers_of(refusal))
