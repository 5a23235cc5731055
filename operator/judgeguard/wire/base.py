"""What the proxy needs from a wire format."""

import re
import secrets
from abc import ABC, abstractmethod
from typing import Any

from judgeguard.api.base import Json
from judgeguard.wire.conversation import Conversation, Turn
from judgeguard.wire.draft import Draft, StreamProgress
from judgeguard.wire.refusal import Refusal


class WireFormat(ABC):
    """An API for calling a model. The readers raise ValueError for a body of the wrong shape."""

    # Finds what the model wrote in a stream's events, to estimate tokens without parsing them.
    deltas: re.Pattern[bytes]

    @abstractmethod
    def read_request(self, request: Json) -> Conversation: ...

    @abstractmethod
    def only_generates(self, request: Json) -> bool:
        """Whether a request, once read, is known to have the provider do nothing but write a reply."""

    @abstractmethod
    def read_reply(self, reply: Json) -> list[Turn]:
        """One turn for each choice."""

    @abstractmethod
    def draft(self) -> Draft: ...

    @abstractmethod
    def error_frame(self, refusal: Refusal) -> bytes:
        """Ends a stream in a way that makes the SDK raise."""

    @abstractmethod
    def reply(self, text: str, model: str) -> Json:
        """An assistant's reply that the sidecar gives in the model's place."""

    @abstractmethod
    def reply_frames(self, text: str, model: str, after: StreamProgress | None) -> bytes:
        """The same as a stream, or as the end of one that the client has read up to `after`."""

    def models(self, request: Json) -> list[Any]:
        """Every model that the request may run on."""
        return [request["model"]] if "model" in request else []


def is_plain(request: Json, fields: frozenset[str]) -> bool:
    """Whether it sets only these fields, and offers only tools that the agent runs itself."""
    tools = request.get("tools") or []
    return (
        all(key in fields or value is None or value is False for key, value in request.items())
        and isinstance(tools, list)
        and all(isinstance(tool, dict) and _is_the_agents(tool) for tool in tools)
    )


def _is_the_agents(tool: Json) -> bool:
    # Anthropic's need no type, but neither do the tools that Gemini runs.
    return tool.get("type") in ("function", "custom") or (tool.get("type") is None and "input_schema" in tool)


def strings_of(keys: str) -> re.Pattern[bytes]:
    """Matches the JSON strings under these keys. One that is not closed ends with its line."""
    return re.compile(rb'"(?:%b)": ?"((?:[^"\\\r\n]++|\\[^\r\n])*+)' % "|".join(keys.split()).encode())


def new_id(prefix: str) -> str:
    return f"{prefix}judgeguard{secrets.token_hex(12)}"


def openai_error(refusal: Refusal) -> Json:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    if refusal.status == 429:
        kind = "insufficient_quota"
    return {"error": {"message": refusal.message, "type": kind, "param": None, "code": refusal.code}}
