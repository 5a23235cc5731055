"""A judge's HTTP reply, in any of the APIs, as one neutral shape."""

from dataclasses import dataclass
from typing import Any, NamedTuple

MAX_TOKEN_COUNT = 10**9


@dataclass(slots=True)
class Reply:
    model: str | None
    # The answer, without reasoning parts.
    text: str
    cut_off: bool
    # The provider's own safety filter stopped the call.
    filtered: bool
    # The model declined to answer.
    declined: bool = False
    # The likeliest first tokens, as the API lists them.
    top_logprobs: Any = None


class ErrorReply(NamedTuple):
    code: Any
    # The provider's own safety filter stopped the call.
    filtered: bool


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path, or None: a reply may have any shape."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def model_name(named: Any) -> str | None:
    return named[:256] if isinstance(named, str) and named else None


def text_of(content: Any) -> str:
    if isinstance(content, list):
        texts = (dig(part, "text") for part in content if dig(part, "type") == "text")
        return "".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


def token_count(body: Any, *path: str) -> int:
    count = dig(body, *path)
    return count if type(count) is int and 0 <= count <= MAX_TOKEN_COUNT else 0
