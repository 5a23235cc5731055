"""The pieces of Anthropic Messages' events."""

from functools import partial

from judgeguard.api.base import Json
from judgeguard.wire import content, sse
from judgeguard.wire.base import WireFormat
from judgeguard.wire.content import fields, string
from judgeguard.wire.conversation import Part, Pointer
from judgeguard.wire.draft import index_of
from judgeguard.wire.pieces.base import Piece, PieceReader, Reading, starts_with


class MessagesPieces(PieceReader):
    frames_of = staticmethod(sse.named)

    def __init__(self, wire: WireFormat) -> None:
        super().__init__(wire)
        self._tools: dict[int | None, str] = {}

    def read(self, name: str, data: Json) -> Reading:
        kind, index = string(data.get("type")) or name, index_of(data.get("index"))
        if kind == "content_block_delta":
            return self._delta(index, fields(data.get("delta")))
        if kind == "content_block_start":
            return self._start(index, fields(data.get("content_block")))
        if kind == "content_block_stop":
            return Reading(closes=starts_with(index))
        if kind == "message_start":
            return Reading(wholes=self._as_reply(fields(data.get("message")), ("message",)))
        if kind in ("message_delta", "message_stop"):
            return Reading(wholes=self._as_reply(fields(data.get("delta")), ("delta",)), ends=True)
        return Reading(wholes=content.read_fields(data), ends=kind == "error")

    def _start(self, index: int | None, block: Json) -> Reading:
        self._tools[index] = string(block.get("name"))
        kind, pieces = string(block.get("type")), []
        if kind in ("text", "thinking") and isinstance(block.get(kind), str):
            pieces.append(self._piece(index, f"{kind}_delta", kind, block[kind], ("content_block", kind)))
            block = block | {kind: None}
        wholes = self._as_reply({"content": [block]}, ("content_block",), depth=2)
        return Reading(pieces, wholes, ends_prose=kind != "text")

    def _delta(self, index: int | None, delta: Json) -> Reading:
        kind = string(delta.get("type"))
        texts = {key: value for key, value in delta.items() if isinstance(value, str) and key not in content.ENVELOPE}
        pieces = [self._piece(index, kind, key, value, ("delta", key)) for key, value in texts.items()]
        rest = content.read_fields(delta, content.ENVELOPE | {"estimated_tokens", *texts}, ("delta",))
        # All of the thinking comes before its signature.
        return (
            Reading(pieces, rest, starts_with(index, "thinking")) if delta.get("signature") else Reading(pieces, rest)
        )

    def _piece(self, index: int | None, kind: str, key: str, text: str, at: Pointer) -> Piece:
        part = Part("text", text, signed=key == "thinking", is_prose=key == "text")
        if key == "partial_json":
            part = Part("call", text, self._tools.get(index, ""))
        # The delta of a compaction takes the place of the block's content, so it cannot come in two.
        grows = key in ("text", "thinking", "partial_json")
        return Piece((index, key), part, at, partial(self._more, index, kind, key) if grows else None)

    def _more(self, index: int | None, kind: str, key: str, text: str) -> bytes:
        return self.frames_of({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: text}})
