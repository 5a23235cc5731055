"""Reads bodies within the limits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from aiohttp import StreamReader, web
from aiohttp.http import HttpProcessingError

from judgeguard.sidecar import limits
from judgeguard.wire.refusal import Refusal

# aiohttp undoes these as it reads, a bounded piece at a time.
ENCODINGS = ("gzip", "deflate", "br", "zstd")
_MALFORMED = (web.RequestPayloadError, HttpProcessingError)
_DISCARD_SECONDS = 5
_BLANK = b" \t\r\n\xef\xbb\xbf"


async def read(stream: StreamReader, lease: limits.Lease, what: str, head: bytes = b"", copies: int = 1) -> bytes:
    chunks, size = [head] if head else [], len(head)
    while chunk := await stream.readany():
        size += len(chunk)
        if size > limits.BODY_BYTES:
            raise limits.too_large(what)
        lease.take(copies * len(chunk))
        chunks.append(chunk)
    return b"".join(chunks)


async def read_head(stream: StreamReader) -> tuple[bytes, bytes]:
    """The start of a body, and the first byte in it that is not blank, if one comes soon enough."""
    head = first = b""
    while not first and len(head) < limits.SMALL_EVENT_BYTES and (chunk := await stream.read(1024)):
        head, first = head + chunk, chunk.lstrip(_BLANK)[:1]
    return head, first


async def read_request(request: web.BaseRequest, lease: limits.Lease) -> bytes:
    if (request.content_length or 0) > limits.BODY_BYTES:
        raise limits.too_large("The request")
    if ",".join(request.headers.getall("Content-Encoding", ())).lower() not in ("", "identity", *ENCODINGS):
        message = f"Send the body with no Content-Encoding, or with one of: {', '.join(ENCODINGS)}."
        raise Refusal("invalid_request", message)
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    try:
        return await read(request.content, lease, "The request", copies=1 + _has_large_window(request))
    except _MALFORMED as error:
        raise Refusal("invalid_request", "The body does not match its Content-Encoding or its length.") from error


async def read_document(request: web.BaseRequest, lease: limits.Lease) -> bytes:
    """A request that is about to be parsed."""
    body = await read_request(request, lease)
    lease.require_room_to_read(body)
    return body


async def discard_rest(request: web.BaseRequest, lease: limits.Lease) -> bool:
    """False if the connection of a refused request must be closed, or aiohttp would decode the rest with no limit."""
    if request.content.is_eof() or not _has_large_window(request):
        return True
    with lease.borrowing(limits.DISCARDED_BYTES) as granted, suppress(TimeoutError, *_MALFORMED):
        async with asyncio.timeout(_DISCARD_SECONDS):
            most = request.content.total_bytes + limits.DISCARDED_BYTES
            while granted and request.content.total_bytes < most and await request.content.readany():
                pass
    return request.content.is_eof()


def _has_large_window(request: web.BaseRequest) -> bool:
    """These decoders may keep a copy of all that they have given."""
    return request.headers.get("Content-Encoding", "").lower() in ("br", "zstd")


async def after(head: bytes, stream: StreamReader) -> AsyncIterator[bytes]:
    yield head
    async for chunk in stream.iter_any():
        yield chunk
