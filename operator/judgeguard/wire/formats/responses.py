"""OpenAI Responses, which Azure speaks too."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import content, documents, sse
from judgeguard.wire.base import WireFormat, is_plain, new_id
from judgeguard.wire.calls import Calls
from judgeguard.wire.content import fields, names, objects, string
from judgeguard.wire.conversation import Conversation, Edit, Part, Pointer, Role, Turn, without_placeholders
from judgeguard.wire.draft import Draft, Slot, StreamProgress, index_of
from judgeguard.wire.formats import stored_refusals
from judgeguard.wire.formats.openai_shared import ROLES, error
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.usage import strings_of

REQUEST_FIELDS = names(
    "input prompt instructions model access_programs background background_options context_management conversation "
    "image include max_output_tokens max_tool_calls metadata moderation parallel_tool_calls previous_response_id "
    "prompt_cache_key prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier "
    "storage_routing store stream stream_options temperature text tool_choice tools top_logprobs top_p truncation "
    "user personality api_key provider"
)
_PLAIN_FIELDS = REQUEST_FIELDS - names("background background_options")
# Items that can bring in a tool, or let one run.
_ENABLING = names("additional_tools configuration_update tool_search_output mcp_approval_response")
# A reply repeats the request's settings. `content_filters` is Azure's.
REPLY_FIELDS = REQUEST_FIELDS | names(
    "output id object created_at completed_at status error incomplete_details usage tool_usage billing "
    "input_transformations prompt_cache_diagnostics content_filters"
)
_ITEM_FIELDS = content.ENVELOPE | names(
    "name namespace server_label execution agent caller created_by container_id approval_request_id fingerprint"
)
EVENT_FIELDS = content.ENVELOPE | names(
    "part item_id obfuscation agent sequence_number output_index content_index summary_index annotation_index "
    "command_index"
)
# The agent's own tool definitions and settings.
_SETTINGS = names("additional_tools configuration_update mcp_list_tools reasoning_deadline current_time_reminder")
_HOSTED = names("web_search_call file_search_call code_interpreter_call mcp_call program")
_HOSTED_RESULTS = ("output", "outputs", "results", "error")
# What a tool is given, where nothing is taken for a signature.
_INPUTS = names("arguments input action actions operation code")
_VARIABLES = ("prompt", "variables")
ENDS = names("response.completed response.failed response.incomplete error")
# Events about a call's arguments, and the field that holds them once they are whole.
ARGUMENTS = {
    "function_call_arguments": "arguments",
    "mcp_call_arguments": "arguments",
    "custom_tool_call_input": "input",
    "code_interpreter_call_code": "code",
    "shell_call_command": "command",
}
# The field that tells one item's deltas apart, where that is not `content_index`. Most calls have one text only.
PLACES = dict.fromkeys(ARGUMENTS, "") | {
    "shell_call_command": "command_index",
    "shell_call_output_content": "command_index",
    "reasoning_summary_text": "summary_index",
}


class Responses(WireFormat):
    framing = sse.EventStream
    deltas = strings_of("delta")

    def __init__(self, link: str = "") -> None:
        self._link = link

    def answering(self, request: Json) -> WireFormat:
        return type(self)(link) if (link := stored_refusals.link(request)) else self

    def resolve_refusals(self, request: Json) -> list[Edit]:
        return stored_refusals.resolve(request)

    def read_request(self, request: Json) -> Conversation:
        given, calls = request.get("input"), Calls()
        items = [] if isinstance(given, str) else list(content.placed(request, "input"))
        turns = [turn for item, at in items if _kind(item) not in _SETTINGS for turn in _turns(item, calls, at)]
        if isinstance(given, str):
            turns.append(Turn("user", content.read(given, ("input",)), ("input",)))
        if variables := fields(fields(request.get("prompt")).get("variables")):
            # Before any prefill, which would otherwise look like a reply to the input.
            end = max((index + 1 for index, turn in enumerate(turns) if turn.role != "assistant"), default=0)
            turns.insert(end, Turn("user", content.read_keys(variables, variables, _VARIABLES), _VARIABLES))
        held = any(request.get(key) for key in ("previous_response_id", "conversation", "prompt"))
        held = held or any(_kind(item) in ("item_reference", "compaction") for item, _ in items)
        prompt = content.read(request.get("instructions"), ("instructions",))
        return Conversation(turns, content.unknown(request, REQUEST_FIELDS), provider_history=held, instructions=prompt)

    def only_generates(self, request: Json) -> bool:
        items = request["input"] if isinstance(request.get("input"), list) else []
        return is_plain(request, _PLAIN_FIELDS) and _ENABLING.isdisjoint(map(_kind, items))

    def read_reply(self, reply: Json) -> list[Turn]:
        calls = Calls()
        parts = [part for item, at in content.placed(reply, "output") for part in _output(item, calls, at)]
        return [Turn("assistant", parts + content.unknown(reply, REPLY_FIELDS), ())]

    def text_block(self, text: str) -> Json:
        return {"type": "input_text", "text": text}

    def draft(self) -> Draft:
        return ResponsesDraft()

    def error_frame(self, refusal: Refusal) -> bytes:
        # The documented event is flat, but the SDK raises only for a nested error.
        flat = {"type": "error", "code": refusal.code, "message": refusal.message, "param": None, "sequence_number": 0}
        return sse.named(flat | error(refusal))

    def reply(self, text: str, model: str) -> Json:
        part = {"type": "output_text", "text": text, "annotations": []}
        item = {"type": "message", "id": new_id("msg_"), "role": "assistant", "status": "completed", "content": [part]}
        usage = {
            **dict.fromkeys(("input_tokens", "output_tokens", "total_tokens"), 0),
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        return {
            "id": new_id("resp_") + self._link,
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "completed",
            "output": [item],
            "usage": usage,
            "tools": [],
            "tool_choice": "auto",
            "parallel_tool_calls": True,
        }

    def reply_frames(self, text: str, model: str, after: StreamProgress | None) -> bytes:
        # The SDK raises if a stream's id changes on the way.
        response: Json = self.reply(text, model) | ({"id": after.id} if after else {})
        item = response["output"][0]
        part = item["content"][0]
        at = {"output_index": after.blocks if after else 0}
        inside = at | {"item_id": item["id"], "content_index": 0}
        start = {"type": "response.created", "response": response | {"status": "in_progress", "output": []}}
        events: list[Json] = [
            *(after.closers if after else [start]),
            {"type": "response.output_item.added", **at, "item": item | {"status": "in_progress", "content": []}},
            {"type": "response.content_part.added", **inside, "part": part | {"text": ""}},
            {"type": "response.output_text.delta", **inside, "delta": text, "logprobs": []},
            {"type": "response.output_text.done", **inside, "text": text, "logprobs": []},
            {"type": "response.content_part.done", **inside, "part": part},
            {"type": "response.output_item.done", **at, "item": item},
            {"type": "response.completed", "response": response},
        ]
        return sse.named(*(event | {"sequence_number": n} for n, event in enumerate(events)))


class Compaction(Responses):
    """Its reply is the request's own turns, and a summary that is encrypted."""

    replies = False


