"""The pieces of Chat Completions' chunks. SDKs join the strings that stand at one place in a delta, however deep."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import blobs, content, sse
from judgeguard.wire.base import WireFormat
from judgeguard.wire.content import fields, objects, string
from judgeguard.wire.conversation import Part, Pointer
from judgeguard.wire.formats.chat_deltas import Places, follow
from judgeguard.wire.pieces.base import Piece, PieceReader, Reading

_CALLS = ("tool_calls", "function_call")
_GROWING = content.CONTENT_FIELDS | {"arguments", "input", "transcript"}
_LABELS = content.ENVELOPE | {"name", "extra_content", "expires_at"}
# A signature follows the one, and the other is spoken.
_UNEDITABLE = ("reasoning_details", "audio")


class ChatPieces(PieceReader):
    def __init__(self, wire: WireFormat) -> None:
        super().__init__(wire)
        self._choices = Places()
        self._places: defaultdict[int, Places] = defaultdict(Places)
        # The names that have come for each call. Some servers put several calls under one index.
        self._names: defaultdict[tuple[int, int | None], list[str]] = defaultdict(list)

    def read(self, name: str, data: Json) -> Reading:
        choices = objects(data.get("choices"), "choices")
        rest = data | {"choices": [choice | {"delta": None} for choice in choices]}
        reading = Reading(wholes=self._as_reply(rest), ends=bool(data.get("error")))
        over: list[tuple[Any, ...]] = []
        for index, (choice, place) in enumerate(zip(choices, self._choices.of(choices), strict=True)):
            delta, number = fields(choice.get("delta")), place or 0
            said = {key: value for key, value in delta.items() if key not in _CALLS}
            for at, value in _leaves(said, (), None):
                part = Part("text", "", signed=at[0] in _UNEDITABLE)
                _add(reading, data, index, at, value, part, (number, *follow(delta, at)[0]))
            if delta.get("audio"):
                reading.wholes.append(Part("media", "audio"))
            for entry, start, call in self._calls(delta, number):
                over += self._call(reading, data, index, entry, start, (number, call))
            if choice.get("finish_reason"):
                over.append((number,))
        reading.closes = lambda key: isinstance(key, tuple) and any(key[: len(start)] == start for start in over)
        return reading

    def _calls(self, delta: Json, choice: int) -> Iterator[tuple[Json, Pointer, int | None]]:
        entries = objects(delta.get("tool_calls"), "tool_calls")
        for index, (entry, place) in enumerate(zip(entries, self._places[choice].of(entries), strict=True)):
            yield entry, ("tool_calls", index), place
        if delta.get("function_call"):
            yield {"function_call": delta["function_call"]}, (), -1

    def _call(
        self, reading: Reading, data: Json, index: int, entry: Json, start: Pointer, call: tuple[int, int | None]
    ) -> list[tuple[Any, ...]]:
        """Gives the start of the keys of a call that this one takes the place of."""
        names = self._names[call]
        name = string(fields(entry.get("function") or entry.get("custom") or entry.get("function_call")).get("name"))
        renamed = bool(name and names and name != names[-1])
        if renamed or (name and not names):
            names.append(name)
        number, tool = max(len(names), 1), names[0] if len(names) == 1 else ""
        for at, value in _leaves(entry, start, None):
            part = Part("call", "", tool, signed=bool(entry.get("extra_content")))
            _add(reading, data, index, at, value, part, (*call, number, *at[len(start) :]))
        return [(*call, number - 1)] if renamed else []


def _leaves(value: Any, at: Pointer, inside: str | None) -> Iterator[tuple[Pointer, Any]]:
    """All that may say something. A Part stands for media."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, (*at, index), inside)
    elif isinstance(value, dict) and at[-1:] not in (("arguments",), ("input",)):
        inside = inside or ("audio" if at == ("audio",) else blobs.MEDIA.get(string(value.get("type"))))
        for key, item in value.items():
            if key in _LABELS:
                continue
            # A piece of a text may look like anything.
            is_text = not isinstance(item, str) or (key in _GROWING and key != "data")
            if is_text or not (sort := blobs.any_blob(blobs.Leaf(item, key, value, inside))):
                yield from _leaves(item, (*at, key), inside)
            elif sort != blobs.OPAQUE:
                yield at, Part("media", sort)
    elif value is not None and not isinstance(value, bool):
        yield at, value


def _add(reading: Reading, data: Json, index: int, at: Pointer, value: Any, part: Part, key: tuple[Any, ...]) -> None:
    place = ("choices", index, "delta", *at)
    if isinstance(value, Part):
        reading.wholes.append(value)
    elif isinstance(value, str):
        part.text = value
        reading.pieces.append(Piece(key, part, place, partial(_more, data, index, at) if at[-1] in _GROWING else None))
    else:
        part.text, part.at = content.dump(value), place
        reading.wholes.append(part)


def _more(data: Json, index: int, at: Pointer, text: str) -> bytes:
    choice = data["choices"][index]
    envelope = {key: data[key] for key in ("id", "object", "created", "model") if key in data}
    more = {"index": choice.get("index", 0), "delta": _only(choice["delta"], at, text), "finish_reason": None}
    return sse.frame(envelope | {"choices": [more]})


def _only(value: Any, at: Pointer, text: str) -> Any:
    """The value with nothing but the text at that place, and what says which entry it continues."""
    if not at:
        return text
    inner = _only(value[at[0]], at[1:], text)
    if isinstance(value, list):
        return [inner]
    return {key: value[key] for key in ("index", "type") if key in value} | {at[0]: inner}
