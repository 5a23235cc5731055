"""Takes text out of a request, which stays valid. Every byte outside the replaced values stays as it was."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import getitem
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import documents
from judgeguard.wire.base import WireFormat
from judgeguard.wire.content import ENVELOPE
from judgeguard.wire.conversation import PLACEHOLDER, Edit, Part, Pointer, Segment

# A screenshot can only be answered with a picture. This is one grey pixel.
_BLANK = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="
)
_BLOCK_LISTS = ("content", "output")
_CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
_NAME = re.compile(r"[\w-]{1,64}")
_BETWEEN = re.compile(r"[ \t\r\n,:]*")
# It is only asked where a value ends.
_scan = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode

# For each key or index, the new value's JSON, or the edits inside it.
_Tree = dict[str | int, "bytes | _Tree"]


def value_at(request: Json, at: Pointer) -> Any:
    return reduce(getitem, at, request)  # type: ignore[arg-type]


def media_source(request: Json, at: Pointer) -> str:
    """The data, address or id of a picture or file, however the block around it is written."""
    return max(_strings(value_at(request, at)), key=len, default="")


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key in sorted(value.keys() - ENVELOPE - {"detail"}):
            yield from _strings(value[key])


def placeholders(wire: WireFormat, request: Json, segments: Iterable[Segment]) -> Iterator[Edit]:
    for segment in segments:
        # A result's own block stays, as its call needs an answer.
        holder = segment.at if segment.is_result else segment.turn.at
        for part in segment.parts:
            for piece in part.pieces or [part]:
                if piece.at is not None and holder is not None:
                    yield from _without(piece, piece.at, holder, wire, request, segment.turn.role == "assistant")


def _without(part: Part, at: Pointer, holder: Pointer, wire: WireFormat, request: Json, replied: bool) -> list[Edit]:
    if (own := wire.placeholder(part, at, holder)) is not None:
        return own
    value, inside = value_at(request, at), at[len(holder) :]
    if part.kind == "call" and not part.keys and at[-1] in ("arguments", "input"):
        return [(at, "{}" if isinstance(value, str) else {})]
    if len(inside) >= 2 and inside[0] in _BLOCK_LISTS and isinstance(inside[1], int):
        block = value_at(request, place := at[: len(holder) + 2])
        is_text = inside[2:] == ("text",) and isinstance(value, str)
        if isinstance(block, dict) and "type" in block and not is_text and (part.kind == "media" or not replied):
            marks = {key: block[key] for key in _CACHE_MARKS if key in block}
            return [(place, wire.text_block(PLACEHOLDER) | marks)]
    if part.kind == "media" and inside:
        if isinstance(value, dict) and value.get("type") == "computer_screenshot":
            return [(at, {"type": "computer_screenshot", "image_url": _BLANK})]
        return [(at[: len(holder) + 1], None)]
    if not part.keys:
        return [(at, _scrubbed(value))]
    # A speaker's name is no part of what was said, and the placeholder is not a valid one.
    return [((*at, key), _scrubbed(value[key])) for key in part.keys if key != "name" or not _is_name(value[key])]


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and _NAME.fullmatch(value) is not None


def _scrubbed(value: Any) -> Any:
    """A value of the same shape, for what has a schema that is not known here."""
    if isinstance(value, dict):
        named = {key: item for key, item in value.items() if _is_name(key)}
        return {key: item if key == "type" and _is_name(item) else _scrubbed(item) for key, item in named.items()}
    if isinstance(value, list):
        return [_scrubbed(item) for item in value[:1]]
    if isinstance(value, str):
        return PLACEHOLDER if value else ""
    return value if value is None or isinstance(value, bool) else 0


def apply(body: bytes, edits: Iterable[Edit]) -> bytes:
    """The body must be valid JSON. Of two edits, one inside the other, the outer one counts.

    A place may lead into a string of base64: by its keys if that holds an object, and by 0 if it holds a text.
    """
    tree: _Tree = {}
    for at, value in edits:
        node: bytes | _Tree = tree
        for key in at[:-1]:
            node = node.setdefault(key, {}) if isinstance(node, dict) else node
        if isinstance(node, dict):
            node[at[-1]] = json.dumps(value).encode()
    return _edited(body, tree)


def _edited(body: bytes, tree: _Tree) -> bytes:
    spans: list[tuple[int, int, bytes]] = []
    # In this encoding each character's index is its byte's.
    _find(body.decode("latin-1"), body.index(b"{"), tree, spans)
    pieces: list[bytes | memoryview] = []
    view, done = memoryview(body), 0
    for start, end, data in spans:
        pieces += [view[done:start], data]
        done = end
    return b"".join([*pieces, view[done:]])


def _find(text: str, start: int, tree: _Tree, spans: list[tuple[int, int, bytes]]) -> int:
    """Adds the spans to replace in the object or list that opens at `start`, and returns where it ends."""
    position, index = _next(text, start + 1), 0
    while text[position] not in "]}":
        key: str | int = index
        if text[start] == "{":
            end = _scan(text, position)[1]
            key, position = documents.loads(text[position:end].encode("latin-1")), _next(text, end)
        edit = tree.get(key)
        if isinstance(edit, dict) and text[position] == '"':
            edit = _in_base64(_scan(text, position)[0], edit)
        end = _find(text, position, edit, spans) if isinstance(edit, dict) else _scan(text, position)[1]
        if isinstance(edit, bytes):
            spans.append((position, end, edit))
        position, index = _next(text, end), index + 1
    return position + 1


def _in_base64(encoded: str, tree: _Tree) -> bytes:
    text = tree.get(0)
    data = json.loads(text).encode() if isinstance(text, bytes) else _edited(base64.b64decode(encoded), tree)
    return b'"%b"' % base64.b64encode(data)


def _next(text: str, position: int) -> int:
    gap = _BETWEEN.match(text, position)
    return gap.end() if gap else position
