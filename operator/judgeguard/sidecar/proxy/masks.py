"""Runs a call's Mask policies on what passes, before anything else reads it. No text keeps the event loop waiting."""

import base64
import json
from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

from judgeguard.api.base import Json
from judgeguard.guard import sampling
from judgeguard.guard.decision import GuardedCall
from judgeguard.guard.guard import Guard
from judgeguard.guard.plan import ServedPolicy
from judgeguard.judge import searches
from judgeguard.judge.check import Subject
from judgeguard.masking import values
from judgeguard.masking.streams import MaskedStream
from judgeguard.masking.tally import MaskPlace, Tally, UnmaskableError
from judgeguard.protocol.record import DecisionRecord
from judgeguard.sidecar import limits
from judgeguard.wire import documents, edits, footprint, pieces
from judgeguard.wire.base import WireApi, WireFormat
from judgeguard.wire.conversation import Edit, Part
from judgeguard.wire.refusal import Refusal

# In bytes. Less takes less time than handing it to a thread does.
_SHORT = 2048
T = TypeVar("T")


class CallMasks:
    """Each method gives back the very bytes that it was given if nothing matched, and raises if it cannot mask."""

    def __init__(self, guard: Guard, call: GuardedCall, lease: limits.Lease) -> None:
        self._guard, self._call, self._lease = guard, call, lease
        call.mask_trials = sampling.drawn(call.plan.mask_trials)
        self._policies = [*call.plan.masks, *call.mask_trials]

    async def request(self, wire: WireFormat, body: bytes) -> bytes:
        def find(tally: Tally) -> Iterable[Edit]:
            request = documents.parse_request(body)
            documents.require_few_items(request, body, wire.turn_fields)
            return values.in_request(tally, request, _read(wire.read_request, request))

        return await self._edited(self._policies, body, find)

    async def inputs(self, api: WireApi, body: bytes) -> bytes:
        def find(tally: Tally) -> Iterable[Edit]:
            request = documents.parse_request(body)
            documents.require_few_items(request, body, api.input_fields, token_ids=True)
            return values.in_inputs(tally, request, api.read_inputs(request), api.input_labels(request))

        return await self._edited(self._policies, body, find)

    async def reply(self, wire: WireFormat, body: bytes) -> bytes:
        def find(tally: Tally) -> Iterable[Edit]:
            try:
                reply = _object(body.removeprefix(BOM_UTF8))
                choices = wire.read_reply(reply)
            except ValueError:
                raise tally.unreadable(tally.everywhere()) from None
            return values.in_reply(tally, reply, [choice.parts for choice in choices])

        return await self._edited(self._of_replies(), body, find)

    async def tool_call(self, body: bytes, read: Callable[[Json], list[Part]], headers: Mapping[str, str]) -> bytes:
        def find(tally: Tally) -> Iterable[Edit]:
            message = documents.parse_request(body)
            parts = _read(read, message)
            found = values.in_tool_traffic(tally, message, parts)
            if found and not _still_mirrored(headers, edits.apply(body, found)):
                raise tally.uneditable(tally.cover(parts[0], ()))
            return found

        return await self._edited(self._policies, body, find)

    async def tool_answer(self, body: bytes, read: Callable[[Any], list[Part]]) -> bytes:
        def find(tally: Tally) -> Iterable[Edit]:
            try:
                message = _object(body)
                parts = read(message)
            except ValueError:
                raise tally.unreadable(tally.everywhere()) from None
            return values.in_tool_traffic(tally, message, parts)

        return await self._edited([each for each in self._policies if ("Tool", "Post") in each.places], body, find)

    async def subject(self, given: Subject) -> tuple[Subject, list[DecisionRecord], Refusal | None]:
        """For `/v1/check`. Its context and sources go to judges alone, so every Mask policy applies to them."""
        tally, beside = Tally(self._policies, self._call), Tally(self._call.plan.masks, self._call)
        place = given.scope, given.stage, given.tool
        cover = tuple(MaskPlace(policy, *place) for policy in self._policies if policy.settings.covers(*place))
        texts = [given.context, *given.sources]

        def mask_content() -> str:
            masked = values.masked_blocks(tally, cover, [given.content])[0] if cover else given.content
            tally.show(cover, masked)
            return masked

        def mask_others() -> list[str]:
            return [text and values.masked_blocks(beside, beside.everywhere(), [text])[0] for text in texts]

        try:
            content = await _run(tally, len(given.content), mask_content)
            context, *sources = await _run(beside, sum(map(len, texts)) + 64 * len(texts), mask_others)
        except UnmaskableError:
            errors = [decision for decision in beside.decisions() if decision.outcome == "error"]
            records, refusal = self._guard.conclude(tally.decisions() + errors, self._call)
            return given, records, refusal or _unmaskable()
        masked = Subject(content, given.scope, given.stage, context, given.tool, tuple(sources))
        return masked, *self._guard.conclude(tally.decisions(), self._call)

    async def stream(self, wire: WireFormat, batches: AsyncIterator[list[bytes]]) -> AsyncGenerator[list[bytes], None]:
        tally = Tally(self._of_replies(), self._call)
        if (reader := pieces.reader_for(wire)) is None:
            tally.unreadable(tally.everywhere())
            raise self._conclude(tally) or _unmaskable()
        stream, leased, busy = MaskedStream(tally, reader), 0, False
        try:
            async for frames in batches:
                busy = True
                released = await _run(tally, sum(map(len, frames)), partial(stream.feed, frames))
                busy = False
                self._lease.take(max(stream.footprint - leased, 0))
                leased = max(stream.footprint, leased)
                yield released
            yield await _run(tally, 0, partial(stream.feed, [], last=True))
        except UnmaskableError:
            stream.finish()
            refusal = self._conclude(tally) or _unmaskable()
            # Only an error is known to fit wherever the stream has come to.
            refusal.as_reply = False
            raise refusal from None
        except BaseException:
            # Unless a thread may still be at work on it.
            if not busy:
                stream.finish()
                self._conclude(tally)
            raise
        stream.finish()
        self._conclude(tally)

    def _of_replies(self) -> list[ServedPolicy]:
        return [policy for policy in self._policies if policy.reads_replies]

    async def _edited(
        self, policies: list[ServedPolicy], body: bytes, find: Callable[[Tally], Iterable[Edit]]
    ) -> bytes:
        tally = Tally(policies, self._call)

        def edit() -> bytes:
            return edits.apply(body, found) if (found := list(find(tally))) else body

        try:
            # Other calls are served meanwhile, and must leave room for the parsed document.
            with self._lease.working(footprint.of(body) if len(body) > limits.SMALL_EVENT_BYTES else 0):
                masked = await _run(tally, len(body), edit)
        except UnmaskableError:
            raise self._conclude(tally) or _unmaskable() from None
        if refusal := self._conclude(tally):
            raise refusal
        if masked is not body:
            self._lease.take(len(masked))
        return masked

    def _conclude(self, tally: Tally) -> Refusal | None:
        return self._guard.conclude(tally.decisions(), self._call)[1]


