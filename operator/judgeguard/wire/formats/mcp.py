"""MCP over streamable HTTP. The body is judged, never the headers that repeat it."""

from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire import blobs, content, documents, sse
from judgeguard.wire.base import WireApi
from judgeguard.wire.content import fields, names, string
from judgeguard.wire.conversation import Part, Pointer
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.statuses import STATUS

FRAMING = sse.EventStream
CALL = "tools/call"
# Stands for the method of a message that answers a request of the server's, such as an elicitation.
ANSWER = "answer to the server"
# These fetch the result of an earlier call.
RESULTS = names("tasks/result tasks/get")
# Gives a running tool the input that it asked for.
UPDATE = "tasks/update"
# Opens a stream of notices, in which a task's carries its result.
LISTEN = "subscriptions/listen"
# These bring text that is no tool's result. The Llm scope judges it once the agent gives it to a model.
OUT_OF_SCOPE = names("resources/read prompts/get skills/get completion/complete") | {ANSWER}
# Refusals that the model should read, as the tool's own error.
VERDICTS = names("judge_blocked judge_unavailable judge_budget_exhausted request_too_large")
_HARMLESS = names(
    "initialize ping server/discover tools/list prompts/list resources/list resources/templates/list "
    "resources/subscribe resources/unsubscribe resources/directory/read skills/list logging/setLevel tasks/list "
    "tasks/cancel"
)
_MESSAGE_FIELDS = names("jsonrpc id method params result error")
_CALL_FIELDS = names("name arguments task requestState _meta")
_TASK_FIELDS = names("taskId status createdAt lastUpdatedAt ttl ttlMs pollInterval pollIntervalMs")
_TASK_OUTCOMES = names("result error inputRequests")
_RESULT_FIELDS = _TASK_FIELDS | names("content structuredContent isError resultType requestState _meta task")
_NOTICE_FIELDS = names("progressToken level logger mode _meta")
_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


def method_of(message: Json) -> str:
    return ANSWER if "method" not in message and message.keys() & {"result", "error"} else string(message.get("method"))


def is_only_json_rpc(message: Json) -> bool:
    return message.keys() <= _MESSAGE_FIELDS


def is_harmless(method: str, message: Json) -> bool:
    if method == ANSWER:
        return not message.get("result")
    return method in _HARMLESS or method.startswith("notifications/")


def read_call(message: Json) -> Part:
    params = fields(message.get("params"))
    documents.require_distinct_keys(params)
    if not string(params.get("name")):
        raise ValueError("params.name must name a tool")
    part = content.call(params["name"], params.get("arguments") or None, ("params", "arguments"))
    return content.with_unknown(part, params, _CALL_FIELDS, ("params",), blobs.nothing)


def read_update(message: Json) -> list[Part]:
    """Nothing says which tool the task runs, and every policy covers a tool with no name."""
    params = fields(message.get("params"))
    documents.require_distinct_keys(params)
    call = content.with_unknown(content.call("", None), params, {"taskId", "_meta"}, ("params",), blobs.nothing)
    return [call] if call.text else []


def is_task_notice(message: Any) -> bool:
    return isinstance(message, dict) and string(message.get("method")).startswith("notifications/tasks")


def is_tool_result(message: Any) -> bool:
    if is_task_notice(message) or (isinstance(message, dict) and message.get("error")):
        return True
    result = message.get("result") if isinstance(message, dict) else message
    keys = {"content", "structuredContent", "inputRequests"}
    return result is not None and (not isinstance(result, dict) or bool(keys & set(result)))


def read_answer(message: Any, tool: str) -> list[Part]:
    """What the server says during a call: its result or error, or a notice or question on the way."""
    message = fields(message)
    parts = _result(fields(message.get("result")), ("result",))
    params = fields(message.get("params"))
    parts += (
        _result(params, ("params",))
        if is_task_notice(message)
        else content.unknown(params, _NOTICE_FIELDS, ("params",))
    )
    parts += content.unknown(message, {"jsonrpc", "id", "method", "params", "result"})
    return content.result(tool, parts, ())


def _result(result: Json, at: Pointer) -> list[Part]:
    parts = [part for block, place in content.placed(result, "content", at) for part in _block(block, place)]
    if (structured := result.get("structuredContent")) is not None:
        parts += content.raw(structured, (*at, "structuredContent"), blobs.inline_media)
    known = _RESULT_FIELDS
    # A finished task holds its tool's result.
    if isinstance(inner := result.get("result"), dict):
        parts += _result(inner, (*at, "result"))
        known |= {"result"}
    parts += content.unknown(result, known, at)
    meta = fields(result.get("_meta"))
    reserved = {key for key in meta if key.startswith("io.modelcontextprotocol/")}
    return parts + content.unknown(meta, reserved, (*at, "_meta"))


def _block(block: Json, at: Pointer) -> list[Part]:
    block = block | {"annotations": None}
    if block.get("type") != "resource":
        return content.read(block, at)
    resource = fields(block.get("resource"))
    media = [Part("media", "file", at=at)] if "blob" in resource else []
    return media + content.read_fields(resource, {"blob", "mimeType"}, (*at, "resource"))


def error(refusal: Refusal, request_id: Any = None) -> Json:
    code = -32603 if STATUS[refusal.code] >= 500 else -32600
    details = {"code": code, "message": refusal.message, "data": {"code": refusal.code}}
    return {"jsonrpc": "2.0", "id": request_id, "error": details}


def refused_call(refusal: Refusal, request_id: Any) -> Json:
    """A result, not a protocol error, so that the model reads why and can carry on."""
    result = {
        "content": [{"type": "text", "text": refusal.message}],
        "isError": True,
        "resultType": "complete",
        "_meta": {"judgeguard.dev/code": refusal.code},
    }
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def refused_task_frame(refusal: Refusal, notice: Json) -> bytes:
    """The notice with the refusal for what it said. The task ends only if that was its outcome or its question."""
    params = fields(notice.get("params"))
    task = {key: value for key, value in params.items() if key in _TASK_FIELDS} | {"statusMessage": refusal.message}
    if isinstance(meta := params.get("_meta"), dict) and _SUBSCRIPTION in meta:
        task["_meta"] = {_SUBSCRIPTION: meta[_SUBSCRIPTION]}
    if any(map(params.get, _TASK_OUTCOMES)):
        task |= {"status": "completed", "result": refused_call(refusal, None)["result"]}
    return sse.frame({"jsonrpc": "2.0", "method": notice["method"], "params": task}, "message")


def refusal_frame(refusal: Refusal, request_id: Any) -> bytes:
    return sse.frame((refused_call if refusal.code in VERDICTS else error)(refusal, request_id), "message")


API = WireApi(error=error, serves_tools=True)
