"""Anthropic Messages."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import content, documents, sse
from judgeguard.wire.base import WireApi, WireFormat, bearer, is_plain, new_id
from judgeguard.wire.calls import Calls
from judgeguard.wire.content import fields, names, objects, string
from judgeguard.wire.conversation import Conversation, Part, Pointer, Role, Turn, without_placeholders
from judgeguard.wire.draft import Draft, Slot, StreamProgress, index_of
from judgeguard.wire.formats import openai
from judgeguard.wire.framing import Framing
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.statuses import STATUS
from judgeguard.wire.usage import strings_of

REQUEST_FIELDS = names(
    "messages system model max_tokens billing_policy cache_control compaction container context_management "
    "diagnostics fallback_credit_token fallbacks inference_geo mcp_servers metadata output_config output_format "
    "resumption server_timeout_minutes service_tier speed stop_sequences stream temperature thinking thread "
    "tool_choice tools top_k top_p anthropic_version anthropic_beta"
)
_PLAIN_FIELDS = REQUEST_FIELDS - names("mcp_servers container thread fallback_credit_token")
_REPLY_FIELDS = names(
    "content id type role model container context_management diagnostics stop_reason stop_sequence usage"
)
_MESSAGE_FIELDS = content.ENVELOPE | {"content"}
_DELTA_FIELDS = content.ENVELOPE | {"estimated_tokens"}
_ROLES: dict[str, Role] = {"system": "system", "assistant": "assistant"}
# Tool definitions, and the notice that another model took over.
_SETTINGS = names("tool_addition tool_removal mcp_tool_listing fallback")
# The SDK passes over events with these names.
_UNREAD = ("", "ping")
_ERRORS = {
    400: "invalid_request_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def error(refusal: Refusal) -> Json:
    kind = "overloaded_error" if refusal.code == "sidecar_busy" else _ERRORS.get(STATUS[refusal.code], "api_error")
    return {"type": "error", "error": {"type": kind, "message": refusal.message, "code": refusal.code}}


class Messages(WireFormat):
    framing: type[Framing] = sse.EventStream
    frames_of = staticmethod(sse.named)
    deltas = strings_of("text partial_json thinking")

    def read_request(self, request: Json) -> Conversation:
        calls = Calls()
        turns = [_turn(message, calls, at) for message, at in content.messages(request)]
        held = bool(request.get("thread")) and fields(request["thread"]).get("type") != "create"
        return Conversation(
            without_placeholders(turns),
            content.unknown(request, REQUEST_FIELDS),
            provider_history=held,
            merges_turns=True,
            instructions=content.read(request.get("system"), ("system",)),
        )

    def only_generates(self, request: Json) -> bool:
        contents = [request.get("system"), *(message.get("content") for message in request["messages"])]
        blocks = (block for value in contents if isinstance(value, list) for block in value if isinstance(block, dict))
        return is_plain(request, _PLAIN_FIELDS) and all(block.get("type") != "tool_addition" for block in blocks)

    def read_reply(self, reply: Json) -> list[Turn]:
        return [Turn("assistant", _reply_parts(reply, Calls()), ())]

    def models(self, request: Json) -> list[Any]:
        fallbacks = request.get("fallbacks") or []
        entries = fallbacks if isinstance(fallbacks, list) else [fallbacks]
        # The advisor tool runs on a model of its own.
        entries = entries + [tool for tool in objects(request.get("tools"), "tools") if "model" in tool]
        return super().models(request) + [entry.get("model") if isinstance(entry, dict) else entry for entry in entries]

    def draft(self) -> Draft:
        return MessagesDraft(self.framing)

    def error_frame(self, refusal: Refusal) -> bytes:
        return sse.named(error(refusal))

    def reply(self, text: str, model: str) -> Json:
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }

    def reply_frames(self, text: str, model: str, after: StreamProgress | None) -> bytes:
        index = after.blocks if after else 0
        start = {"type": "message_start", "message": self.reply("", model) | {"content": [], "stop_reason": None}}
        stop = {"stop_reason": "end_turn", "stop_sequence": None}
        return self.frames_of(
            *(after.closers if after else [start]),
            {"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop", "index": index},
            {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 0}},
            {"type": "message_stop"},
        )


class CountTokens(Messages):
    replies = metered = False


def _turn(message: Json, calls: Calls, at: Pointer) -> Turn:
    documents.require_distinct_keys(message)
    parts = _blocks(message, calls, at) + content.unknown(message, _MESSAGE_FIELDS, at)
    return Turn(_ROLES.get(string(message.get("role")), "user"), parts, at)


def _reply_parts(reply: Json, calls: Calls) -> list[Part]:
    return _blocks(reply, calls, ()) + content.unknown(reply, _REPLY_FIELDS)


def _blocks(message: Json, calls: Calls, at: Pointer) -> list[Part]:
    if not isinstance(value := message.get("content"), list):
        return _block(value, calls, (*at, "content"))
    return [part for index, block in enumerate(value) for part in _block(block, calls, (*at, "content", index))]


def _block(block: Any, calls: Calls, at: Pointer = ()) -> list[Part]:
    kind = string(block.get("type")) if isinstance(block, dict) else ""
    if kind.endswith("tool_use"):
        calls.made(string(block.get("id")), string(block.get("name")))
        return [content.call(block.get("name"), block.get("input") or None, (*at, "input"), hosted=kind != "tool_use")]
    if kind.endswith("tool_result"):
        return content.result(calls.answered(string(block.get("tool_use_id"))), content.read_fields(block, at=at), at)
    return [] if kind in _SETTINGS else content.read(block, at)


class MessagesDraft(Draft):
    def __init__(self, framing: type[Framing] = sse.EventStream) -> None:
        super().__init__(framing)
        self._calls = Calls()
        # The call that each block is, if it is one, and the block that each index last started.
        self._blocks: list[Part] = []
        self._started: dict[int | None, int] = {}
        # The SDK keeps a call's input by the index as it was written, and gives up at one that is out of range.
        self._inputs: dict[int, Slot] = {}
        self._gave_up = False

    def departs(self, name: str, data: Json) -> bool:
        kind, index = data.get("type"), data.get("index")
        if kind == "content_block_delta":
            return name in _UNREAD or type(index) is not int or self._started.get(index) != index
        if kind == "content_block_start":
            return name in _UNREAD or index != len(self._blocks)
        return kind is None

    def accumulate(self, name: str, data: Json) -> None:
        """The SDK counts blocks as they start, whatever index they give."""
        kind, index, count = data.get("type"), index_of(data.get("index")), len(self._blocks)
        if self._gave_up or name in _UNREAD or kind is None:
            return
        if kind != "content_block_delta":
            self.event(name, data | {"index": count})
        elif index is None or not -count <= index < count:
            self._gave_up = True
        elif (delta := fields(data.get("delta"))).get("type") != "input_json_delta":
            self._delta(index % count, delta)
        else:
            self._accumulate_input(index, index % count, content.call("", delta.get("partial_json")).text)

    def _accumulate_input(self, index: int, block: int, piece: str) -> None:
        key = (block, "input_json_delta", "partial_json")
        slot, earlier = self.slots.get(key), self._inputs.get(index)
        if index < 0 and slot:
            # Before this, the block's input came under its own index.
            self._inputs.setdefault(block, Slot(replace(slot.part, text="" if earlier else slot.text()), 0))
        elif index >= 0:
            earlier = earlier or slot
        if earlier is not slot or slot is None:
            self.slots[key] = slot = Slot(replace(self._blocks[block], text=earlier.text() if earlier else ""), 0)
            self.keeps(slot.part.text)
        self.extend(slot, piece)
        self._inputs[index] = slot

    def event(self, name: str, data: Json) -> None:
        kind, index = string(data.get("type")) or name, index_of(data.get("index"))
        if kind == "content_block_delta":
            self._delta(self._started.get(index, f"unstarted {index}"), fields(data.get("delta")))
        elif kind == "content_block_start":
            self._start(index, data.get("content_block"))
        elif kind == "content_block_stop":
            self.progress = self.progress._replace(closers=())
        elif kind == "message_start":
            self._start_message(fields(data.get("message")))
        elif kind in ("message_delta", "message_stop", "error"):
            self.ended = True
            self.add(_reply_parts(fields(data.get("delta")), self._calls))
        else:
            self.add(content.read_fields(data))

    def _start_message(self, message: Json) -> None:
        if isinstance(blocks := message.get("content"), list) and not self._blocks:
            for index, block in enumerate(blocks):
                self._start(index, block)
            self.progress = self.progress._replace(closers=())
            message = message | {"content": None}
        self.add(_reply_parts(message, self._calls))

    def _start(self, index: int | None, block: Any) -> None:
        self._started[index] = number = len(self._blocks)
        self.progress = StreamProgress(blocks=number + 1, closers=({"type": "content_block_stop", "index": number},))
        parts = _block(block, self._calls)
        self._blocks.append(next((part for part in parts if part.kind == "call"), Part("call", "", "")))
        for part in parts:
            if part.kind == "call" and not part.text:
                self.append((number, "input_json_delta", "partial_json"), part)
            elif part.kind == "text" and part.at and len(part.at) == 1:
                self.append((number, f"{part.at[0]}_delta", part.at[0]), part)
            else:
                # A call's deltas take the place of any input that it starts with.
                self.append(object(), part)

    def _delta(self, block: int | str, delta: Json) -> None:
        kind = string(delta.get("type"))
        if kind == "citations_delta":
            self.add(content.read_fields(delta))
            return
        for key, value in delta.items():
            if key in _DELTA_FIELDS or value is None:
                continue
            if key == "partial_json":
                call = self._blocks[block] if isinstance(block, int) else Part("call", "", "")
                self.append((block, kind, key), content.call(call.tool, value, hosted=call.hosted))
                continue
            for part in content.read(value):
                if part.kind == "text":
                    part.is_prose = (kind, key) == ("text_delta", "text")
                    self.append((block, kind, key), part)
                else:
                    self.add([part])


def _key_headers(key: str, sent: Container[str]) -> dict[str, str]:
    # The newer SDKs send the key as a bearer token, and some compatible servers take no other.
    return {"x-api-key": key} | (bearer(key, sent) if "Authorization" in sent and "x-api-key" not in sent else {})


API = WireApi(
    error=error,
    judged={r"POST (?:/v1)?/messages": Messages(), r"POST (?:/v1)?/messages/count_tokens": CountTokens()},
    # A gateway may serve both APIs under one URL.
    harmless=openai.API.harmless,
    key_headers=_key_headers,
    telltale_header="anthropic-version",
)
