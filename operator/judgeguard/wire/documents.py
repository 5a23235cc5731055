"""Parses a body within the limits, and only JSON that every parser reads alike."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any

import jiter

from judgeguard.judge import surrogates
from judgeguard.wire import footprint
from judgeguard.wire.content import CONTENT_FIELDS, names
from judgeguard.wire.refusal import Refusal

# The JSON parser's own limit.
NESTING = 200
# Parsed, a body of tiny values takes twenty times its size.
JSON_TOKENS = 1_000_000
# Messages and the blocks in them, each of which takes some microseconds in which no other call is served.
ITEMS = 50_000
_NESTED_ITEMS = CONTENT_FIELDS | names(
    "tool_calls contents parts functionResponse function_response toolResponse tool_response"
)
_REPLY_ITEMS = _NESTED_ITEMS | names(
    "choices message delta response item part content_block result candidates functionCall function_call partialArgs "
    "partial_args groundingMetadata grounding_metadata groundingSupports grounding_supports"
)
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,\[{]', re.DOTALL)


def loads(data: bytes) -> Any:
    """Raises ValueError. Half of a surrogate pair is read as U+FFFD."""
    try:
        return loads_strictly(data)
    except ValueError as error:
        if "hex escape" not in str(error):
            raise
    return loads_strictly(surrogates.mend_json(data))


def loads_strictly(data: bytes) -> Any:
    """Raises ValueError. Parsers disagree on which of two equal keys counts, so one could hide text from the judge."""
    return jiter.from_json(data, catch_duplicate_keys=True, cache_mode="keys")


def parse_request(body: bytes) -> dict[str, Any]:
    if len(body) > JSON_TOKENS and next(islice(_TOKEN.finditer(body), JSON_TOKENS, None), None):
        raise Refusal("request_too_large", f"The request is past Judgeguard's limit of {JSON_TOKENS:,} JSON tokens.")
    try:
        document = loads(body)
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            message = f"The request is nested deeper than Judgeguard's limit of {NESTING} levels."
            raise Refusal("request_too_large", message) from error
        raise Refusal("invalid_request", f"The body is not valid JSON: {error!s:.200}.") from error
    if not isinstance(document, dict):
        raise Refusal("invalid_request", "The body must be one JSON object.")
    require_distinct_keys(document)
    return document


def parse_reply(data: bytes, load: Callable[[bytes], Any] = loads) -> Any:
    """A reply, or an event of one. Raises ValueError, also if reading it would take too much memory."""
    if len(data) <= 2 * ITEMS:
        return load(data)
    if not footprint.fits(data, footprint.LARGEST):
        raise ValueError("too large to read")
    document = load(data)
    if _has_many_items([document], _REPLY_ITEMS, token_ids=False):
        raise ValueError("too many blocks")
    return document


def require_few_items(
    request: dict[str, Any], body: bytes, fields: tuple[str, ...], *, token_ids: bool = False
) -> None:
    """With `token_ids`, a list of integers is not read one by one, and does not count."""
    # An item takes at least two bytes.
    if len(body) > 2 * ITEMS and _has_many_items([request.get(key) for key in fields], _NESTED_ITEMS, token_ids):
        raise too_many_items()


def too_many_items() -> Refusal:
    return Refusal("request_too_large", f"The request is past Judgeguard's limit of {ITEMS:,} messages and blocks.")


def _has_many_items(waiting: list[Any], nested: frozenset[str], token_ids: bool) -> bool:
    count = 0
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += [value[key] for key in nested & value.keys()]
        elif isinstance(value, list) and not (token_ids and all(type(item) is int for item in value)):
            if (count := count + len(value)) > ITEMS:
                return True
            waiting += value
    return False


def require_distinct_keys(fields: dict[str, Any]) -> None:
    """Servers written in Go read `Model` as `model`."""
    if len({key.casefold() for key in fields}) < len(fields):
        raise Refusal("invalid_request", "The body has two fields whose names differ only in case: remove one.")