class InputTokens(Responses):
    replies = metered = False


def _kind(item: Json) -> str:
    return string(item.get("type")) or ("item_reference" if item.keys() <= {"id", "type"} else "message")


def _is_call(kind: str) -> bool:
    return kind.endswith("_call") or kind in ("program", "mcp_approval_request")


def _turns(item: Json, calls: Calls, at: Pointer) -> list[Turn]:
    documents.require_distinct_keys(item)
    kind, parts = _kind(item), _parts(item, calls, at)
    if _is_call(kind) or kind in ("reasoning", "item_reference"):
        return [Turn("assistant", parts, at)]
    role: Role = "tool" if kind.endswith("_output") else ROLES.get(string(item.get("role")), "user")
    return without_placeholders([Turn(role, parts, at)])


def _output(item: Json, calls: Calls, at: Pointer = ()) -> list[Part]:
    """An item of a reply. Tool definitions and settings are no part of what the model said."""
    kind = string(item.get("type"))
    if kind in _SETTINGS:
        return []
    return _parts(item | {"tools": None} if kind == "tool_search_output" else item, calls, at)


def _parts(item: Json, calls: Calls, at: Pointer = ()) -> list[Part]:
    kind, call_id = _kind(item), string(item.get("call_id"))
    name = string(item.get("name"))
    if kind == "mcp_approval_response":
        return content.read_keys(item, ["reason"], at)
    if kind.endswith("_output"):
        built_in = "" if kind.startswith(("function", "custom")) else kind.removesuffix("_output").removesuffix("_call")
        tool = calls.answered(call_id) or name or built_in
        return content.result(tool, content.read_fields(item, _ITEM_FIELDS, at), at)
    if not _is_call(kind) or kind == "image_generation_call":
        return content.read(item | {"type": kind}, at)
    name = name or kind.removesuffix("_call")
    calls.made(call_id, name)
    given = {key: value for key, value in item.items() if key not in _ITEM_FIELDS and value not in (None, [])}
    results = content.result(name, content.read_keys(given, _HOSTED_RESULTS, at), at)
    given = {key: value for key, value in given.items() if key not in (*_HOSTED_RESULTS, "async")}
    if len(given) > 1:
        given = {key: value for key, value in given.items() if key in _INPUTS or not content.is_opaque(item, key)}
    hosted = kind in _HOSTED or item.get("execution") == "server"
    if len(given) == 1:
        call = content.call(name, next(iter(given.values())), (*at, *given), hosted=hosted)
    else:
        call = replace(content.call(name, given or None, at, hosted=hosted), keys=tuple(given))
    return content.mark_signed(item, [call, *results])


