"""Relays a model's stream, holding back each frame for as long as a policy could still block it."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing

import aiohttp

from judgeguard.guard.checks import Check
from judgeguard.guard.plan import ServedPolicy
from judgeguard.sidecar import limits
from judgeguard.sidecar.proxy.exchange import Exchange, Outlet, broke_off
from judgeguard.wire.base import WireFormat
from judgeguard.wire.conversation import Part, Turn
from judgeguard.wire.draft import StreamProgress

Checks = Callable[[list[ServedPolicy], list[Turn]], list[Check]]


class StreamRelay:
    def __init__(self, exchange: Exchange, outlet: Outlet, wire: WireFormat, checks: Checks) -> None:
        self._exchange = exchange
        self._plan = exchange.call.plan
        self._outlet = outlet
        self._wire = wire
        self._framing, self._draft = wire.framing, wire.draft()
        self._checks = checks
        self._held = bytearray()
        self._received = 0
        self._following = bool(self._plan.reply_policies)
        self._released_size = 0
        self._draft_leased = 0
        # How far the client has read, once it has been given any of the upstream's frames.
        self.released: StreamProgress | None = None
        # Whether it has been given any, held or not.
        self.began = False

    async def run(self, response: aiohttp.ClientResponse) -> None:
        batches = self._exchange.frames(response, self._framing)
        if self._exchange.masks and self._plan.masks_replies:
            async with aclosing(self._exchange.masks.stream(self._wire, batches)) as masked:
                await self._relay(masked)
        else:
            await self._relay(batches)

    async def _relay(self, batches: AsyncIterator[list[bytes]]) -> None:
        skips = self._exchange.call.skips
        if any(policy.blocks and policy.name not in skips for policy in self._plan.reply_policies):
            with self._outlet.kept_alive(self._framing.keepalive):
                await self._hold(batches)
        else:
            await self._flow(batches)

    async def _flow(self, batches: AsyncIterator[list[bytes]]) -> None:
        try:
            await self._outlet.write(b"")
            async for frames in batches:
                self.began = self.began or bool(frames)
                await self._outlet.write(b"".join(frames))
                if self._following:
                    self._follow(frames)
        finally:
            # Also if either side has left: the client has read this much.
            self._observe(self._plan.reply_policies)

    def _follow(self, frames: list[bytes]) -> None:
        """A Log policy must not end a stream, so past a limit it stops reading and the record says so."""
        self._received += sum(map(len, frames))
        self._following = self._received <= limits.BODY_BYTES
        if self._following:
            before = self._draft.footprint
            for frame in frames:
                self._draft.feed(frame)
            self._following = self._exchange.lease.take_if_spare(self._draft.footprint - before)
        if not self._following:
            self._draft.add([Part("unreadable", "")])

    async def _hold(self, batches: AsyncIterator[list[bytes]]) -> None:
        try:
            async for frames in batches:
                await self._take(frames)
            if not self._draft.ended and "unreadable" not in self._draft.kinds:
                raise broke_off(self._exchange.upstream)
        except BaseException:
            if self.released:
                logged = self._plan.with_shadows([policy for policy in self._plan.active if not policy.blocks])
                self._observe([policy for policy in logged if policy in self._plan.reply_policies])
            raise
        # The whole reply is judged even after windows, so that the verdict does not depend on where they fell.
        await self._exchange.enforce(self._checks(self._plan.reply_policies, self._draft.turns()))
        await self._release()

    async def _take(self, frames: list[bytes]) -> None:
        plan, draft = self._plan, self._draft
        size = sum(map(len, frames))
        self._received += size
        if self._received > limits.BODY_BYTES:
            raise limits.too_large("The upstream's reply")
        self._exchange.lease.take(size)
        for frame in frames:
            draft.feed(frame)
            self._held += frame
            if draft.ended or not plan.held_kinds.isdisjoint(draft.kinds):
                continue
            if not plan.text_policies:
                # Frames before the first text wait, so that a refused tool call can still be an HTTP error.
                if draft.size:
                    await self._release()
            elif plan.window and draft.size - self._released_size >= plan.window:
                await self._judge_window()
        # The draft stays when its frames have been released.
        self._exchange.lease.take(draft.footprint - self._draft_leased)
        self._draft_leased = draft.footprint

    async def _judge_window(self) -> None:
        checks = self._checks(self._plan.with_shadows(self._plan.text_policies), self._draft.window())
        await self._exchange.enforce(checks)
        await self._release()

    async def _release(self) -> None:
        held, self._held = self._held, bytearray()
        self.released, self._released_size = self._draft.progress, self._draft.size
        self.began = True
        await self._outlet.write(held)
        self._exchange.lease.give_back(len(held))

    def _observe(self, policies: list[ServedPolicy]) -> None:
        self._exchange.guard.observe(self._checks(policies, self._draft.turns()), self._exchange.call)
