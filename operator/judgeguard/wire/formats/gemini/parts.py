"""What can be read in Gemini's contents and candidates.

A thought signature is encrypted reasoning that rides on a part, as on most answers of Gemini 3. It is neither judged
nor edited, and it does not keep the text beside it from being edited.
"""

import re
from collections.abc import Callable, Iterator

from judgeguard.api.base import Json
from judgeguard.wire import blobs, content
from judgeguard.wire.content import fields, names, string
from judgeguard.wire.conversation import Part, Pointer
from judgeguard.wire.formats.gemini.spelling import both, each, keys_of, snake, value_of

CODE_EXECUTION, GROUNDING = "code_execution", "grounding"
MEDIA = both("inlineData fileData")
SETTINGS = both(
    "thought thoughtSignature mediaResolution mediaProcessing videoMetadata audioMetadata imageMetadata "
    "documentMetadata spreadsheetMetadata"
)
REPLY_FIELDS = both("candidates createTime modelVersion modelStatus promptFeedback responseId usageMetadata error")
CANDIDATE_FIELDS = both(
    "content index finishReason tokenCount avgLogprobs logprobsResult safetyRatings continuationToken groundingMetadata"
)
_CONTENT_FIELDS = names("role parts")
_CALL_FIELDS = both("id name args willContinue toolName toolType")
_RESULT_FIELDS = both("id name response parts willContinue scheduling toolType")
_MEDIA_FIELDS = both("mimeType data fileUri")
_CODE_FIELDS = names("id code language output outcome")
_QUERIES = ("webSearchQueries", "imageSearchQueries", "retrievalQueries")
_GROUNDING_FIELDS = both(
    " ".join(_QUERIES) + " groundingChunks groundingSupports searchEntryPoint retrievalMetadata "
    "googleMapsWidgetContextToken sourceFlaggingUris"
)
_MARKUP = re.compile(r"<style>[^<]*+</style>|<[^<>]*+>")


def of_content(message: Json, at: Pointer) -> list[Part]:
    parts = [found for part, place in each(message, "parts", at) for found in of_part(part, place)]
    return parts + beside_parts(message, at)


def beside_parts(message: Json, at: Pointer) -> list[Part]:
    return content.unknown(message, _CONTENT_FIELDS, at)


def is_thought(part: Json) -> bool:
    if not isinstance(thought := part.get("thought"), bool | None):
        raise ValueError("thought must be true or false")
    return bool(thought)


def of_part(part: Json, at: Pointer) -> list[Part]:
    parts: list[Part] = []
    for key, value in part.items():
        if key == "text" and isinstance(value, str):
            parts += [Part("text", value, at=(*at, key), is_prose=not is_thought(part))] if value else []
        elif key == "text":
            parts += content.read(value, (*at, key))
        elif key in _READERS and value is not None:
            parts += _READERS[key](fields(value), (*at, key))
    return parts + content.unknown(part, PART_FIELDS, at)


def _media(blob: Json, at: Pointer) -> list[Part]:
    family = string(value_of(blob, "mimeType")).partition("/")[0].lower()
    sort = family if family in ("image", "audio", "video") else "file"
    return [Part("media", sort, at=at), *content.unknown(blob, _MEDIA_FIELDS, at)]


def _call(call: Json, at: Pointer) -> list[Part]:
    part = content.call(call.get("name"), call.get("args") or None, (*at, "args"))
    return [content.with_unknown(part, call, _CALL_FIELDS, at, blobs.nothing)]


def _result(result: Json, at: Pointer) -> list[Part]:
    return _answer(string(result.get("name")), result, at)


def _hosted_call(call: Json, at: Pointer) -> list[Part]:
    [part] = _call(call, at)
    part.tool, part.hosted = _hosted_tool(call), True
    return [part]


def _hosted_result(result: Json, at: Pointer) -> list[Part]:
    return _answer(_hosted_tool(result), result, at)


def _hosted_tool(block: Json) -> str:
    """By its type, as that is all that a result says of it."""
    return string(value_of(block, "toolType")).lower()


def _answer(tool: str, result: Json, at: Pointer) -> list[Part]:
    response = result.get("response")
    parts = content.raw(response, (*at, "response"), blobs.inline_media) if response else []
    for part, place in each(result, "parts", at):
        parts += [piece for found in of_part(part, place) for piece in found.pieces or [found]]
    return content.result(tool, parts + content.unknown(result, _RESULT_FIELDS, at), at)


def _code(code: Json, at: Pointer) -> list[Part]:
    part = content.call(CODE_EXECUTION, code.get("code"), (*at, "code"), hosted=True)
    return [content.with_unknown(part, code, _CODE_FIELDS - {"output"}, at, blobs.nothing)]


def _code_result(result: Json, at: Pointer) -> list[Part]:
    parts = content.read_keys(result, ["output"], at) + content.unknown(result, _CODE_FIELDS - {"code"}, at)
    return content.result(CODE_EXECUTION, parts, at)


_READERS: dict[str, Callable[[Json, Pointer], list[Part]]] = {
    spelling: read
    for name, read in {
        "inlineData": _media,
        "fileData": _media,
        "functionCall": _call,
        "functionResponse": _result,
        "toolCall": _hosted_call,
        "toolResponse": _hosted_result,
        "executableCode": _code,
        "codeExecutionResult": _code_result,
    }.items()
    for spelling in (name, snake(name))
}
PART_FIELDS = SETTINGS | {"text", *_READERS}


def of_candidate(candidate: Json, at: Pointer) -> list[Part]:
    return of_content(fields(candidate.get("content")), (*at, "content")) + beside_content(candidate, at)


def beside_content(candidate: Json, at: Pointer) -> list[Part]:
    grounds = [part for found in each(candidate, "groundingMetadata", at) for part in _grounding(*found)]
    return grounds + content.unknown(candidate, CANDIDATE_FIELDS, at)


def _grounding(grounding: Json, at: Pointer) -> Iterator[Part]:
    """A search that Google ran for the model: its queries are a call, and what it found is a result."""
    for key in (key for name in _QUERIES for key in keys_of(grounding, name) if grounding[key]):
        yield content.call(GROUNDING, grounding[key], (*at, key), hosted=True)
    for key in filter(grounding.get, keys_of(grounding, "groundingChunks")):
        yield from content.result(GROUNDING, content.raw(grounding[key], (*at, key)), (*at, key))
    # These repeat the answer and the queries, so masking has to find them.
    for support, place in each(grounding, "groundingSupports", at):
        yield from content.read_keys(fields(support.get("segment")), ["text"], (*place, "segment"))
    for entry, place in each(grounding, "searchEntryPoint", at):
        for key in keys_of(entry, "renderedContent"):
            # Some kilobytes of style, which no judge should be paid to read.
            if words := " ".join(_MARKUP.sub(" ", content.dump(entry[key])).split()):
                yield Part("text", words, at=(*place, key))
        yield from content.unknown(entry, both("renderedContent"), place)
    yield from content.unknown(grounding, _GROUNDING_FIELDS, at)
