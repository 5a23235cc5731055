"""A streamed reply, put together from its events.

An agent reads the events itself, or takes what its SDK has accumulated. Where an odd stream makes these differ, both
are judged.
"""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from judgeguard.api.base import Json
from judgeguard.judge import surrogates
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


def index_of(value: Any) -> int | None:
    """As Python or JavaScript would take it."""
    if type(value) is int:
        return value
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    return int(value) if isinstance(value, str) and value.isdecimal() else None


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
        # A copy that reads as the SDK's accumulator does, from the first event on which that departs from this one.
        self._accumulator: Draft | None = None
        self._has_halves = False

    @abstractmethod
    def event(self, name: str, data: Json) -> None:
        """Takes in one event. Raises ValueError if it has the wrong shape."""

    def departs(self, name: str, data: Json) -> bool:
        """Whether the SDK's accumulator takes this event otherwise than `event` does."""
        return False

    def accumulate(self, name: str, data: Json) -> None:
        """Takes in one event as the SDK's accumulator does."""
        if not self.departs(name, data):
            self.event(name, data)

    def feed(self, frame: bytes) -> None:
        try:
            name, data = self._parse(frame)
            if data.strip() == b"[DONE]":
                self.ended = True
            elif data:
                document = self._load(data)
                if not isinstance(document, dict):
                    raise ValueError("an event must be an object")
                if self._accumulator is None and self.departs(name, document):
                    self._accumulator = copy.deepcopy(self)
                self.event(name, document)
                if self._accumulator:
                    self._accumulator.accumulate(name, document)
                    self.footprint += self._accumulator.footprint
                    self._accumulator.footprint = 0
        except ValueError:
            self.add([Part("unreadable", "")])

    def _load(self, data: bytes) -> Any:
        try:
            return documents.parse_reply(data, documents.loads_strictly)
        except ValueError:
            documents.parse_reply(data)
        # The other half of a surrogate pair may come in the next event, so this one is kept until the text is whole.
        self._has_halves = True
        return json.loads(data)

    def append(self, key: Hashable, part: Part, choice: int = 0) -> Slot:
        """Continues the slot of that key with the part's text."""
        if (slot := self.slots.get(key)) is None:
            # Without its place, which is only within one event.
            slot = self.slots[key] = Slot(
                Part(part.kind, part.text, part.tool, part.hosted, is_prose=part.is_prose), choice
            )
            self.kinds.add(part.kind)
            self.footprint += 4 * len(part.text) + _SLOT_BYTES
        else:
            self.extend(slot, part.text)
        if part.kind == "text":
            self.size += len(part.text)
        return slot

    def keeps(self, text: str) -> None:
        """Counts a piece that is kept outside the slots, where it may open a call and be read in two ways."""
        self.footprint += 8 * len(text) + 4 * _PIECE_BYTES

    def extend(self, slot: Slot, text: str) -> None:
        slot.pieces.append(text)
        self.footprint += 4 * len(text) + _PIECE_BYTES

    def add(self, parts: Iterable[Part], choice: int = 0) -> None:
        """Parts that arrive whole. Some servers repeat them in every event."""
        for part in parts:
            if (key := (choice, part.kind, part.tool, part.text)) not in self.slots:
                self.append(key, part, choice)

    def parts(self) -> Iterator[tuple[int, Part]]:
        """All that has been said, each part with its choice."""
        return ((slot.choice, replace(slot.part, text=slot.text())) for slot in self.slots.values())

    def turns(self) -> list[Turn]:
        choices: dict[int, list[Part]] = {}
        for choice, part in self._both(self.parts(), self._accumulator.parts() if self._accumulator else ()):
            choices.setdefault(choice, []).append(part)
        return [Turn("assistant", parts) for parts in choices.values()]

    def window(self) -> list[Turn]:
        """The text that has come since the last window."""
        found = self._both(self._unwindowed(), self._accumulator._unwindowed() if self._accumulator else ())
        return [Turn("assistant", [part for _, part in found])]

    def _unwindowed(self) -> Iterator[tuple[int, Part]]:
        # The end of the blocks of prose that are in no part of this window, which the next block continues.
        before = ""
        for slot in self.slots.values():
            if slot.part.kind != "text":
                continue
            text, is_prose = slot.text(), slot.part.is_prose
            if len(text) > slot.windowed:
                start = slot.windowed - OVERLAP
                lead = before[start:] if is_prose and start < 0 else ""
                yield slot.choice, Part("text", lead + text[max(start, 0) :], is_prose=is_prose)
                slot.windowed, before = len(text), "" if is_prose else before
            elif is_prose:
                before = (before + text[-OVERLAP:])[-OVERLAP:]

    def _both(self, own: Iterable[tuple[int, Part]], accumulated: Iterable[tuple[int, Part]]) -> list[tuple[int, Part]]:
        found = list(own)
        if self._accumulator:
            said = {(choice, part.kind, part.tool, part.text) for choice, part in found}
            # A call that is announced and given no arguments is not a call of its own.
            said |= {(*key[:3], "") for key in said}
            found += [(n, part) for n, part in accumulated if (n, part.kind, part.tool, part.text) not in said]
        return [(choice, _mended(part)) for choice, part in found] if self._has_halves else found


def _mended(part: Part) -> Part:
    return replace(part, text=surrogates.mend(part.text), tool=part.tool and surrogates.mend(part.tool))