class ResponsesDraft(Draft):
    """The stream says everything up to five times: as deltas, and then whole in each event that closes something."""

    def __init__(self) -> None:
        super().__init__(sse.EventStream)
        self._items: dict[str, list[Slot]] = {}
        self._calls = Calls()
        # The text that each part of a message opened with, which the SDK's deltas continue.
        self._openings: dict[str, list[str]] = {}

    def event(self, name: str, data: Json) -> None:
        kind = string(data.get("type")) or name
        item = str(index_of(data.get("output_index")))
        # Most events only continue a text.
        if (
            kind == "response.output_text.delta"
            and data.get("delta")
            and not (data.get("response") or data.get("item"))
        ):
            self._delta(item, "output_text", data)
            return
        self.ended = self.ended or kind in ENDS
        # Some servers write every field in every event, with null for those that it has no use for.
        if data.get("response"):
            self._response(fields(data["response"]))
        if data.get("item"):
            self._open(item, fields(data["item"]))
            self._confirm(item, _output(fields(data["item"]), self._calls))
            self._advance(kind, data.get("output_index"), fields(data["item"]))
        if kind == "response.content_part.added":
            self._openings.setdefault(item, []).append(string(fields(data.get("part")).get("text")))
        if kind != "error" and (data.get("delta") or not (data.get("response") or data.get("item"))):
            self._detail(item, kind.removeprefix("response.").rpartition(".")[0], data)

    def _open(self, item: str, given: Json) -> None:
        if item not in self._openings:
            parts = given["content"] if isinstance(given.get("content"), list) else []
            self._openings[item] = [string(part.get("text")) if isinstance(part, dict) else "" for part in parts]

    def _advance(self, kind: str, index: Any, item: Json) -> None:
        reply_id, blocks, closers = self.progress
        closers = tuple(closer for closer in closers if closer["output_index"] != index)
        if kind == "response.output_item.added":
            closed = item | {"status": "incomplete"}
            closers += ({"type": "response.output_item.done", "output_index": index, "item": closed},)
            blocks += 1
        self.progress = StreamProgress(reply_id, blocks, closers)

    def _response(self, response: Json) -> None:
        self.progress = self.progress._replace(id=string(response.get("id")))
        for index, item in enumerate(objects(response.get("output"), "output")):
            self._open(str(index), item)
            self._confirm(str(index), _output(item, self._calls))
        self.add(content.unknown(response, REPLY_FIELDS))

    def _detail(self, item: str, subject: str, data: Json) -> None:
        if subject == "audio" or data.get("partial_image_b64"):
            self.add([Part("media", "audio" if subject == "audio" else "image")])
        elif data.get("delta") is not None:
            self._delta(item, subject, data)
        elif subject in ARGUMENTS:
            self._confirm(item, [self._call(item, data.get(ARGUMENTS[subject]))])
        else:
            self._confirm(item, content.read(data.get("part")) + content.read_fields(data, EVENT_FIELDS))

    def _delta(self, item: str, subject: str, data: Json) -> None:
        delta = data["delta"]
        part = self._call(item, delta) if subject in ARGUMENTS else Part("text", content.dump(delta))
        place = index_of(data.get(PLACES.get(subject, "content_index")))
        openings = self._openings.get(item, ()) if subject == "output_text" else ()
        if place is not None and -len(openings) <= place < 0:
            place += len(openings)
        if (key := (item, subject, place)) in self.slots:
            self.append(key, part)
            return
        part.is_prose = subject == "output_text"
        if subject == "function_call_arguments":
            part.text = self._opened(item).text + part.text
        elif place is not None and 0 <= place < len(openings):
            part.text = openings[place] + part.text
        self._items.setdefault(item, []).append(self.append(key, part))

    def _opened(self, item: str) -> Part:
        return next((slot.part for slot in self._items.get(item, []) if slot.part.kind == "call"), Part("call", ""))

    def _call(self, item: str, arguments: Any) -> Part:
        opened = self._opened(item)
        return content.call(opened.tool, arguments, hosted=opened.hosted)

    def _confirm(self, item: str, parts: list[Part]) -> None:
        """Takes in whole parts, unless the deltas have already said as much."""
        slots = self._items.setdefault(item, [])
        for part in parts:
            alike = (slot for slot in slots if (slot.part.kind, slot.part.tool) == (part.kind, part.tool))
            if not any(part.text in slot.text() for slot in alike):
                slots.append(self.append(object(), part))

    def parts(self) -> Iterator[tuple[int, Part]]:
        # A call is announced with no arguments, which is not a call of its own.
        superseded = {
            id(slot)
            for slots in self._items.values()
            for slot in slots
            if slot.part.kind == "call" and any(_extends(other, slot) for other in slots)
        }
        self.slots = {key: slot for key, slot in self.slots.items() if id(slot) not in superseded}
        return super().parts()


def _extends(longer: Slot, call: Slot) -> bool:
    same = (longer.part.kind, longer.part.tool) == (call.part.kind, call.part.tool)
    return same and len(longer.text()) > len(call.text()) and call.text() in longer.text()
