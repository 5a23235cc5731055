"""Finds all that can be read in a block of content, in any of the APIs.

Only what is known to be bookkeeping is left out. A field or block that is not known is judged as raw JSON,
less the media and the opaque blobs in it.
"""

import json
import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from typing import Any

from judgeguard.api.base import Json
from judgeguard.judge.prompt import MAX_CONTENT
from judgeguard.wire import blobs
from judgeguard.wire.conversation import Part, Pointer


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PROSE = ("text", "output_text", "response.output_text.done")
_CAPTIONS = ("text", "title", "context", "filename", "transcript", "revised_prompt")
# What says how to read the blob beside it.
_LABELS = names("type id index detail format mime_type mimeType media_type")
# In a tool's own data those names may hold anything, so there only a word, a media type or a small number is a label.
_PLAIN_LABEL = re.compile(r"[a-z_]{1,16}(?:/[\w.+-]{1,80})?|\d{1,3}")
# `extra_content` is Gemini's signature of its reasoning.
_SIGNATURES = names("signature encrypted_content encrypted_index extra_content")
CONTENT_FIELDS = names(
    "text thinking refusal reasoning reasoning_content reasoning_details summary content source data output"
)
ENVELOPE = names(
    "type id role status index phase call_id tool_call_id tool_use_id is_error media_type mimeType logprobs "
    "cache_control prompt_cache_breakpoint signature format encrypted_content encrypted_index"
)


