"""Makes calls through a peer, and checks each one's reply and the work that it caused."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import Any, TypeVar

import aiohttp
import orjson

from benchmarks.sidecar.backends import Backends, Call, Shape
from benchmarks.sidecar.peers import BenchmarkError, Peer
from judgeguard.api.base import Json

# In seconds, for one batch of calls.
TIMEOUT = 300
# The key is the one in litellm.yaml.
HEADERS = {"Content-Type": "application/json", "Authorization": "Bearer sk-local-bench-0123456789abcdef"}
T = TypeVar("T")


class Load:
    def __init__(self, backends: Backends, session: aiohttp.ClientSession) -> None:
        self.backends = backends
        self._session = session

    async def run(self, peer: Peer, shape: Shape, *, calls: int, connections: int = 1) -> None:
        async def work(turns: Iterator[int]) -> None:
            for _ in turns:
                await self.call(peer, shape)

        await in_parallel(work, range(calls), connections)

    async def cpu_ms(self, peer: Peer, shape: Shape, *, calls: int, connections: int = 1) -> float:
        """The peer's CPU time for one call."""
        before = peer.cpu_seconds()
        await self.run(peer, shape, calls=calls, connections=connections)
        return (peer.cpu_seconds() - before) * 1000 / calls

    async def wall_ms(self, peer: Peer, shape: Shape) -> float:
        started = time.perf_counter()
        await self.call(peer, shape)
        return (time.perf_counter() - started) * 1000

    async def call(self, peer: Peer, shape: Shape) -> None:
        call = self.backends.open(shape)
        try:
            await self.send(peer, call, [{"role": "user", "content": call.prompt()}])
        finally:
            self.backends.close(call)
        _require_work(peer, call)
        peer.calls += 1

    async def send(self, peer: Peer, call: Call, messages: list[Json]) -> None:
        streamed = bool(call.shape.chunks)
        request = orjson.dumps({"model": "m", "messages": messages, "stream": streamed})
        async with self._session.post(f"{peer.url}/chat/completions", data=request, headers=HEADERS) as response:
            body = await response.read()
        if response.status != 200 or (_streamed_text(body) if streamed else _text(body)) != "".join(call.pieces()):
            raise BenchmarkError(f"{peer.name} gave a wrong reply, with status {response.status}: {body[-300:]!r}")


async def in_parallel(
    work: Callable[[Iterator[T]], Coroutine[Any, Any, None]], items: Iterable[T], workers: int
) -> None:
    """Each worker takes the next item that is left."""
    waiting = iter(items)
    async with asyncio.timeout(TIMEOUT), asyncio.TaskGroup() as group:
        for _ in range(workers):
            group.create_task(work(waiting))


def _text(body: bytes) -> str:
    return str(orjson.loads(body)["choices"][0]["message"]["content"])


def _streamed_text(body: bytes) -> str | None:
    events = [line.removeprefix(b"data: ") for line in body.splitlines() if line.startswith(b"data: ")]
    if events[-1:] != [b"[DONE]"]:
        return None
    choices = (choice for event in events[:-1] for choice in orjson.loads(event)["choices"])
    return "".join(choice["delta"].get("content") or "" for choice in choices)


def _require_work(peer: Peer, call: Call) -> None:
    made = call.pre_checks, call.upstream_calls, call.post_checks
    due = peer.pre * peer.parts(call.prompt()), 1, peer.post * peer.parts("".join(call.pieces()))
    if made != due:
        raise BenchmarkError(f"{peer.name} made {made} calls to the judge, the upstream and the judge, not {due}")
