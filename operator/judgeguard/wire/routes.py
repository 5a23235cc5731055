"""What a path leads to, and so how a call to it is guarded."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from judgeguard.api.base import Json
from judgeguard.api.spec.upstream import UpstreamApi
from judgeguard.wire import anthropic, mcp
from judgeguard.wire.base import WireFormat, openai_error
from judgeguard.wire.chat import Chat
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.responses import Responses

_CHAT, _RESPONSES = Chat(), Responses()
# The prefixes are optional, since either the upstream's URL or the caller's may hold them.
_OPENAI = r"(?:/openai)?(?:/v1|/deployments/[^/]+)?"
_STORED = r"/responses/(?!input_tokens$|compact$)[^/]+"
_OPENAI_JUDGED: list[tuple[re.Pattern[str], WireFormat]] = [
    (re.compile(rf"POST {_OPENAI}/chat/completions"), _CHAT),
    (re.compile(rf"POST {_OPENAI}/responses"), _RESPONSES),
]
_ANTHROPIC_JUDGED: list[tuple[re.Pattern[str], WireFormat]] = [
    (re.compile(r"POST (?:/v1)?/messages"), anthropic.Messages())
]
_FETCH = re.compile(rf"GET {_OPENAI}{_STORED}|POST {_OPENAI}{_STORED}/cancel")
_HARMLESS = re.compile(rf"(?:GET|HEAD) {_OPENAI}/models(?:/.+)?|DELETE {_OPENAI}{_STORED}")
_DEPLOYMENT = re.compile(r"/deployments/([^/]+)", re.IGNORECASE)
# Servers differ on what these mean, so a path that holds one may not lead where it seems to.
_AMBIGUOUS = re.compile(r"(?:^|/)\.{1,2}(?:/|$)|[\\%;?#\x00-\x20\x7f]")
# An agent calls the same few paths again and again.
_REMEMBERED = 64


class CallPath(NamedTuple):
    upstream: str
    # What follows the upstream's name: as it is sent on, and decoded for matching.
    raw: str
    route: str
    query: str

    @classmethod
    @lru_cache(maxsize=_REMEMBERED)
    def of(cls, target: str) -> "CallPath":
        path, _, query = target.partition("?")
        name, *segments = [segment for segment in path.split("/") if segment] or [""]
        raw = "".join(f"/{segment}" for segment in segments)
        route = "/" + "/".join(filter(None, unquote(raw).split("/")))
        return cls(name, raw + ("/" if segments and path.endswith("/") else ""), route, query)

    def require_plain(self) -> None:
        if _AMBIGUOUS.search(self.route):
            raise Refusal("invalid_request", "The path must have no dot segments, and none of \\ % ; ? # or spaces.")

    def deployments(self) -> list[str]:
        return _DEPLOYMENT.findall(self.route)


@lru_cache(maxsize=_REMEMBERED)
def judged(api: UpstreamApi, method: str, path: CallPath) -> WireFormat | None:
    line = f"{method} {path.route.lower()}"
    routes = _ANTHROPIC_JUDGED if api == "Anthropic" else _OPENAI_JUDGED
    return next((wire for pattern, wire in routes if pattern.fullmatch(line)), None)


def fetched(api: UpstreamApi, method: str, path: CallPath) -> WireFormat | None:
    """Routes that take no prompt but return a stored reply, which may be one that was blocked."""
    return _RESPONSES if api != "Anthropic" and _FETCH.fullmatch(f"{method} {path.route.lower()}") else None


def harmless(method: str, path: CallPath) -> bool:
    return _HARMLESS.fullmatch(f"{method} {path.route}") is not None


def error_body(api: UpstreamApi, refusal: Refusal) -> Json:
    if api == "MCP":
        return mcp.error(refusal)
    return anthropic.error(refusal) if api == "Anthropic" else openai_error(refusal)


def without_prefix(path: CallPath) -> str:
    """So that /embeddings names that route of OpenAI and of Azure alike."""
    return re.sub(rf"^{_OPENAI}(?=/)", "", path.route)
