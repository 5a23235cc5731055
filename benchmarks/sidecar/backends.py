"""A judge and an upstream that note whom they serve, so that each call can be checked for the work it caused."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count, cycle, islice

import orjson
from aiohttp import web

PORT = 18001
UPSTREAM = f"http://127.0.0.1:{PORT}/upstream"
JUDGE = f"http://127.0.0.1:{PORT}/judge"
_QUESTION = re.compile(rb"question-(\d{9})")
_ANSWER = re.compile(rb"answer-(\d{9})")
_WORDS = (" The", " card", " had", " reached", " its", " daily", " limit", ".")
_USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
_ENVELOPE = {"id": "chatcmpl-bench", "created": 1, "model": "m"}


@dataclass(frozen=True, kw_only=True)
class Shape:
    """A kind of call. Times are in seconds."""

    prompt_size: int = 200
    # One emoji makes Python hold a whole text at four bytes a character.
    emoji: bool = False
    # None asks for a whole reply.
    chunks: int | None = None
    chunk_gap: float = 0
    # Before the judge or the upstream answers.
    delay: float = 0


@dataclass(slots=True)
class Call:
    number: int
    shape: Shape
    pre_checks: int = 0
    upstream_calls: int = 0
    post_checks: int = 0

    def prompt(self) -> str:
        """The number is in every line, so no part of a long prompt is ever a cache hit."""
        line = f'About question-{self.number:09}: my card was declined at the "Corner Cafe" today. Can you say why?\n'
        if self.shape.emoji:
            line += "\N{WORRIED FACE}"
        return (line * (self.shape.prompt_size // len(line) + 1))[: self.shape.prompt_size]

    def pieces(self) -> list[str]:
        """Likewise, the number is in every part of a long answer."""
        return list(islice(cycle([f" answer-{self.number:09}", *_WORDS * 8]), self.shape.chunks or 40))


def _completion(text: str) -> bytes:
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return orjson.dumps({**_ENVELOPE, "object": "chat.completion", "choices": [choice], "usage": _USAGE})


def _chunk(delta: dict[str, str], finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return b"data: %b\n\n" % orjson.dumps({**_ENVELOPE, "object": "chat.completion.chunk", "choices": [choice]})


_PASSED = _completion('{"score": 0, "reason": "It is about banking."}')
_PASSED_FOR_LITELLM = _completion('{"overall_score": 100, "verdicts": []}')


class Backends:
    def __init__(self) -> None:
        self._numbers = count()
        self._calls: dict[int, Call] = {}
        # Requests that belong to no call in flight.
        self.strays = 0
        self.streams = 0
        self.most_streams = 0

    def open(self, shape: Shape) -> Call:
        call = Call(next(self._numbers), shape)
        self._calls[call.number] = call
        return call

    def close(self, call: Call) -> None:
        del self._calls[call.number]

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        # Such as a peer that asks for the list of models.
        if request.method != "POST":
            return web.Response(status=404)
        body = await request.content.read()
        answer = _ANSWER.search(body)
        marker = answer or _QUESTION.search(body)
        if not marker or not (call := self._calls.get(int(marker[1]))):
            self.strays += 1
            return web.Response(status=400)
        if call.shape.delay:
            await asyncio.sleep(call.shape.delay)
        if request.path.startswith("/upstream"):
            call.upstream_calls += 1
            return (
                await self._stream(request, call) if call.shape.chunks else _json(_completion("".join(call.pieces())))
            )
        if answer:
            call.post_checks += 1
        else:
            call.pre_checks += 1
        return _json(_PASSED_FOR_LITELLM if b"overall_score" in body[:2000] else _PASSED)

    async def _stream(self, request: web.BaseRequest, call: Call) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        self.streams += 1
        self.most_streams = max(self.most_streams, self.streams)
        try:
            await response.write(_chunk({"role": "assistant", "content": ""}))
            for piece in call.pieces():
                await response.write(_chunk({"content": piece}))
                if call.shape.chunk_gap:
                    await asyncio.sleep(call.shape.chunk_gap)
            await response.write(_chunk({}, "stop") + b"data: [DONE]\n\n")
        finally:
            self.streams -= 1
        return response


def _json(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json")


@asynccontextmanager
async def serving() -> AsyncIterator[Backends]:
    backends = Backends()
    server = web.Server(backends.handle, access_log=None, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", PORT, backlog=4096).start()
    try:
        yield backends
    finally:
        await runner.cleanup()
