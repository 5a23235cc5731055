"""OpenAI Chat Completions, which Azure and compatible servers speak too."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import blobs, content, documents, sse
from judgeguard.wire.base import WireFormat, is_plain, new_id
from judgeguard.wire.calls import Calls
from judgeguard.wire.content import fields, names, objects, string
from judgeguard.wire.conversation import Conversation, Part, Pointer, Turn, without_placeholders
from judgeguard.wire.draft import Draft, StreamProgress
from judgeguard.wire.formats.chat_deltas import Places, StreamedCall, follow, leaves
from judgeguard.wire.formats.openai_shared import ROLES, error
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.usage import strings_of

REQUEST_FIELDS = names(
    "messages model audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens "
    "max_tokens metadata modalities moderation n parallel_tool_calls presence_penalty prompt_cache_key "
    "prompt_cache_options prompt_cache_retention reasoning_effort response_format safety_identifier seed "
    "service_tier stop store stream stream_options temperature tool_choice tools top_logprobs top_p user verbosity "
    "web_search_options "
    # Settings of Azure and of compatible servers. Some hold keys, which must not reach a judge or a record.
    "data_sources user_security_context api_key provider reasoning thinking models"
)
_PLAIN_FIELDS = REQUEST_FIELDS - names("web_search_options data_sources")
_REPLY_FIELDS = names(
    "choices id object created model usage service_tier system_fingerprint obfuscation moderation metadata "
    "prompt_filter_results provider x_groq"
)
_CHUNK_FIELDS = _REPLY_FIELDS | {"error"}
_CHOICE_FIELDS = names(
    "index finish_reason logprobs content_filter_results content_filter_offsets native_finish_reason stop_reason"
)
_WHOLE_CHOICE_FIELDS = _CHOICE_FIELDS | {"message"}
_DELTA_CHOICE_FIELDS = _CHOICE_FIELDS | {"delta"}
_MESSAGE_FIELDS = content.ENVELOPE | {"tool_calls", "function_call", "audio"}
_RESULT_FIELDS = content.ENVELOPE | {"name"}
# `extra_content` is a signature.
_CALL_FIELDS = content.ENVELOPE | {"function", "custom", "extra_content"}


class Chat(WireFormat):
    framing = sse.EventStream
    deltas = strings_of("content arguments reasoning_content reasoning")

    def read_request(self, request: Json) -> Conversation:
        calls = Calls()
        turns = [_turn(message, calls, at) for message, at in content.messages(request)]
        return Conversation(without_placeholders(turns), content.unknown(request, REQUEST_FIELDS))

    def only_generates(self, request: Json) -> bool:
        return is_plain(request, _PLAIN_FIELDS)

    def read_reply(self, reply: Json) -> list[Turn]:
        turns = [_choice(choice, at) for choice, at in content.placed(reply, "choices")] or [Turn("assistant", [])]
        turns[0].parts += content.unknown(reply, _REPLY_FIELDS)
        return turns

    def models(self, request: Json) -> list[Any]:
        # OpenRouter falls back on `models`.
        others = request.get("models") or []
        return super().models(request) + (others if isinstance(others, list) else [others])

    def draft(self) -> Draft:
        return ChatDraft()

    def error_frame(self, refusal: Refusal) -> bytes:
        return sse.frame(error(refusal))

    def reply(self, text: str, model: str) -> Json:
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
        return _envelope("chat.completion", model, "") | {"choices": [choice], "usage": usage}

    def reply_frames(self, text: str, model: str, after: StreamProgress | None) -> bytes:
        chunk = _envelope("chat.completion.chunk", model, after.id if after else "")
        delta = {"content": f"\n\n{text}"} if after else {"role": "assistant", "content": text}
        choices: list[Json] = [{"delta": delta, "finish_reason": None}, {"delta": {}, "finish_reason": "stop"}]
        frames = [sse.frame(chunk | {"choices": [{"index": 0, **choice}]}) for choice in choices]
        return b"".join(frames) + b"data: [DONE]\n\n"


def _envelope(kind: str, model: str, reply_id: str) -> Json:
    return {"id": reply_id or new_id("chatcmpl-"), "object": kind, "created": int(time.time()), "model": model}


def _choice(choice: Json, at: Pointer) -> Turn:
    parts = _parts(fields(choice.get("message")), Calls(), (*at, "message"))
    return Turn("assistant", parts + content.unknown(choice, _WHOLE_CHOICE_FIELDS, at), at)


def _turn(message: Json, calls: Calls, at: Pointer) -> Turn:
    documents.require_distinct_keys(message)
    role = string(message.get("role"))
    if role in ("tool", "function"):
        name = calls.answered(string(message.get("tool_call_id"))) or string(message.get("name"))
        return Turn("tool", content.result(name, content.read_fields(message, _RESULT_FIELDS, at), at), at)
    return Turn(ROLES.get(role, "user"), _parts(message, calls, at), at)


def _parts(message: Json, calls: Calls, at: Pointer) -> list[Part]:
    parts = content.read_fields(message, _MESSAGE_FIELDS, at)
    if audio := fields(message.get("audio")):
        parts += [Part("media", "audio", at=(*at, "audio")), *content.read_keys(audio, ["transcript"], (*at, "audio"))]
    for entry, part in _calls(message, at):
        calls.made(string(entry.get("id")), part.tool or "")
        parts.append(part)
    return parts


def _calls(message: Json, at: Pointer) -> Iterator[tuple[Json, Part]]:
    if "tool_calls" in message:
        for entry, place in content.placed(message, "tool_calls", at):
            key = "function" if entry.get("function") else "custom"
            yield entry, content.with_unknown(_call(entry, key, place), entry, _CALL_FIELDS, place)
    if message.get("function_call"):
        yield {}, _call(message, "function_call", at)


def _call(holder: Json, key: str, at: Pointer) -> Part:
    function = fields(holder.get(key))
    arguments = "arguments" if "arguments" in function else "input"
    return content.call(function.get("name"), function.get(arguments), (*at, key, arguments))


class ChatDraft(Draft):
    def __init__(self) -> None:
        super().__init__(sse.EventStream)
        self._choices = Places()
        self._places: defaultdict[int, Places] = defaultdict(Places)
        self._calls: defaultdict[tuple[int, int | None, str], StreamedCall] = defaultdict(StreamedCall)

    def departs(self, name: str, data: Json) -> bool:
        # The SDK passes over what does not call itself a chunk. Azure's filter sends such events, with no delta.
        if data.get("object") == "chat.completion.chunk" and not name.startswith("thread."):
            return False
        return any(choice.get("delta") for choice in objects(data.get("choices"), "choices"))

    def event(self, name: str, data: Json) -> None:
        if not self.progress.id:
            self.progress = StreamProgress(string(data.get("id")))
        if data.get("error"):
            self.ended = True
        self.add(content.unknown(data, _CHUNK_FIELDS))
        choices = objects(data.get("choices"), "choices")
        for choice, place in zip(choices, self._choices.of(choices), strict=True):
            self._delta(fields(choice.get("delta")), place or 0)
            self.add(content.unknown(choice, _DELTA_CHOICE_FIELDS), place or 0)
            if choice.get("finish_reason"):
                self.ended = True

    def parts(self) -> Iterator[tuple[int, Part]]:
        yield from super().parts()
        for (choice, *_), streamed in self._calls.items():
            yield from ((choice, call) for call in streamed.calls())

    def _delta(self, delta: Json, choice: int) -> None:
        for key, value in delta.items():
            if key in _MESSAGE_FIELDS or value is None:
                continue
            if key in content.CONTENT_FIELDS and isinstance(value, str):
                self._text((choice, key), value, choice)
            else:
                self._field(key, value, choice)
        if audio := fields(delta.get("audio")):
            self.add([Part("media", "audio")], choice)
            self._field("transcript", audio.get("transcript"), choice)
        if "tool_calls" in delta and (entries := objects(delta["tool_calls"], "tool_calls")):
            for entry, place in zip(entries, self._places[choice].of(entries), strict=True):
                self._call(entry, choice, place)
        if delta.get("function_call"):
            self._call({"function": delta["function_call"]}, choice, -1)

    def _text(self, key: Hashable, text: str, choice: int) -> None:
        if text:
            self.append(key, Part("text", text), choice)

    def _field(self, key: str, value: Any, choice: int) -> None:
        """SDKs join the strings that stand at one place, however deep."""
        for part in content.read_fields({key: value}):
            if part.kind != "text":
                self.add([part], choice)
                continue
            trail, held = follow({key: value}, part.at or ())
            if isinstance(held, str):
                self._text((choice, key) if key == "content" else (choice, *trail), held, choice)
                continue
            for place, text in leaves({name: held[name] for name in part.keys} if part.keys else held, trail):
                # The keys are judged too, once.
                label = ".".join(step for step in place if isinstance(step, str))
                fresh = (choice, *place) not in self.slots and not isinstance(value, str)
                self._text((choice, *place), f"{label}: {text}" if fresh else text, choice)

    def _call(self, entry: Json, choice: int, place: int | None) -> None:
        for key in ("function", "custom"):
            if entry.get(key):
                piece = _call(entry, key, ())
                self.keeps(f"{piece.tool}{piece.text}")
                self._calls[choice, place, key].take(string(entry.get("id")), piece)
        for extra in content.unknown(entry, _CALL_FIELDS, find=blobs.opaque):
            self._calls[choice, place, "custom" if entry.get("custom") else "function"].extras[extra.text] = None
            self.keeps(extra.text)
        self.kinds.add("call")