def dump(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) <= MAX_CONTENT or text is value:
        return text
    # It stays too long to be judged, and keeps the ends that serve as a source or as context.
    return text[: MAX_CONTENT // 2 + 1] + text[-MAX_CONTENT // 2 :]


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
        if kind in blobs.MEDIA:
            return [Part("media", blobs.MEDIA[kind], at=at), *_captions(value, kind, at)]
        return [] if kind in blobs.ENCRYPTED else read_fields(value, at=at)
    return [] if value is None else raw(value, at)


def _captions(block: Json, kind: str, at: Pointer) -> list[Part]:
    # Chat Completions puts a block's fields in an object that is named for its type.
    inner = block.get(kind)
    nested = read_keys(inner, _CAPTIONS, (*at, kind)) if isinstance(inner, dict) else []
    return read_keys(block, _CAPTIONS, at) + nested


def raw(value: Any, at: Pointer, find: blobs.BlobTest = blobs.any_blob) -> list[Part]:
    """A value whose schema is not known."""
    parts = _sift(value, blobs.Leaf("", "", {}, None), at, find)
    return [Part("text", dump(value), at=at)] if parts is None else parts


def _raw_fields(block: Json, keys: list[str], at: Pointer, find: blobs.BlobTest = blobs.any_blob) -> list[Part]:
    found = {key: _sift(block[key], blobs.Leaf("", key, block, None), (*at, key), find) for key in keys}
    return _gather(block, found, at)


def _sift(value: Any, place: blobs.Leaf, at: Pointer, find: blobs.BlobTest) -> list[Part] | None:
    """The media in a value and the text around its blobs, or None if it holds no blob."""
    if isinstance(value, str):
        sort = find(blobs.Leaf(value, *place[1:]))
        return None if sort is None else [] if sort == blobs.OPAQUE else [Part("media", sort, at=at)]
    if isinstance(value, list):
        items = [_sift(item, place, (*at, index), find) for index, item in enumerate(value)]
        if items.count(None) == len(items):
            return None
        whole = ([Part("text", dump(value[n]), at=(*at, n))] if got is None else got for n, got in enumerate(items))
        return [part for parts in whole for part in parts]
    if not isinstance(value, dict):
        return None
    # On its own, `url` is as likely to be the type of a citation.
    inside = place.inside or (None if (kind := string(value.get("type"))) == "url" else blobs.MEDIA.get(kind))
    found = {key: _sift(item, blobs.Leaf("", key, value, inside), (*at, key), find) for key, item in value.items()}
    if all(parts is None for parts in found.values()):
        return None
    own = find is blobs.inline_media
    said = {key: parts for key, parts in found.items() if parts is not None or _says_something(key, value[key], own)}
    parts = _gather(value, said, at)
    return parts if own else mark_signed(value, parts)


def _says_something(key: str, value: Any, own: bool) -> bool:
    """`own` is for a tool's own data, which no provider has labelled or signed."""
    is_label = key in _LABELS and (isinstance(value, int) or (isinstance(value, str) and " " not in value))
    if is_label and own:
        is_label = _PLAIN_LABEL.fullmatch(str(value)) is not None
    return not is_label and _holds({key: value}, (str, int, float))


def _gather(block: Json, found: dict[str, list[Part] | None], at: Pointer) -> list[Part]:
    # A key with a space in it may be text itself, so it is judged with all that it holds.
    rest = {key: block[key] for key, parts in found.items() if parts is None or " " in key}
    whole = [Part("text", dump(rest), at=at, keys=tuple(rest))] if rest else []
    return whole + [part for key, parts in found.items() if key not in rest for part in parts or ()]


def is_opaque(block: Json, key: str) -> bool:
    """Whether the field holds signatures and nothing else."""
    return not _raw_fields(block, [key], (), blobs.opaque)


def read_keys(block: Json, keys: Iterable[str], at: Pointer) -> list[Part]:
    return [part for key in keys if key in block for part in read(block[key], (*at, key))]


def read_fields(block: Json, known: Set[str] = ENVELOPE, at: Pointer = ()) -> list[Part]:
    """A message or block, less the fields that are known to the caller."""
    parts, rest = [], []
    for key, value in block.items():
        if key in known or value is None:
            continue
        if key == "text" and value and isinstance(value, str) and block.get("type") in _PROSE:
            parts.append(Part("text", value, at=(*at, key), is_prose=True))
        elif key in CONTENT_FIELDS and not (key == "data" and _has_bytes(block)):
            parts += read(value, (*at, key))
        elif _holds(value, (str, int, float)):
            rest.append(key)
    if rest:
        parts += _raw_fields(block, rest, at)
    return mark_signed(block, parts)


def _has_bytes(block: Json) -> bool:
    leaf = blobs.Leaf(string(block["data"]), "data", block, None)
    return block.get("type") != "text" and blobs.inline_media(leaf) is not None


def mark_signed(block: Json, parts: list[Part]) -> list[Part]:
    if not _SIGNATURES.isdisjoint(block) and any(map(block.get, _SIGNATURES)):
        for part in parts:
            for each in (part, *part.pieces):
                each.signed = True
    return parts


def unknown(document: Json, known: Set[str], at: Pointer = (), find: blobs.BlobTest = blobs.any_blob) -> list[Part]:
    """The fields of a request or reply that are not known to be settings or bookkeeping."""
    if document.keys() <= known:
        return []
    rest = [key for key, value in document.items() if key not in known and _holds(value, (str,))]
    return _raw_fields(document, rest, at, find) if rest else []


def labels(request: Json, key: str, at: Pointer = ()) -> list[Part]:
    return [Part("text", key, at=(*at, key))] if request.get(key) else []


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


def with_unknown(part: Part, block: Json, known: Set[str], at: Pointer, find: blobs.BlobTest = blobs.opaque) -> Part:
    """A call, with the fields of its block that are not known after its arguments."""
    if extras := unknown(block, known, at, find):
        pieces = [part, *extras] if part.text else extras
        part = replace(part, text="".join(piece.text for piece in pieces), at=at, pieces=pieces)
    return mark_signed(block, [part])[0]


def result(name: str, parts: list[Part], at: Pointer) -> list[Part]:
    """A tool's result as one text, and the media in it."""
    pieces = [part for part in parts if part.kind != "media"]
    text, signed = "\n".join(piece.text for piece in pieces), any(piece.signed for piece in pieces)
    media = [replace(part, tool=name) for part in parts if part.kind == "media"]
    return [Part("result", text, name, at=at, pieces=pieces, signed=signed), *media] if text else media
