"""Reads the agent's own tokens from a model's reply as it passes, and estimates them if it gives none."""

from contextlib import suppress
from typing import Any

from judgeguard.judge import surrogates
from judgeguard.judge.units import Tokens, estimate_tokens
from judgeguard.sidecar import limits
from judgeguard.wire import documents
from judgeguard.wire.base import WireFormat


class Meter:
    def __init__(self, wire: WireFormat, request_size: int) -> None:
        self._wire = wire
        self._request_size = request_size
        self._body: bytes | bytearray = bytearray()
        self._usage = wire.usage_reader()
        self._written = 0

    def frames(self, frames: list[bytes]) -> None:
        if self._wire.framing.hides_text:
            self._events(frames)
            return
        data = b"".join(frames)
        self._written += sum(map(len, self._wire.deltas.findall(data)))
        if self._usage.mark.search(data):
            for frame in filter(self._usage.mark.search, frames):
                with suppress(ValueError):
                    self._usage.read(_parsed(self._wire.framing.parse(frame)[1]))

    def _events(self, frames: list[bytes]) -> None:
        for frame in frames:
            with suppress(ValueError):
                data = self._wire.framing.parse(frame)[1]
                self._written += sum(map(len, self._wire.deltas.findall(data)))
                if self._usage.mark.search(data):
                    self._usage.read(_parsed(data))

    def whole(self, reply: bytes) -> None:
        """A reply that the call already holds."""
        self._body = reply

    def chunk(self, chunk: bytes, lease: limits.Lease) -> None:
        """A part of a reply that is only passing. Once one is not kept, no later one is."""
        if not self._written and len(self._body) < limits.METERED_BYTES and lease.take_if_spare(len(chunk)):
            self._body += chunk
        else:
            self._written += len(chunk)

    def tokens(self) -> Tokens:
        if self._body:
            with suppress(ValueError):
                self._usage.read(_parsed(self._body))
        given = self._usage.tokens()
        if given and self._usage.complete:
            return given
        in_body = sum(found.end(1) - found.start(1) for found in self._usage.written.finditer(self._body))
        written = estimate_tokens(self._written + in_body)
        return Tokens(given.input if given else estimate_tokens(self._request_size), written, estimated=True)


def _parsed(data: bytes | bytearray) -> Any:
    """orjson is the faster, but puts no limit on the memory that it takes."""
    return surrogates.loads(data) if len(data) <= limits.MIB else documents.parse_reply(bytes(data))
