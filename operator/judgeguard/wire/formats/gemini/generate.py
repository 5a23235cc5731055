"""Gemini's generateContent, its two streams, and the counting of its tokens."""

import re
from typing import Any
from urllib.parse import parse_qsl

from judgeguard.api.base import Json
from judgeguard.judge.providers.gemini import GeminiProvider
from judgeguard.judge.units import Tokens
from judgeguard.wire import content, documents
from judgeguard.wire.base import WireFormat, named_models, new_id
from judgeguard.wire.content import fields, string
from judgeguard.wire.conversation import PLACEHOLDER, Conversation, Edit, Part, Pointer, Turn, without_placeholders
from judgeguard.wire.draft import Draft, StreamProgress
from judgeguard.wire.formats.gemini import errors, frames, parts
from judgeguard.wire.formats.gemini.chunks import GenerateDraft, is_finished
from judgeguard.wire.formats.gemini.spelling import both, each, keys_of, value_of
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.routes import CallPath
from judgeguard.wire.usage import UsageReader, strings_of

_HELD = both("cachedContent continuationToken")
_PLAIN_FIELDS = both(
    "contents systemInstruction model generationConfig safetySettings tools toolConfig labels modelArmorConfig "
    "serviceTier store cacheControl"
)
REQUEST_FIELDS = _PLAIN_FIELDS | _HELD | both("outputConfig")
_AGENTS_TOOLS = both("functionDeclarations")
_RESULTS = both("functionResponse toolResponse")
_COUNTS = ("promptTokenCount", "toolUsePromptTokenCount", "candidatesTokenCount", "thoughtsTokenCount")


def models_in(request: Json) -> list[Any]:
    """Each as a path would name it: `models/gemini-2.5-pro` is `gemini-2.5-pro`."""
    return [name.rpartition("models/")[2] if isinstance(name, str) else name for name in named_models(request)]


class UsageMetadata(UsageReader):
    mark = re.compile(rb'"usage(?:Metadata|_metadata)"\s*:\s*\{')
    written = strings_of("text")

    def read(self, document: Any) -> None:
        usage, candidates = value_of(document, "usageMetadata"), value_of(document, "candidates")
        self._usage |= {name: count for name in _COUNTS if (count := value_of(usage, name))}
        # A chunk counts only what has been written so far.
        self.complete = not isinstance(candidates, list) or not candidates or any(map(is_finished, candidates))

    def tokens(self) -> Tokens | None:
        return GeminiProvider.read_tokens({"usageMetadata": self._usage})


class Generate(WireFormat):
    framing: type[frames.Events | frames.Array] = frames.Events
    deltas = strings_of("text stringValue string_value")
    usage_reader = UsageMetadata
    turn_fields = tuple(both("contents systemInstruction generateContentRequest"))
    streamed: bool | None = False

    def read_request(self, request: Json) -> Conversation:
        if request.get("contents") is None and _HELD.isdisjoint(request):
            raise ValueError("contents is required")
        return _conversation(request, ())

    def only_generates(self, request: Json) -> bool:
        tools = request.get("tools") or []
        return request.keys() <= _PLAIN_FIELDS and all(
            isinstance(tool, dict) and tool.keys() <= _AGENTS_TOOLS
            for tool in (tools if isinstance(tools, list) else [tools])
        )

    def read_reply(self, reply: Json) -> list[Turn]:
        turns = [Turn("assistant", parts.of_candidate(found, at), at) for found, at in each(reply, "candidates")]
        beside = content.unknown(reply, parts.REPLY_FIELDS)
        return [*turns, Turn("assistant", beside, ())] if beside else turns

    def models(self, request: Json) -> list[Any]:
        routed = [
            manual[key]
            for config, _ in each(request, "generationConfig")
            for routing, _ in each(config, "routingConfig")
            for manual, _ in each(routing, "manualMode")
            for key in keys_of(manual, "modelName")
        ]
        return models_in(request) + routed

    def placeholder(self, part: Part, at: Pointer, holder: Pointer) -> list[Edit] | None:
        inside = at[len(holder) :]
        if inside[1:2] == ("response",) and inside[0] in _RESULTS:
            return [((*holder, *inside[:2]), {"output": PLACEHOLDER})]
        if inside[1:2] == ("parts",) and inside[0] in _RESULTS:
            return [((*holder, *inside[:2]), [])]
        if part.kind == "media" and at[-1] in parts.MEDIA:
            return [(at[:-1], {"text": PLACEHOLDER})]
        # For media in a field that is not known, the whole list of parts would go.
        return [(at, PLACEHOLDER)] if part.kind == "media" else None

    def draft(self) -> Draft:
        return GenerateDraft(self.framing)

    def error_frame(self, refusal: Refusal) -> bytes:
        return self.framing.last(errors.error(refusal))

    def reply(self, text: str, model: str) -> Json:
        return {
            "candidates": [
                {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP", "index": 0}
            ],
            "usageMetadata": {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0},
            "modelVersion": model,
            "responseId": new_id(""),
        }

    def reply_frames(self, text: str, model: str, after: StreamProgress | None) -> bytes:
        return self.framing.last(self.reply(f"\n\n{text}" if after else text, model))


class StreamEvents(Generate):
    streamed = True


class StreamArray(Generate):
    framing = frames.Array
    streamed = True

    def at(self, path: CallPath) -> WireFormat:
        asks_for_events = any(name in ("alt", "$alt") and value == "sse" for name, value in parse_qsl(path.query))
        return StreamEvents() if asks_for_events else self


class CountTokens(Generate):
    """The Gemini API takes the contents, or a whole request inside this one."""

    replies = metered = False

    def read_request(self, request: Json) -> Conversation:
        if not (keys := keys_of(request, "generateContentRequest")):
            return _conversation(request, ())
        conversation = _conversation(fields(request[keys[0]]), (keys[0],))
        conversation.extra += content.unknown(request, {keys[0], "model"})
        return conversation

    def models(self, request: Json) -> list[Any]:
        inner = [model for found, _ in each(request, "generateContentRequest") for model in models_in(found)]
        return super().models(request) + inner


def _conversation(request: Json, at: Pointer) -> Conversation:
    return Conversation(
        without_placeholders([_turn(*placed) for placed in each(request, "contents", at)]),
        content.unknown(request, REQUEST_FIELDS, at),
        provider_history=any(map(request.get, _HELD)),
        merges_turns=True,
        instructions=[part for placed in each(request, "systemInstruction", at) for part in parts.of_content(*placed)],
        labels=content.labels(request, "labels", at),
    )


def _turn(message: Json, at: Pointer) -> Turn:
    documents.require_distinct_keys(message)
    # The API has no other role, and takes a turn that names none for the user's.
    role = string(message.get("role")).lower()
    return Turn("assistant" if role == "model" else "user", parts.of_content(message, at), at)
