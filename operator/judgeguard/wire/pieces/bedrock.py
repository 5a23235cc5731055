"""The pieces of ConverseStream's events, and of Anthropic's inside InvokeModel's."""

from functools import partial
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire.base import WireFormat
from judgeguard.wire.conversation import Pointer
from judgeguard.wire.formats.bedrock import frames
from judgeguard.wire.formats.bedrock.converse_stream import DELTA, ENDS, INDEX, START, STOP, EventReader
from judgeguard.wire.formats.bedrock.invoke import taken_apart
from judgeguard.wire.pieces.base import Piece, PieceReader, Reading, starts_with
from judgeguard.wire.pieces.messages import MessagesPieces


class ConversePieces(PieceReader):
    def __init__(self, wire: WireFormat) -> None:
        super().__init__(wire)
        self._reader = EventReader()

    def read(self, name: str, data: Json) -> Reading:
        event = self._reader.read(name, data)
        index = event.index
        pieces = [Piece((index, kind), part, at, partial(_more, index, at)) for kind, part, at in event.growths]
        reading = Reading(pieces, event.wholes, ends_prose=name == START, ends=name in ENDS)
        if name == STOP:
            reading.closes = starts_with(index)
        elif event.signs:
            # Only some models sign their reasoning, which shows when all of it has come.
            reading.closes, reading.signs = starts_with(index, "reasoningContent"), True
        return reading


def _more(index: int | None, at: Pointer, text: str) -> bytes:
    value: Any = text
    for step in reversed(at):
        value = [value] if isinstance(step, int) else {step: value}
    return frames.event(DELTA, {INDEX: index} | value)


class InvokePieces(MessagesPieces):
    frames_of = staticmethod(frames.chunks)

    def read(self, name: str, data: Json) -> Reading:
        own, added = taken_apart(data)
        reading = super().read(name, own)
        reading.wholes += added
        return reading
