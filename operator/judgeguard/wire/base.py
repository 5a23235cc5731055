"""What the proxy needs from an API, and from each of its formats."""

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qs

from judgeguard.api.base import Json
from judgeguard.wire.conversation import Conversation, Edit, Part, Pointer, Turn
from judgeguard.wire.draft import Draft, StreamProgress
from judgeguard.wire.framing import Framing
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.routes import REMEMBERED, CallPath
from judgeguard.wire.statuses import STATUS, headers_of
from judgeguard.wire.usage import UsageReader


class WireFormat(ABC):
    """One way to call a model. The readers raise ValueError for a body of the wrong shape."""

    # Finds what the model wrote in a stream's events, to estimate tokens without parsing them.
    deltas: re.Pattern[bytes]
    framing: type[Framing]
    usage_reader = UsageReader
    # The fields of a request that hold its turns, whose number is limited before they are read.
    turn_fields: tuple[str, ...] = ("messages", "input")
    # False for a call that carries a conversation but gives no assistant's reply: none is judged, and none made up.
    replies = True
    # Whether the provider bills its tokens.
    metered = True
    # Whether the reply is a stream, where the route says so and the request does not.
    streamed: bool | None = None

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

    def at(self, path: CallPath) -> "WireFormat":
        """The format of a call to this path, where the query chooses among several."""
        return self

    def answering(self, request: Json) -> "WireFormat":
        """The format in which to refuse this request, where the refusal's id must tell what came before it."""
        return self

    def resolve_refusals(self, request: Json) -> list[Edit]:
        """For a request that refers by id to a reply of the sidecar's own, which the provider does not know."""
        return []

    def text_block(self, text: str) -> Json:
        """A block of a user's message, or of a tool's result."""
        return {"type": "text", "text": text}

    def placeholder(self, part: Part, at: Pointer, holder: Pointer) -> list[Edit] | None:
        """What takes a blocked part out of its message or result, where blocks do not name their type."""
        return None

    def models(self, request: Json) -> list[Any]:
        """Every model that the request may run on."""
        return [request["model"]] if "model" in request else []

    def streams(self, request: Json, path: CallPath) -> bool:
        return bool(request.get("stream")) if self.streamed is None else self.streamed


def bearer(key: str, sent: Container[str]) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"}


def named_models(request: Json) -> list[Any]:
    return [value for key, value in request.items() if key.lower() == "model"]


@dataclass(frozen=True, eq=False, kw_only=True)
class WireApi:
    """An upstream's API. Routes are patterns of `METHOD /path`, and one that is not listed is refused."""

    error: Callable[[Refusal], Json]
    # For SDKs that take the kind of an error, or whether to retry it, from its status or from headers of their own.
    error_status: Callable[[Refusal], int] = lambda refusal: STATUS[refusal.code]
    error_headers: Callable[[Refusal], dict[str, str]] = headers_of
    # Routes, without their method, whose callers expect the errors of another API.
    dialects: Mapping[str, "WireApi"] = field(default_factory=dict)
    # A segment that may follow the upstream's name in a base URL, and means nothing.
    idle_segment: str = ""
    judged: Mapping[str, WireFormat] = field(default_factory=dict)
    # These take no prompt but return a stored reply, which may be one that was blocked.
    fetched: Mapping[str, WireFormat] = field(default_factory=dict)
    embeddings: str | None = None
    # The parts of each input of a call to that route.
    read_inputs: Callable[[Json], list[list[Part]]] = lambda request: []
    # The fields of that call that hold its inputs, whose number is limited before they are read.
    input_fields: tuple[str, ...] = ("input",)
    # The models that it names in its body.
    input_models: Callable[[Json], list[Any]] = named_models
    # As `Conversation.labels`.
    input_labels: Callable[[Json], list[Part]] = lambda request: []
    harmless: tuple[str, ...] = ()
    # The headers that carry the upstream's key, given the names of those that the caller sent.
    key_headers: Callable[[str, Container[str]], dict[str, str]] = bearer
    # The models that a route names, for `allowedModels`. It is given the route decoded, in the caller's letter case.
    path_models: Callable[[str], list[str]] = lambda route: []
    # Whether a parameter in the query could change the request that was judged.
    alters_request: Callable[[str], bool] = lambda name: False
    # A header that only this API's clients send.
    telltale_header: str | None = None
    serves_tools: bool = False

    @lru_cache(maxsize=REMEMBERED)  # noqa: B019 - an API lives as long as the process
    def formats(self, method: str, path: CallPath) -> tuple[WireFormat | None, WireFormat | None]:
        """The route's format if it is judged, and its format if it is fetched."""
        line = f"{method} {path.route.lower()}"
        judged, fetched = (
            next((wire for route, wire in routes.items() if re.fullmatch(route, line)), None)
            for routes in (self.judged, self.fetched)
        )
        if judged or self.embeds(method, path):
            for name in filter(self.alters_request, parse_qs(path.query, keep_blank_values=True)):
                raise Refusal("invalid_request", f"Judgeguard reads only the body: take {name:.64} out of the query.")
        return judged and judged.at(path), fetched and fetched.at(path)

    def dialect(self, path: CallPath) -> "WireApi":
        return next((api for route, api in self.dialects.items() if re.fullmatch(route, path.route.lower())), self)

    def embeds(self, method: str, path: CallPath) -> bool:
        return bool(self.embeddings and re.fullmatch(self.embeddings, f"{method} {path.route.lower()}"))

    def is_harmless(self, method: str, path: CallPath) -> bool:
        return any(re.fullmatch(route, f"{method} {path.route}") for route in self.harmless)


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


def new_id(prefix: str) -> str:
    return f"{prefix}judgeguard{secrets.token_hex(12)}"
