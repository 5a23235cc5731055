"""Reads the agent's own tokens from a model's reply as it passes, and estimates them if it gives none."""

import re
from contextlib import suppress
from typing import Any

import orjson

from judgeguard.api.base import Json
from judgeguard.judge.providers.anthropic import AnthropicProvider
from judgeguard.judge.providers.openai import OpenAIProvider
from judgeguard.judge.reply import dig
from judgeguard.judge.units import Tokens, estimate_tokens
from judgeguard.sidecar import limits
from judgeguard.wire import sse
from judgeguard.wire.base import WireFormat, strings_of

# Inside a JSON string the quotation marks would be escaped, so a model's own words cannot match.
_USAGE = re.compile(rb'"usage"\s*:\s*\{')
_WRITTEN = strings_of("content text arguments reasoning_content thinking")


class Meter:
    def __init__(self, wire: WireFormat, request_size: int) -> None:
        self._deltas = wire.deltas
        self._request_size = request_size
        self._body: bytes | bytearray = bytearray()
        self._usage: Json = {}
        self._complete = False
        self._written = 0

    def frames(self, frames: list[bytes]) -> None:
        data = b"".join(frames)
        self._written += sum(map(len, self._deltas.findall(data)))
        if _USAGE.search(data):
            for frame in filter(_USAGE.search, frames):
                with suppress(ValueError):
                    self._read(orjson.loads(sse.parse(frame)[1]))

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
                self._read(orjson.loads(self._body))
        # Responses names its counts as Anthropic does.
        read = OpenAIProvider.read_tokens if "prompt_tokens" in self._usage else AnthropicProvider.read_tokens
        given = read({"usage": self._usage})
        if given and self._complete:
            return given
        written = estimate_tokens(self._written + sum(map(len, _WRITTEN.findall(self._body))))
        return Tokens(given.input if given else estimate_tokens(self._request_size), written, estimated=True)

    def _read(self, document: Any) -> None:
        # Anthropic's first event counts only the input. Groq has a field of its own.
        closing = dig(document, "usage") or dig(document, "response", "usage") or dig(document, "x_groq", "usage")
        if isinstance(usage := closing or dig(document, "message", "usage"), dict):
            self._usage |= {name: count for name, count in usage.items() if count and name.endswith("_tokens")}
            self._complete = bool(closing)
