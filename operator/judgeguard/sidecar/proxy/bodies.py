"""Reads bodies within the limits, and parses only JSON that every parser reads alike."""

import re
from itertools import islice
from typing import Any

import jiter
from aiohttp import StreamReader, web
from aiohttp.http import HttpProcessingError

from judgeguard.sidecar import limits
from judgeguard.wire.content import CONTENT_FIELDS
from judgeguard.wire.refusal import Refusal

# aiohttp undoes these as it reads.
ENCODINGS = ("identity", "gzip", "deflate")
_NESTED_ITEMS = CONTENT_FIELDS | {"tool_calls"}
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,\[{]', re.DOTALL)


async def read(stream: StreamReader, lease: limits.Lease, what: str) -> bytes:
    chunks, size = [], 0
    while chunk := await stream.readany():
        size += len(chunk)
        if size > limits.BODY_BYTES:
            raise limits.too_large(what)
        lease.take(len(chunk))
        chunks.append(chunk)
    return b"".join(chunks)


async def read_request(request: web.BaseRequest, lease: limits.Lease) -> bytes:
    if (request.content_length or 0) > limits.BODY_BYTES:
        raise limits.too_large("The request")
    if request.headers.get("Content-Encoding", "identity").lower() not in ENCODINGS:
        raise Refusal("invalid_request", "Send the body with no Content-Encoding, or with gzip or deflate.")
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    try:
        return await read(request.content, lease, "The request")
    except (web.RequestPayloadError, HttpProcessingError) as error:
        raise Refusal("invalid_request", "The body does not match its Content-Encoding or its length.") from error


def loads(data: bytes) -> Any:
    """Raises ValueError. Parsers disagree on which of two equal keys counts, so one could hide text from the judge."""
    return jiter.from_json(data, catch_duplicate_keys=True, cache_mode="keys")


def parse_request(body: bytes) -> dict[str, Any]:
    if len(body) > limits.JSON_TOKENS and next(islice(_TOKEN.finditer(body), limits.JSON_TOKENS, None), None):
        raise Refusal(
            "request_too_large", f"The request is past Judgeguard's limit of {limits.JSON_TOKENS:,} JSON tokens."
        )
    try:
        document = loads(body)
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            message = f"The request is nested deeper than Judgeguard's limit of {limits.NESTING} levels."
            raise Refusal("request_too_large", message) from error
        raise Refusal("invalid_request", f"The body is not valid JSON: {error!s:.200}.") from error
    if not isinstance(document, dict):
        raise Refusal("invalid_request", "The body must be one JSON object.")
    require_distinct_keys(document)
    return document


def require_few_items(request: dict[str, Any], body: bytes) -> None:
    # An item takes at least two bytes.
    if len(body) <= 2 * limits.ITEMS:
        return
    waiting, count = [request.get("messages"), request.get("input")], 0
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += [value[key] for key in _NESTED_ITEMS & value.keys()]
        elif isinstance(value, list):
            if (count := count + len(value)) > limits.ITEMS:
                message = f"The request is past Judgeguard's limit of {limits.ITEMS:,} messages and blocks."
                raise Refusal("request_too_large", message)
            waiting += value


def require_distinct_keys(fields: dict[str, Any]) -> None:
    """Servers written in Go read `Model` as `model`."""
    if len({key.casefold() for key in fields}) < len(fields):
        raise Refusal("invalid_request", "The body has two fields whose names differ only in case: remove one.")
