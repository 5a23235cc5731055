"""A streamed reply, put together from its events."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from judgeguard.api.base import Json
from judgeguard.wire import documents
from judgeguard.wire.conversation import Part, PartKind, Turn
from judgeguard.wire.framing import Framing

# Each window repeats the end of the one before, so that no phrase is only ever judged in halves.
OVERLAP = 200
_SLOT_BYTES = 600
_PIECE_BYTES = 48


class StreamProgress(NamedTuple):
    """How far a stream has come, so that the sidecar can end it with a reply of its own."""

    id: str = ""
    blocks: int = 0
    # The events that would close the blocks which are still open.
    closers: tuple[Json, ...] = ()


@dataclass(slots=True)
class Slot:
    """One text that grows: a message, or the arguments of a call."""

    part: Part
    choice: int
    pieces: list[str] = field(default_factory=list)
    windowed: int = 0

    def text(self) -> str:
        if self.pieces:
            self.part.text += "".join(self.pieces)
            self.pieces.clear()
        return self.part.text


class Draft(ABC):
    def __init__(self, framing: type[Framing]) -> None:
        self._parse = framing.parse
        self.slots: dict[Hashable, Slot] = {}
        self.kinds: set[PartKind] = set()
        # Characters of text so far.
        self.size = 0
        # The most memory that it takes, which is when one wide character makes all of a text wide.
        self.footprint = 0
        # The stream has said that the reply is complete, or that it has failed.
        self.ended = False
        self.progress = StreamProgress()

    @abstractmethod
    def event(self, name: str, data: Json) -> None:
        """Takes in one event. Raises ValueError if it has the wrong shape."""

    def feed(self, frame: bytes) -> None:
        try:
            name, data = self._parse(frame)
            if data.strip() == b"[DONE]":
                self.ended = True
            elif data:
                document = documents.parse_reply(data)
                if not isinstance(document, dict):
                    raise ValueError("an event must be an object")
                self.event(name, document)
        except ValueError:
            self.add([Part("unreadable", "")])

    def append(self, key: Hashable, part: Part, choice: int = 0) -> Slot:
        """Continues the slot of that key with the part's text."""
        if (slot := self.slots.get(key)) is None:
            # Without its place, which is only within one event.
            slot = self.slots[key] = Slot(Part(part.kind, part.text, part.tool, part.hosted), choice)
            self.kinds.add(part.kind)
            self.footprint += 4 * len(part.text) + _SLOT_BYTES
        else:
            self.extend(slot, part.text)
        if part.kind == "text":
            self.size += len(part.text)
        return slot

    def extend(self, slot: Slot, text: str) -> None:
        slot.pieces.append(text)
        self.footprint += 4 * len(text) + _PIECE_BYTES

    def add(self, parts: Iterable[Part], choice: int = 0) -> None:
        """Parts that arrive whole. Some servers repeat them in every event."""
        for part in parts:
            if (key := (choice, part.kind, part.tool, part.text)) not in self.slots:
                self.append(key, part, choice)

    def turns(self) -> list[Turn]:
        choices: dict[int, list[Part]] = {}
        for slot in self.slots.values():
            choices.setdefault(slot.choice, []).append(replace(slot.part, text=slot.text()))
        return [Turn("assistant", parts) for parts in choices.values()]

    def window(self) -> list[Turn]:
        """The text that has come since the last window."""
        parts = []
        for slot in self.slots.values():
            if slot.part.kind == "text" and len(text := slot.text()) > slot.windowed:
                parts.append(Part("text", text[max(slot.windowed - OVERLAP, 0) :]))
                slot.windowed = len(text)
        return [Turn("assistant", parts)]
