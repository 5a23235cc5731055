"""The inputs of embedContent and batchEmbedContents, and of Vertex AI's predict with an embedding model."""

from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import content
from judgeguard.wire.conversation import Part, Pointer
from judgeguard.wire.formats.gemini import parts
from judgeguard.wire.formats.gemini.generate import models_in
from judgeguard.wire.formats.gemini.spelling import both, each
from judgeguard.wire.refusal import Refusal

FIELDS = ("requests", "instances", "content")
_SETTINGS = both("model taskType outputDimensionality autoTruncate documentOcr audioTrackExtraction mimeType")
_TEXTS, _MEDIA = ("title", "text"), ("image", "video")
_INPUT_FIELDS = _SETTINGS | both("content embedContentConfig") | {*_TEXTS, *_MEDIA}
_REQUEST_FIELDS = _INPUT_FIELDS | {"requests", "instances", "parameters", "labels"}


def read_inputs(request: Json) -> list[list[Part]]:
    try:
        listed = [_input(*placed, _INPUT_FIELDS) for name in FIELDS[:2] for placed in each(request, name)]
        return [found for found in (*listed, _input(request, (), _REQUEST_FIELDS)) if found]
    except ValueError as error:
        raise Refusal("invalid_request", f"The request cannot be read: {error}.") from error


def _input(given: Json, at: Pointer, known: frozenset[str]) -> list[Part]:
    said, place = given.get("content"), (*at, "content")
    found = content.read_keys(given, _TEXTS, at)
    found += parts.of_content(said, place) if isinstance(said, dict) else content.read(said, place)
    found += [Part("media", sort, at=(*at, sort)) for sort in _MEDIA if given.get(sort)]
    for config, place in each(given, "embedContentConfig", at):
        found += content.read_keys(config, ["title"], place) + content.unknown(config, _SETTINGS | {"title"}, place)
    return found + content.unknown(given, known, at)


def input_models(request: Json) -> list[Any]:
    listed = request.get("requests")
    inner = [found for found in (listed if isinstance(listed, list) else [listed]) if isinstance(found, dict)]
    return [model for found in (request, *inner) for model in models_in(found)]
