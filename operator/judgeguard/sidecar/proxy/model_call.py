"""A call to a model: judge the request, relay it, judge the reply."""

from codecs import BOM_UTF8
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial

import aiohttp
from aiohttp import web

from judgeguard.api.base import Json
from judgeguard.guard import checks, tool_results
from judgeguard.guard.blame import Blame
from judgeguard.guard.blocked_turns import Transcript
from judgeguard.guard.checks import Check
from judgeguard.guard.decision import Block
from judgeguard.guard.plan import ServedPolicy
from judgeguard.guard.refusal_texts import EARLIER_MESSAGE
from judgeguard.guard.sources import Sources
from judgeguard.sidecar.proxy import callers, overlap
from judgeguard.sidecar.proxy.exchange import Exchange, json_response
from judgeguard.sidecar.proxy.stream import StreamRelay
from judgeguard.sidecar.usage.meter import Meter
from judgeguard.wire import documents, edits, footprint
from judgeguard.wire.base import WireFormat
from judgeguard.wire.content import string
from judgeguard.wire.conversation import Conversation, Turn, unreadable
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.statuses import headers_of

Sending = AbstractAsyncContextManager[aiohttp.ClientResponse]


class ModelCall:
    def __init__(self, exchange: Exchange, wire: WireFormat) -> None:
        self._exchange = exchange
        self._plan = exchange.call.plan
        self._wire = wire
        self._model = ""
        self._streamed = False
        self._context = ""
        self._sources: Sources | None = None
        self._provider_history = False
        self._may_overlap = False
        self._results: list[int] = []
        self._sent_again: list[tuple[bytes, int]] = []
        # The request before any turn was replaced, and whether it has passed its checks.
        self._body = b""
        self._passed = False

    async def create(self, body: bytes) -> web.StreamResponse:
        try:
            return await self._relay(await self._begin(body), len(body))
        except Refusal as refusal:
            await self._learn_from(refusal)
            return self._in_place_of_reply(refusal)

    async def fetch(self) -> web.StreamResponse:
        self._streamed = self._exchange.request.query.get("stream") == "true"
        self._provider_history = True
        await self._exchange.begin(self._plan.reply_policies, [])
        try:
            return await self._relay(self._exchange.send(b""), 0)
        except Refusal as refusal:
            return self._in_place_of_reply(refusal)

    async def _begin(self, body: bytes) -> Sending:
        exchange, guard = self._exchange, self._exchange.guard
        if exchange.call.user_key:
            callers.note_user_in_body(exchange.call, body)
        if exchange.masks:
            body = await exchange.masks.request(self._wire, body)
        body, first = self._read(body)
        first = await exchange.admit(self._plan.model_policies, first)
        sending = exchange.send(body, as_json=True)
        if self._may_overlap and guard.awaits_judge(first, exchange.call):
            wasted = partial(exchange.count, Meter(self._wire, len(body)))
            return overlap.beside(sending, partial(self._judge_request, first), wasted)
        await self._judge_request(first)
        return sending

    async def _judge_request(self, first: list[Check]) -> None:
        await self._exchange.enforce(first)
        self._passed = True
        self._exchange.guard.blocked_turns.let_through(self._sent_again)
        if self._results:
            self._plan.tool_results.remember(self._results)
        # The reply may take minutes, and these hold the request's text.
        first.clear()

    def _read(self, body: bytes) -> tuple[bytes, list[Check]]:
        """The body to send, and its checks. Little else is kept, so that the parsed request is freed early."""
        exchange, request = self._exchange, documents.parse_request(body)
        documents.require_few_items(request, body, self._wire.turn_fields)
        if self._plan.config.blocked_turns == "Replace":
            if resolved := self._wire.resolve_refusals(request):
                body = edits.apply(body, resolved)
                exchange.lease.take(len(body))
                request = documents.parse_request(body)
            self._wire = self._wire.answering(request)
        self._body = body
        try:
            if exchange.upstream.allowed_models:
                in_path = exchange.upstream.api.path_models(exchange.path.route)
                exchange.upstream.require_allowed([*in_path, *self._wire.models(request)] or [None])
            conversation = self._wire.read_request(request)
        except ValueError as error:
            raise Refusal("invalid_request", f"The request cannot be read: {error}.") from error
        self._model, self._streamed = string(request.get("model"))[:256], self._wire.streams(request, exchange.path)
        self._provider_history = conversation.provider_history
        # What the provider holds may name tools that it runs.
        if exchange.upstream.overlaps and self._wire.replies and not conversation.provider_history:
            self._may_overlap = self._wire.only_generates(request)
        memory = exchange.guard.blocked_turns
        transcript = self._transcript(request, conversation)
        if self._plan.replaces_turns and (replacements := memory.find(transcript, self._plan)):
            segments = [each.segment for each in replacements]
            body = edits.apply(body, edits.placeholders(self._wire, request, segments))
            exchange.lease.take(len(body))
            conversation = conversation.without(segments)
            exchange.guard.note_replaced(replacements, exchange.call)
        if self._plan.reply_policies:
            self._context = checks.context_of(conversation.turns)
            self._sources = Sources(self._plan.reply_policies, conversation)
            exchange.lease.take(self._sources.footprint())
        earlier, new = conversation.split()
        if tool_results.any_in(new):
            (earlier, new), self._results = self._plan.tool_results.renew(earlier, new)
        self._sent_again = memory.sent_again(transcript, new)
        policies = self._plan.checking
        history = exchange.guard.history.checks(policies, conversation, earlier)
        found = checks.of_request(policies, conversation, (earlier, new), history)
        return body, Sources(policies, conversation, judged=new).give(found)

    def _transcript(self, request: Json, conversation: Conversation) -> Transcript:
        return Transcript(conversation, partial(edits.media_source, request), self._wire.replies)

    async def _learn_from(self, refusal: Refusal) -> None:
        """Notes which turns a block was, and was not, about. Blocks are rare, so the request is read again."""
        if not isinstance(refusal, Block) or not self._body or not self._plan.replaces_turns:
            return
        with self._exchange.lease.borrowing(footprint.of(self._body)) as granted:
            if granted:
                await self._assign_blame(refusal)

    async def _assign_blame(self, refusal: Block) -> None:
        guard, request = self._exchange.guard, documents.parse_request(self._body)
        transcript = self._transcript(request, self._wire.read_request(request))
        if self._passed:
            guard.blocked_turns.clear(transcript, transcript.new_segments())
            return
        blame = Blame(transcript, partial(guard.ask, call=self._exchange.call))
        if await blame.assign(refusal.decisions, guard.blocked_turns):
            refusal.message += EARLIER_MESSAGE

    async def _relay(self, sending: Sending, request_size: int) -> web.StreamResponse:
        exchange = self._exchange
        async with sending as response:
            if response.status >= 300 or not self._wire.metered:
                return await exchange.pipe(response)
            # Fetching a stored reply costs no tokens.
            with exchange.metered(Meter(self._wire, request_size)) if request_size else nullcontext():
                if not self._wire.replies:
                    return await exchange.pipe(response)
                if await exchange.is_stream(response, self._wire.framing, asked=self._streamed):
                    return await self._relay_stream(response)
                if not (self._plan.reply_policies or self._plan.masks_replies):
                    return await exchange.pipe(response)
                reply = await exchange.read_reply(response)
        if exchange.masks and self._plan.masks_replies:
            reply = await exchange.masks.reply(self._wire, reply)
        await exchange.enforce(self._checks(self._plan.reply_policies, self._choices(reply)))
        return exchange.relayed(response, reply)

    async def _relay_stream(self, response: aiohttp.ClientResponse) -> web.StreamResponse:
        outlet = self._exchange.outlet(response)
        relay = StreamRelay(self._exchange, outlet, self._wire, self._checks)
        try:
            await relay.run(response)
        except Refusal as refusal:
            if not outlet.started:
                raise
            self._exchange.metrics.refused(refusal)
            response.close()
            await self._learn_from(refusal)
            if refusal.as_reply:
                ending = self._wire.reply_frames(refusal.message, self._model_name(), relay.released)
            else:
                ending = self._wire.error_frame(refusal)
            await outlet.write(ending if relay.began else self._wire.framing.as_first(ending))
        return outlet.response

    def _choices(self, reply: bytes) -> list[Turn]:
        try:
            document = documents.parse_reply(reply.removeprefix(BOM_UTF8))
            return self._wire.read_reply(document) if isinstance(document, dict) else unreadable()
        except ValueError:
            return unreadable()

    def _checks(self, policies: list[ServedPolicy], choices: list[Turn]) -> list[Check]:
        found = checks.of_reply(policies, choices, self._context)
        found = self._sources.give(found) if self._sources else found
        return checks.with_provider_history(found) if self._provider_history else found

    def _model_name(self) -> str:
        exchange = self._exchange
        return self._model or next(iter(exchange.upstream.api.path_models(exchange.path.route)), "")[:256]

    def _in_place_of_reply(self, refusal: Refusal) -> web.Response:
        if not (refusal.as_reply and self._wire.replies):
            raise refusal
        self._exchange.metrics.refused(refusal)
        if not self._streamed:
            return json_response(self._wire.reply(refusal.message, self._model_name()), headers=headers_of(refusal))
        frames = self._wire.framing.as_first(self._wire.reply_frames(refusal.message, self._model_name(), None))
        return web.Response(body=frames, headers=headers_of(refusal), content_type=self._wire.framing.content_type)
