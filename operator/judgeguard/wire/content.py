"""Finds all that can be read in a block of content, in any of the APIs.

Only what is known to be bookkeeping is left out. A field or block that is not known is judged as raw JSON.
"""

import json
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire.conversation import Part, Pointer


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MEDIA = {
    **dict.fromkeys(names("image image_url input_image computer_screenshot image_generation_call"), "image"),
    **dict.fromkeys(names("audio audio_url input_audio output_audio"), "audio"),
    **dict.fromkeys(names("video video_url input_video"), "video"),
    # The last two are the sources of an Anthropic document that is not plain text.
    **dict.fromkeys(names("file input_file container_upload base64 url"), "file"),
}
_CAPTIONS = ("text", "title", "context", "filename", "transcript", "revised_prompt")
# `extra_content` is Gemini's signature of its reasoning.
_SIGNATURES = names("signature encrypted_content encrypted_index extra_content")
_ENCRYPTED = names("redacted_thinking reasoning.encrypted")
CONTENT_FIELDS = names(
    "text thinking refusal reasoning reasoning_content reasoning_details summary content source data output"
)
ENVELOPE = names(
    "type id role status index phase call_id tool_call_id tool_use_id is_error media_type mimeType logprobs "
    "cache_control prompt_cache_breakpoint signature format encrypted_content encrypted_index"
)


def dump(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def fields(value: Any) -> Json:
    """Raises ValueError unless the value is an object or is absent."""
    if value is None or isinstance(value, dict):
        return value or {}
    raise ValueError("expected an object")


def objects(value: Any, name: str) -> list[Json]:
    """Raises ValueError unless the value is a list of objects or is absent."""
    if value is None or (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        return value or []
    raise ValueError(f"{name} must be a list of objects")


def read(value: Any, at: Pointer = ()) -> list[Part]:
    if isinstance(value, str):
        return [Part("text", value, at=at)] if value else []
    if isinstance(value, list):
        return [part for index, item in enumerate(value) for part in read(item, (*at, index))]
    if isinstance(value, dict) and (kind := string(value.get("type"))):
        if kind in _MEDIA:
            return [Part("media", _MEDIA[kind], at=at), *read_keys(value, _CAPTIONS, at)]
        return [] if kind in _ENCRYPTED else read_fields(value, at=at)
    return [] if value is None else [Part("text", dump(value), at=at)]


def read_keys(block: Json, keys: Iterable[str], at: Pointer) -> list[Part]:
    return [part for key in keys if key in block for part in read(block[key], (*at, key))]


def read_fields(block: Json, known: Set[str] = ENVELOPE, at: Pointer = ()) -> list[Part]:
    """A message or block, less the fields that are known to the caller."""
    parts, rest = [], {}
    for key, value in block.items():
        if key in known or value is None:
            continue
        if key in CONTENT_FIELDS:
            parts += read(value, (*at, key))
        elif _holds(value, (str, int, float)):
            rest[key] = value
    if rest:
        parts.append(Part("text", dump(rest), at=at, keys=tuple(rest)))
    return mark_signed(block, parts)


def mark_signed(block: Json, parts: list[Part]) -> list[Part]:
    if not _SIGNATURES.isdisjoint(block) and any(map(block.get, _SIGNATURES)):
        for part in parts:
            for each in (part, *part.pieces):
                each.signed = True
    return parts


def unknown(document: Json, known: Set[str], at: Pointer = ()) -> list[Part]:
    """The fields of a request or reply that are not known to be settings or bookkeeping."""
    if document.keys() <= known:
        return []
    rest = {key: value for key, value in document.items() if key not in known and _holds(value, (str,))}
    return [Part("text", dump(rest), at=at, keys=tuple(rest))] if rest else []


def messages(request: Json) -> Iterator[tuple[Json, Pointer]]:
    if request.get("messages") is None:
        raise ValueError("messages is required")
    return placed(request, "messages")


def placed(block: Json, key: str, at: Pointer = ()) -> Iterator[tuple[Json, Pointer]]:
    """Each object in the list under that key, with its place."""
    return ((item, (*at, key, index)) for index, item in enumerate(objects(block.get(key), key)))


def _holds(value: Any, types: tuple[type, ...]) -> bool:
    if isinstance(value, dict):
        return any(_holds(item, types) or not key.isidentifier() for key, item in value.items())
    if isinstance(value, list):
        return any(_holds(item, types) for item in value)
    return type(value) in types and value != ""


def call(name: Any, arguments: Any, at: Pointer = (), *, hosted: bool = False) -> Part:
    text = "" if arguments is None else dump(arguments)
    return Part("call", text, string(name), hosted, at if text else None)


def with_unknown(part: Part, block: Json, known: Set[str], at: Pointer) -> Part:
    """A call, with the fields of its block that are not known after its arguments."""
    for extra in unknown(block, known, at):
        part = replace(part, text=part.text + extra.text, at=at, pieces=[part, extra] if part.text else [extra])
    return mark_signed(block, [part])[0]


def result(name: str, parts: list[Part], at: Pointer) -> list[Part]:
    """A tool's result as one text, and the media in it."""
    pieces = [part for part in parts if part.kind != "media"]
    text, signed = "\n".join(piece.text for piece in pieces), any(piece.signed for piece in pieces)
    media = [replace(part, tool=name) for part in parts if part.kind == "media"]
    return [Part("result", text, name, at=at, pieces=pieces, signed=signed), *media] if text else media
