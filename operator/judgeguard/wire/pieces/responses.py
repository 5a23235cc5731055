"""The pieces of OpenAI Responses' events, which say each text again whole whenever they close something."""

from functools import partial
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import content, sse
from judgeguard.wire.base import WireFormat
from judgeguard.wire.content import fields, string
from judgeguard.wire.conversation import Part, Pointer
from judgeguard.wire.draft import index_of
from judgeguard.wire.formats.responses import ARGUMENTS, ENDS, EVENT_FIELDS, PLACES
from judgeguard.wire.pieces.base import Piece, PieceReader, Reading, starts_with

_ADDRESS = ("item_id", "output_index", "content_index", "summary_index", "command_index", "sequence_number")
_OUTPUTS = ("stdout", "stderr")


class ResponsesPieces(PieceReader):
    def __init__(self, wire: WireFormat) -> None:
        super().__init__(wire)
        self._tools: dict[int | None, str] = {}
        # Some servers give every item the same index.
        self._items = 0
        self._numbers: dict[int | None, int] = {}

    def read(self, name: str, data: Json) -> Reading:
        kind, index = string(data.get("type")) or name, index_of(data.get("output_index"))
        subject, _, step = kind.removeprefix("response.").rpartition(".")
        reading = Reading(ends=kind in ENDS)
        if data.get("response"):
            reading.wholes += self._as_reply(fields(data["response"]), ("response",))
        if data.get("item"):
            self._item(reading, data, index, opens=step == "added")
        if subject == "audio" or data.get("partial_image_b64"):
            reading.wholes.append(Part("media", "audio" if subject == "audio" else "image"))
        elif data.get("delta") is not None:
            self._delta(reading, data, subject)
        elif subject in ARGUMENTS:
            key = ARGUMENTS[subject]
            reading.wholes.append(content.call(self._tools.get(index), data.get(key), (key,)))
        else:
            self._detail(reading, data, opens=kind == "response.content_part.added")
        if step == "done":
            reading.closes = starts_with(*self._key(data, subject)[: 1 if subject == "output_item" else None])
        return reading

    def _key(self, data: Json, subject: str) -> tuple[Any, ...]:
        index = index_of(data.get("output_index"))
        if subject in ("content_part", "reasoning_summary_part"):
            field = "content_index" if subject == "content_part" else "summary_index"
            return (index, self._numbers.get(index)), field, index_of(data.get(field))
        field = PLACES.get(subject, "content_index")
        return (index, self._numbers.get(index)), field, index_of(data.get(field)), subject

    def _item(self, reading: Reading, data: Json, index: int | None, *, opens: bool) -> None:
        item = fields(data["item"])
        kind = string(item.get("type"))
        if opens:
            self._items += 1
            self._numbers[index] = self._items
            self._tools[index] = string(item.get("name")) or kind.removesuffix("_call")
            reading.ends_prose = kind != "message"
        if opens and kind == "function_call" and isinstance(item.get("arguments"), str):
            address = data | {"item_id": item.get("id")}
            reading.pieces.append(
                self._piece(address, "function_call_arguments", item["arguments"], ("item", "arguments"))
            )
            item = item | {"arguments": None}
        reading.wholes += self._as_reply({"output": [item]}, ("item",), depth=2)

    def _detail(self, reading: Reading, data: Json, *, opens: bool) -> None:
        part = data.get("part")
        if opens and isinstance(part, dict) and part.get("type") == "output_text" and string(part.get("text")):
            reading.pieces.append(self._piece(data, "output_text", part["text"], ("part", "text")))
            part = part | {"text": None}
        rest = content.read_fields(data, EVENT_FIELDS | {"response", "item"})
        if "shell_call_output" in string(data.get("type")):
            rest = content.result("", rest, ())
        reading.wholes += content.read(part, ("part",)) + rest

    def _delta(self, reading: Reading, data: Json, subject: str) -> None:
        delta = data["delta"]
        if isinstance(delta, str):
            reading.pieces.append(self._piece(data, subject, delta, ("delta",)))
        elif isinstance(delta, dict) and delta.keys() <= set(_OUTPUTS):
            for key in _OUTPUTS:
                part = Part("result", string(delta.get(key)), "")
                reading.pieces.append(Piece((*self._key(data, subject), key), part, ("delta", key), None))
        else:
            raise ValueError("a delta must be text")

    def _piece(self, data: Json, subject: str, text: str, at: Pointer) -> Piece:
        part = Part("text", text, signed=subject == "audio.transcript", is_prose=subject == "output_text")
        if subject in ARGUMENTS:
            part = Part("call", text, self._tools.get(index_of(data.get("output_index")), ""))
        return Piece(self._key(data, subject), part, at, partial(_more, data, subject))


def _more(data: Json, subject: str, text: str) -> bytes:
    event = {"type": f"response.{subject}.delta", **{key: data[key] for key in _ADDRESS if key in data}, "delta": text}
    return sse.named(event | {"logprobs": []} if subject == "output_text" else event)
