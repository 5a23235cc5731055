"""Masks a streamed reply. Each event goes out with as much of its text as is settled, and the rest follows later."""

import json
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from judgeguard.api.base import Json
from judgeguard.masking import values
from judgeguard.masking.tally import Cover, Tally
from judgeguard.wire import documents, sse
from judgeguard.wire.conversation import Edit, Part
from judgeguard.wire.edits import value_at
from judgeguard.wire.pieces.base import Piece, PieceReader, Reading

if TYPE_CHECKING:
    from judgeguard.detect.masking import Masker

# In bytes: a text's scans, and a character as it was given, as it was released, and in a record.
_TEXT_BYTES = 16_384
_CHARACTER_BYTES = 16
_WORDS = Part("text", "")


@dataclass(slots=True, eq=False)
class _Text:
    """One text that grows. Blocks of prose in a row share their masker."""

    cover: Cover
    masker: "Masker"
    latest: Piece
    end: int = 0
    signed: bool = False
    given: list[str] = field(default_factory=list)
    released: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Event:
    frame: bytes
    data: Json = field(default_factory=dict)
    # Each piece, with its text and where in that it ends.
    pieces: list[tuple[Piece, _Text, int]] = field(default_factory=list)
    wholes: list[Part] = field(default_factory=list)
    closed: list[_Text] = field(default_factory=list)

    def is_ready(self) -> bool:
        needed = [(text, end) for piece, text, end in self.pieces if piece.more is None]
        needed += [(text, text.end) for text in self.closed]
        return all(text.masker.settled >= end for text, end in needed)


class MaskedStream:
    """Raises UnmaskableError, after which nothing more may be released."""

    def __init__(self, tally: Tally, reader: PieceReader) -> None:
        self._tally, self._reader = tally, reader
        self._open: dict[Hashable, _Text] = {}
        self._closed: set[Hashable] = set()
        self._unrecorded: dict[_Text, None] = {}
        # The latest block of prose, for as long as another could continue it.
        self._prose: _Text | None = None
        self._queue: deque[_Event] = deque()
        self._known: values.Known = {}
        self._hides_tokens = bool(tally.cover(_WORDS, values.of_reply(_WORDS)))
        self.footprint = 0

    def feed(self, frames: list[bytes], *, last: bool = False) -> list[bytes]:
        """The frames that can be released now."""
        for frame in frames:
            try:
                self._queue.append(self._take_in(frame))
            except ValueError:
                raise self._tally.unreadable(self._tally.everywhere()) from None
            self.footprint += 4 * len(frame)
        if last:
            self._queue.append(_Event(b"", closed=self._close(Reading(ends=True))))
        released = []
        while self._queue and self._queue[0].is_ready():
            self.footprint -= 4 * len(self._queue[0].frame)
            released += self._release(self._queue.popleft())
        return released

    def finish(self) -> None:
        """Has the tally hold what was found, however the stream has ended."""
        for text in list(self._unrecorded):
            self._record(text)

    def _take_in(self, frame: bytes) -> _Event:
        name, data = self._reader.framing.parse(frame)
        if not data:
            return _Event(frame)
        if data.strip() == b"[DONE]":
            return _Event(frame, closed=self._close(Reading(ends=True)))
        if not isinstance(document := _load(data), dict):
            raise ValueError("an event must be an object")
        reading = self._reader.read(name, document)
        event = _Event(frame, document, wholes=reading.wholes)
        for piece in reading.pieces:
            if text := self._text_of(piece):
                self._tally.add(text.cover, text.masker, piece.part.text, last=False)
                text.given.append(piece.part.text)
                text.latest, text.end, text.signed = piece, text.masker.given, text.signed or piece.part.signed
                event.pieces.append((piece, text, text.end))
                self.footprint += _CHARACTER_BYTES * len(piece.part.text)
        event.closed = self._close(reading)
        return event

    def _text_of(self, piece: Piece) -> _Text | None:
        if text := self._open.get(piece.key):
            return text
        if not piece.part.text and not piece.part.signed:
            return None
        if not (cover := self._tally.cover(piece.part, values.of_reply(piece.part))):
            return None
        if piece.key in self._closed:
            raise ValueError("a text goes on after its end, which has been released")
        before = self._prose
        # Blocks that are open side by side are each searched alone.
        joins = piece.part.is_prose and (before is None or before.latest.key not in self._open)
        masker = before.masker if joins and before else self._tally.masker(cover, in_blocks=joins)
        text = self._open[piece.key] = _Text(cover, masker, piece)
        self._unrecorded[text] = None
        self._prose = text if joins else before
        self._hides_tokens = True
        self.footprint += _TEXT_BYTES
        return text

    def _close(self, reading: Reading) -> list[_Text]:
        keys = [key for key in self._open if reading.ends or reading.closes(key)]
        closed = [self._open.pop(key) for key in keys]
        self._closed.update(keys)
        for text in closed:
            text.signed |= reading.signs
            if text is self._prose:
                text.masker.end_block()
            else:
                text.masker.add("", last=True)
        if (prose := self._prose) and (reading.ends or reading.ends_prose):
            if prose.latest.key not in self._open:
                prose.masker.add("", last=True)
            self._prose = None
        return closed

    def _release(self, event: _Event) -> list[bytes]:
        edits: list[Edit] = []
        for piece, text, end in event.pieces:
            if (masked := self._settled(text, end)) != piece.part.text:
                edits.append((piece.at, masked))
        frames = []
        for text in event.closed:
            if (rest := self._settled(text, text.end)) and text.latest.more:
                frames.append(text.latest.more(rest))
            self._record(text)
        if event.wholes:
            known = len(self._known)
            edits += values.ValueMasks(self._tally, event.data, known=self._known).edits(event.wholes, values.of_reply)
            self.footprint += 4 * len(event.frame) if len(self._known) > known else 0
        # Tokens may come before their text, so none is safe.
        if self._hides_tokens or edits:
            edits += values.without_tokens(event.data)
        for at, value in edits:
            value_at(event.data, at[:-1])[at[-1]] = value
        frame = self._reader.framing.with_data(event.frame, sse.dump(event.data)) if edits else event.frame
        return [*frames, frame] if frame else frames

    def _settled(self, text: _Text, end: int) -> str:
        if text.signed and text.masker.edited:
            self._tally.count(text.cover, text.masker)
            raise self._tally.uneditable(text.cover)
        text.released.append(text.masker.take(end))
        return text.released[-1]

    def _record(self, text: _Text) -> None:
        del self._unrecorded[text]
        given, masked = "".join(text.given), "".join(text.released)
        # Events that repeat the text get the same, even where a match lay across two blocks.
        if masked != given or (text.cover, given) not in self._known:
            self._known[text.cover, given] = masked
        self._tally.count(text.cover, text.masker)
        self._tally.show(text.cover, masked)


def _load(data: bytes) -> Any:
    try:
        return documents.parse_reply(data, documents.loads_strictly)
    except ValueError:
        documents.parse_reply(data)
    # The other half of a surrogate pair may come in the next event.
    return json.loads(data)
