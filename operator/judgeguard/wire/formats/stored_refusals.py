"""A Responses client may refer by id to a refusal that the sidecar gave as a reply, which no provider has stored.

The refusal's id carries what it takes to go on from the response before it, so any replica can.
"""

import base64
import json
import re
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from judgeguard.api.base import Json
from judgeguard.wire.content import string
from judgeguard.wire.conversation import PLACEHOLDER, Edit

_RESPONSE = re.compile(r"resp_judgeguard[0-9a-f]{24}(?:_([\w-]+))?")
_MESSAGE = re.compile(r"msg_judgeguard[0-9a-f]{24}")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_Answered = list[tuple[Literal["function_call_output", "custom_tool_call_output"], str]]
# The response before the refused request, and the calls of that response which the request answered.
_LINK: TypeAdapter[tuple[str, _Answered]] = TypeAdapter(tuple[str, Annotated[_Answered, Field(max_length=1000)]])
# Worded as an agent shows the error, so that the turn before it is known to have been blocked.
_REFUSED = {"role": "assistant", "content": "[Refused by a guardrail. Error code: judge_blocked]"}


def link(request: Json) -> str:
    """The end of the id of a refusal of this request."""
    if not (previous := string(request.get("previous_response_id"))):
        return ""
    data = json.dumps([previous, _answered(request)], separators=(",", ":")).encode()
    return "_" + base64.urlsafe_b64encode(data).decode().rstrip("=")


def resolve(request: Json) -> list[Edit]:
    given = request.get("input")
    items = given if isinstance(given, list) else [{"role": "user", "content": given}] if given else []
    references = {index for index, item in enumerate(items) if _refers_to_refusal(item)}
    edits: list[Edit] = [(("input", index), _REFUSED) for index in references]
    if not (ours := _RESPONSE.fullmatch(string(request.get("previous_response_id")))):
        return edits
    try:
        previous, calls = _LINK.validate_json(base64.urlsafe_b64decode(ours[1] + "==")) if ours[1] else (None, [])
    except ValueError:
        return edits
    # The provider refuses to go on from a call that has no result.
    answered = set(_answered(request))
    results = [
        {"type": kind, "call_id": id_, "output": PLACEHOLDER} for kind, id_ in calls if (kind, id_) not in answered
    ]
    if results:
        edits = [(("input",), results + [_REFUSED if at in references else item for at, item in enumerate(items)])]
    return [*edits, (("previous_response_id",), previous)]


def _answered(request: Json) -> list[tuple[str, str]]:
    """The results in the request whose calls are not in it."""
    given = request.get("input")
    items = [item for item in given if isinstance(item, dict)] if isinstance(given, list) else []
    made = {string(item.get("call_id")) for item in items if item.get("type") not in _OUTPUTS}
    results = ((item["type"], string(item.get("call_id"))) for item in items if item.get("type") in _OUTPUTS)
    return [result for result in results if result[1] not in made]


def _refers_to_refusal(item: object) -> bool:
    return isinstance(item, dict) and item.keys() <= {"id", "type"} and bool(_MESSAGE.fullmatch(string(item.get("id"))))
