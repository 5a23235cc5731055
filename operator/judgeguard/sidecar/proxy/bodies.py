"""Reads bodies within the limits."""

from collections.abc import AsyncIterator

from aiohttp import StreamReader, web
from aiohttp.http import HttpProcessingError

from judgeguard.sidecar import limits
from judgeguard.wire.refusal import Refusal

# aiohttp undoes these as it reads, a bounded piece at a time.
ENCODINGS = ("gzip", "deflate", "br", "zstd")
_BLANK = b" \t\r\n\xef\xbb\xbf"


async def read(stream: StreamReader, lease: limits.Lease, what: str, head: bytes = b"") -> bytes:
    chunks, size = [head] if head else [], len(head)
    while chunk := await stream.readany():
        size += len(chunk)
        if size > limits.BODY_BYTES:
            raise limits.too_large(what)
        lease.take(len(chunk))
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
        return await read(request.content, lease, "The request")
    except (web.RequestPayloadError, HttpProcessingError) as error:
        raise Refusal("invalid_request", "The body does not match its Content-Encoding or its length.") from error


async def after(head: bytes, stream: StreamReader) -> AsyncIterator[bytes]:
    yield head
    async for chunk in stream.iter_any():
        yield chunk
