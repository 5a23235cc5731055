"""How the pieces in Chat Completions' deltas belong together."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import content
from judgeguard.wire.conversation import Part, Pointer
from judgeguard.wire.draft import index_of

# No API allows a tool a longer name.
_LONGEST_NAME = 256
# The keys that lead to a value in a delta. An entry of a list goes by its `index`, as that is what SDKs join by.
Trail = tuple[Hashable, ...]


class Places:
    """Says which choice, or which call, each entry of a chunk continues."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def of(self, entries: list[Json]) -> list[int | None]:
        """Raises ValueError where SDKs would not agree with each other, or with the indexes."""
        if len(entries) == 1 and type(index := entries[0].get("index")) is int and index in self._seen:
            return [index]
        places, skips = [], False
        for entry in entries:
            if (index := index_of(entry.get("index"))) is not None:
                # Python's SDK keeps a list, in which -1 is the last.
                if index < 0 and ((index := index + max(len(self._seen), 1)) < 0 or len(entries) > 1):
                    raise ValueError("an index is out of range")
                skips = skips or (index > len(self._seen) and index not in self._seen)
                self._seen.add(index)
            places.append(index)
        if skips and len(set(places)) < len(places):
            raise ValueError("a chunk both skips an index and repeats one")
        return places


@dataclass(slots=True)
class _Pieces:
    names: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)

    def take(self, piece: Part) -> None:
        if piece.tool:
            self.names.append(piece.tool)
        if piece.text:
            self.arguments.append(piece.text)

    def call(self) -> Part:
        """Some clients join the pieces of a name, and others take the first or the last."""
        joined, distinct = "".join(self.names), dict.fromkeys(self.names)
        name = self.names[0] if len(distinct) == 1 else joined
        return Part("call", "".join(self.arguments), name, aliases=(joined, *distinct))


class StreamedCall:
    """All that comes under one index. SDKs join it into one call, though some servers mean several."""

    def __init__(self) -> None:
        self._joined = _Pieces()
        self._apart: list[_Pieces] = []
        self._by_id: dict[str, _Pieces] = {}
        self._current = _Pieces()
        # Fields that are not known, which must not come between two pieces of the arguments.
        self.extras: dict[str, None] = {}

    def take(self, call_id: str, piece: Part) -> None:
        self._joined.take(piece)
        if call_id in self._by_id:
            self._current = self._by_id[call_id]
        elif not self._apart or (call_id and piece.tool and self._current.names):
            self._current = _Pieces()
            self._apart.append(self._current)
        if call_id:
            self._by_id[call_id] = self._current
        self._current.take(piece)

    def calls(self) -> list[Part]:
        joined = self._joined.call()
        joined.text += "".join(self.extras)
        if len(self._apart) < 2:
            return [joined]
        apart = [pieces.call() for pieces in self._apart]
        if len(joined.tool or "") > _LONGEST_NAME:
            joined.tool = apart[-1].tool
        return [*apart, joined]


def follow(delta: Json, at: Pointer) -> tuple[Trail, Any]:
    trail: Trail = ()
    value: Any = delta
    for step in at:
        value = value[step]
        trail += (step if isinstance(step, str) else _index(value),)
    return trail, value


def leaves(value: Any, trail: Trail) -> Iterator[tuple[Trail, str]]:
    """The texts in a value whose schema is not known."""
    if isinstance(value, list):
        for item in value:
            yield from leaves(item, (*trail, _index(item)))
    elif isinstance(value, dict):
        for key, item in value.items():
            if not key.isidentifier():
                yield (*trail, key), ""
            if key not in ("index", "type") or " " in str(item):
                yield from leaves(item, (*trail, key))
    elif value not in (None, "") and not isinstance(value, bool):
        # The items of a list are not pieces of one text.
        yield trail, content.dump(value) + ("" if isinstance(trail[-1], str) else "\n")


def _index(entry: Any) -> int | None:
    return index_of(entry.get("index")) if isinstance(entry, dict) else None
