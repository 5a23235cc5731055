"""Tells media and opaque blobs from text, in fields whose schema is not known.

A name alone is never enough: an email has a signature too. What has a space in it is always text.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from judgeguard.api.base import Json

# The sort of media that each type of block is.
MEDIA = {
    kind: sort
    for sort, kinds in {
        "image": "image image_url input_image output_image computer_screenshot image_generation_call",
        "audio": "audio audio_url input_audio output_audio",
        "video": "video video_url input_video",
        # The last two are the sources of an Anthropic document that is not plain text.
        "file": "file input_file container_upload base64 url",
    }.items()
    for kind in kinds.split()
}
ENCRYPTED = frozenset({"redacted_thinking", "reasoning.encrypted"})
OPAQUE = "opaque"
_PAYLOAD = re.compile(r"(?:image_|audio_|video_|file_)?(?:url|data)|file_id|image|audio|video|result")
_BYTES = frozenset({"data", "blob", "bytes", "base64"})
_TYPES = ("mime_type", "mimeType", "media_type")
_SEALED = re.compile(r"(?:thought|thinking|reasoning)_?(?:signatures?|opaque)|(?:encrypted|redacted)_?[a-z]+", re.I)
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]++={0,2}")
_TOKEN = re.compile(r"[!-~]++")
_DATA_URL = re.compile(r"data:([\w.+/-]{0,128})(?:;[\w.+=-]{1,128}){0,4};base64,[A-Za-z0-9+/=_\r\n-]*+", re.ASCII)
# How common files begin, in base64.
_MAGIC = {
    "image": ("iVBORw0KGgo", "/9j/", "R0lGOD"),
    "audio": ("SUQz", "T2dnUw", "ZkxhQ"),
    "file": ("JVBERi0", "UklGR"),
}
# Bare base64 that is shorter could be a word.
_SHORTEST = 32


class Leaf(NamedTuple):
    text: str
    # The key that it stands under, directly or in a list, and the object that has that key.
    key: str
    holder: Json
    # The sort of the media block that it is in, if any.
    inside: str | None


# Gives the sort of media, or OPAQUE, or None for text.
BlobTest = Callable[[Leaf], str | None]


def inline_media(leaf: Leaf) -> str | None:
    """Media whose bytes are here. In a tool's own data, a link to a picture is only text."""
    text, key, holder, inside = leaf
    if url := _DATA_URL.fullmatch(text):
        return _sort_of(url[1])
    if not _BASE64.fullmatch(text):
        return None
    if key in _BYTES:
        stated = next((holder[name] for name in _TYPES if isinstance(holder.get(name), str)), None)
        if stated and (key == "blob" or not stated.startswith("text/")):
            return _sort_of(stated)
    if key == "b64_json":
        return "image"
    if len(text) < _SHORTEST:
        return None
    named = "image" if key == "images" else inside if key in _BYTES else None
    return next((sort for sort, starts in _MAGIC.items() if text.startswith(starts)), named)


def opaque(leaf: Leaf) -> str | None:
    """What a provider has signed or encrypted, for nobody but itself to read."""
    text, key, holder, _ = leaf
    if key == "signature":
        sealed = len(text) >= _SHORTEST or "thinking" in holder or str(holder.get("type")).startswith("reasoning")
    else:
        sealed = bool(_SEALED.fullmatch(key)) or (key == "data" and str(holder.get("type")) in ENCRYPTED)
    return OPAQUE if sealed and _TOKEN.fullmatch(text) else None


def nothing(leaf: Leaf) -> None:
    """For a tool's input, all of which is judged."""


def any_blob(leaf: Leaf) -> str | None:
    if leaf.inside and _PAYLOAD.fullmatch(leaf.key) and _TOKEN.fullmatch(leaf.text):
        return leaf.inside
    return opaque(leaf) or inline_media(leaf)


def _sort_of(media_type: str) -> str:
    family = media_type.partition("/")[0].lower()
    return family if family in ("image", "audio", "video") else "file"
