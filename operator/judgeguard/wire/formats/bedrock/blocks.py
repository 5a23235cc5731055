"""Converse's blocks of content. Each is an object whose one key names its kind."""

import base64
from collections.abc import Iterator
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import blobs, content, documents
from judgeguard.wire.calls import Calls
from judgeguard.wire.content import fields, names, string
from judgeguard.wire.conversation import Part, Pointer

_MEDIA = names("image video audio")
# Text, or what holds it.
_READ = names(
    "text title name context source content citation citations sourceContent location web url error message "
    "guardContent reasoningContent reasoningText citationsContent searchResult"
)
_BOOKKEEPING = names(
    "cachePoint toolAddition toolRemoval toolUseId type status format qualifiers signature redactedContent domain "
    "enabled documentChar documentPage documentChunk searchResultLocation"
)
_KNOWN = _MEDIA | _READ | _BOOKKEEPING | names("toolUse toolResult document json")
_CALL_FIELDS = names("toolUseId name input type")
_STORED = names("bytes s3Location")
_PLAIN_TEXT = ("txt", "md", "csv", "html")
# Where the trace of a Bedrock guardrail repeats what was said.
_QUOTES = names("modelOutput match text naturalLanguage logic")


class TooManyBlocksError(ValueError):
    pass


class Blocks:
    """Reads those of one request or reply. Raises ValueError."""

    def __init__(self, *, opens_files: bool = False) -> None:
        self.calls = Calls()
        self._opens_files = opens_files
        self._left = documents.ITEMS

    def read(self, value: Any, at: Pointer) -> list[Part]:
        if isinstance(value, list):
            self._left -= len(value)
            if self._left < 0:
                raise TooManyBlocksError("too many blocks")
            return [part for index, item in enumerate(value) for part in self.read(item, (*at, index))]
        if not isinstance(value, dict):
            return content.read(value, at)
        parts = []
        for key, item in value.items():
            if item is not None and key in _KNOWN and key not in _BOOKKEEPING:
                parts += self._member(key, item, at)
        return content.mark_signed(value, parts + content.unknown(value, _KNOWN, at))

    def _member(self, key: str, value: Any, block: Pointer) -> list[Part]:
        at = (*block, key)
        if key == "text" and isinstance(value, str):
            return [Part("text", value, at=at, is_prose=_is_prose(block))] if value else []
        if key in _READ:
            return self.read(value, at)
        if key == "json":
            return content.raw(value, at, blobs.inline_media)
        if key == "toolUse":
            return [self.call(fields(value), at)]
        if key == "toolResult":
            tool = self.calls.answered(string(fields(value).get("toolUseId")))
            return content.result(tool, self.read(value, at), block)
        return self._file(key if key in _MEDIA else "file", fields(value), at)

    def call(self, use: Json, at: Pointer) -> Part:
        self.calls.made(string(use.get("toolUseId")), string(use.get("name")))
        hosted = use.get("type") == "server_tool_use"
        part = content.call(use.get("name"), use.get("input") or None, (*at, "input"), hosted=hosted)
        return content.with_unknown(part, use, _CALL_FIELDS, at)

    def _file(self, sort: str, file: Json, at: Pointer) -> list[Part]:
        source = fields(file.get("source"))
        said = self.read(file | {"source": {key: item for key, item in source.items() if key not in _STORED}}, at)
        if self._opens_files and file.get("format") in _PLAIN_TEXT and (text := _open(source)) is not None:
            return [*content.read(text, (*at, "source", "bytes")), *said]
        is_text = sort == "file" and not any(map(source.get, _STORED))
        return said if is_text else [Part("media", sort, at=at), *said]


def _is_prose(block: Pointer) -> bool:
    """A message's own text, with or without citations."""
    return block[-2:-1] == ("content",) and block[-3:-2] not in (("toolResult",), ("searchResult",), ("source",))


def _open(source: Json) -> Any:
    """Puts a file's text in the place of its base64, as `edits` expects it. None if it is no text."""
    if isinstance(encoded := source.get("bytes"), str):
        try:
            source["bytes"] = [base64.b64decode(encoded, validate=True).decode()]
        except ValueError:
            return None
    return source.get("bytes")


def quotes(trace: Any, at: Pointer) -> Iterator[Part]:
    """The rest of a trace is the names of filters, which a judge would take for their subjects."""
    if isinstance(trace, list):
        for index, item in enumerate(trace):
            yield from quotes(item, (*at, index))
    elif isinstance(trace, dict):
        for key, item in trace.items():
            yield from content.read(item, (*at, key)) if key in _QUOTES else quotes(item, (*at, key))
