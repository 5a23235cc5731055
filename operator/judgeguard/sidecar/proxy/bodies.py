"""Reads bodies within the limits."""

from aiohttp import StreamReader, web
from aiohttp.http import HttpProcessingError

from judgeguard.sidecar import limits
from judgeguard.wire.refusal import Refusal

# aiohttp undoes these as it reads.
ENCODINGS = ("identity", "gzip", "deflate")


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
