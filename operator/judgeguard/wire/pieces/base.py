"""One event of a stream: the pieces of growing texts in it, what it holds whole, and what it ends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from judgeguard.api.base import Json
from judgeguard.wire.base import WireFormat
from judgeguard.wire.conversation import Part, Pointer


class Piece(NamedTuple):
    # Pieces with one key are one text.
    key: Hashable
    part: Part
    at: Pointer
    # Makes a frame that adds to the text. Without it, the event must wait until this piece is settled.
    more: Callable[[str], bytes] | None


@dataclass(slots=True)
class Reading:
    pieces: list[Piece] = field(default_factory=list)
    wholes: list[Part] = field(default_factory=list)
    # Whether the text of a key is complete with this event.
    closes: Callable[[Hashable], bool] = lambda key: False
    # It holds the signature of the texts that it closes.
    signs: bool = False
    # Something other than prose begins.
    ends_prose: bool = False
    ends: bool = False


class PieceReader(ABC):
    def __init__(self, wire: WireFormat) -> None:
        self._wire = wire
        self.framing = wire.framing

    @abstractmethod
    def read(self, name: str, data: Json) -> Reading:
        """Raises ValueError if the event has the wrong shape."""

    def _as_reply(self, reply: Json, at: Pointer = (), depth: int = 0) -> list[Part]:
        """The parts of a reply, of which the value `depth` levels down stands at `at` in the event."""
        parts = [part for turn in self._wire.read_reply(reply) for part in turn.parts]
        for piece in (each for part in parts for each in (part, *part.pieces)):
            piece.at = None if piece.at is None else (*at, *piece.at[depth:])
        return parts


def starts_with(*start: Hashable) -> Callable[[Hashable], bool]:
    return lambda key: isinstance(key, tuple) and key[: len(start)] == start
