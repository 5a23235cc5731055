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
    # The provider's name for it, if a filter stopped the call or the model declined. It holds no content.
    safety_refusal: str | None = None
    reasoning: str = ""
    # The provider says that the answer does not fit the verdict's schema.
    off_schema: bool = False
    # The first token, and the likeliest ones in its place, each as {"token", "logprob"}.
    first_token: Any = None
    top_logprobs: Any = None


class ErrorReply(NamedTuple):
    code: Any
    # Begins with the field at fault, if one is named. It may quote the content or the key, so it is never shown.
    message: str = ""
    safety_refusal: str | None = None
    out_of_quota: bool = False
    # For the model's context window.
    too_long: bool = False
    # From an API that does not say so by its status.
    bad_key: bool = False
    # In seconds, from an API that says so in the body.
    retry_after: float | None = None
    # What to do about it, in our own words, where the provider's module knows.
    fix: str | None = None


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path, or None: a reply may have any shape."""
    try:
        for step in path:
            if value is None:
                break
            # Most of what is looked for is absent, and an exception costs several times what a look-up does.
            value = value.get(step) if type(value) is dict else value[step]
    except (LookupError, TypeError):
        return None
    return value


def model_name(named: Any) -> str | None:
    return named[:256] if isinstance(named, str) and named else None


def text_of(content: Any, kind: str = "text") -> str:
    """The text of a message's parts of one kind. A plain string is text."""
    if not isinstance(content, list):
        return content if isinstance(content, str) and kind == "text" else ""
    texts = (dig(part, kind) for part in content if dig(part, "type") == kind)
    # Mistral puts text parts inside a thinking part.
    return "".join(text if isinstance(text, str) else text_of(text) if kind != "text" else "" for text in texts)


def token_count(body: Any, *path: str) -> int:
    count = dig(body, *path)
    return count if type(count) is int and 0 <= count <= MAX_TOKEN_COUNT else 0