async def _run(tally: Tally, size: int, work: Callable[[], T]) -> T:
    tally.start_clock()
    try:
        return await searches.run(work, size, short=_SHORT)
    finally:
        tally.stop_clock()


def _unmaskable() -> Refusal:
    """For a failure that no active policy's decision accounts for."""
    return Refusal("judge_unavailable", "The text could not be masked.")


def _read(read: Callable[[Json], T], request: Json) -> T:
    try:
        return read(request)
    except ValueError as error:
        raise Refusal("invalid_request", f"The request cannot be read: {error}.") from error


def _object(data: bytes) -> Json:
    if not isinstance(document := documents.parse_reply(data), dict):
        raise ValueError("expected an object")
    return document


def _still_mirrored(headers: Mapping[str, str], masked: bytes) -> bool:
    """An MCP client may repeat arguments in headers, which must then be ones that masking has left as they were."""
    mirrored = [value for name, value in headers.items() if name.lower().startswith("mcp-param-")]
    text = json.dumps(documents.loads(masked), ensure_ascii=False) if mirrored else ""
    try:
        return all(json.dumps(_header_value(value), ensure_ascii=False)[1:-1] in text for value in mirrored)
    except ValueError:
        return False


def _header_value(value: str) -> str:
    return base64.b64decode(value[9:-2]).decode() if value.startswith("=?base64?") else value
