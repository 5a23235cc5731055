"""AWS's binary event stream, cut into whole frames that keep their bytes.

A frame is its length, its headers' length, a checksum of those, the headers, a payload, and a checksum of it all.
botocore's parser does not give a frame's bytes, and writes none. Tests fuzz this one against it.
"""

import base64
import struct
from binascii import crc32
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from judgeguard.wire import documents, sse
from judgeguard.wire.framing import Framing
from judgeguard.wire.refusal import Refusal

# How a frame reads for which the SDKs raise. Its words are Bedrock's, and not the model's.
FAILURE = ("error", b'{"type":"error"}')
_PRELUDE = struct.Struct(">III")
_OVERHEAD = _PRELUDE.size + 4
# The SDKs' own limits, in bytes.
_HEADERS, _PAYLOAD = 128 * 2**10, 24 * 2**20
# The size of a header's value by its type. Bytes and strings give their own.
_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
_BYTES, _STRING = 6, 7
# A stream repeats a few short blocks of headers.
_SHORT = 256


def _sealed(headers: bytes, payload: bytes) -> bytes:
    lengths = struct.pack(">II", _OVERHEAD + len(headers) + len(payload), len(headers))
    message = lengths + crc32(lengths).to_bytes(4) + headers + payload
    return message + crc32(message).to_bytes(4)


def _written(headers: Mapping[str, str]) -> bytes:
    encoded = ((name.encode(), value.encode(errors="replace")) for name, value in headers.items())
    return b"".join(bytes([len(name), *name, _STRING]) + len(value).to_bytes(2) + value for name, value in encoded)


def _event(name: str, payload: bytes) -> bytes:
    headers = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    return _sealed(_written(headers), payload)


def event(name: str, data: Any) -> bytes:
    return _event(name, sse.dump(data))


def chunks(*events: dict[str, Any]) -> bytes:
    """A model's own events, as InvokeModel wraps them."""
    return b"".join(_event("chunk", _wrapped(sse.dump(each))) for each in events)


def _wrapped(data: bytes) -> bytes:
    return b'{"bytes":"%b"}' % base64.b64encode(data)


def failure(refusal: Refusal) -> bytes:
    """An `exception` must be one of Bedrock's own, but an `error` may have any code. Some clients show its payload."""
    headers = {":message-type": "error", ":error-code": refusal.code, ":error-message": refusal.message}
    return _sealed(_written(headers), sse.dump({"code": refusal.code, "message": refusal.message}))


def _lengths(data: bytes | bytearray, start: int = 0) -> tuple[int, int]:
    """Of a frame and of its headers. Raises ValueError."""
    whole, headers, checksum = _PRELUDE.unpack_from(data, start)
    if crc32(data[start : start + 8]) != checksum or headers > _HEADERS:
        raise ValueError("not an event stream")
    if not 0 <= whole - headers - _OVERHEAD <= _PAYLOAD:
        raise ValueError("a frame's length is out of range")
    return whole, headers


def _opened(frame: bytes) -> tuple[bytes, bytes]:
    """Its headers and its payload. Raises ValueError."""
    if len(frame) < _OVERHEAD:
        raise ValueError("a frame is cut short")
    whole, headers = _lengths(frame)
    if whole != len(frame) or crc32(memoryview(frame)[:-4]) != int.from_bytes(frame[-4:]):
        raise ValueError("a frame does not match its checksum")
    return frame[_PRELUDE.size : _PRELUDE.size + headers], frame[_PRELUDE.size + headers : -4]


def _name(headers: bytes) -> str | None:
    """The event's type, or None for a failure. Raises ValueError."""
    strings: dict[str, str] = {}
    position = 0
    while position < len(headers):
        end = position + 1 + headers[position]
        if end >= len(headers):
            raise ValueError("a header is cut short")
        name, kind, start = headers[position + 1 : end].decode(), headers[end], end + 1
        if kind in (_BYTES, _STRING):
            start += 2
            position = start + int.from_bytes(headers[start - 2 : start])
        elif kind in _SIZES:
            position = start + _SIZES[kind]
        else:
            raise ValueError("a header has an unknown type")
        if position > len(headers) or name in strings:
            raise ValueError("a header is cut short or repeated")
        strings[name] = headers[start:position].decode() if kind == _STRING else ""
    return None if strings.get(":message-type") in ("error", "exception") else strings.get(":event-type", "")


_known_name = lru_cache(maxsize=32)(_name)


class Events(Framing):
    content_type = "application/vnd.amazon.eventstream"
    # The SDKs pass over an event whose type they do not know.
    keepalive = _event("keepalive", b"")

    def __init__(self) -> None:
        super().__init__()
        self._is_lost = False

    def feed(self, chunk: bytes) -> list[bytes]:
        buffer, frames, start = self.rest, [], 0
        buffer += chunk
        while len(buffer) - start >= _PRELUDE.size:
            # After a bad length no end can be found, so what comes is handed on as it is.
            end = len(buffer)
            try:
                end = end if self._is_lost else start + _lengths(buffer, start)[0]
            except ValueError:
                self._is_lost = True
            if end > len(buffer):
                break
            frames.append(bytes(buffer[start:end]))
            start = end
        del buffer[:start]
        return frames

    @staticmethod
    def parse(frame: bytes) -> tuple[str, bytes]:
        headers, payload = _opened(frame)
        name = (_known_name if len(headers) <= _SHORT else _name)(headers)
        return FAILURE if name is None else (name, payload)

    @staticmethod
    def with_data(original: bytes, data: bytes) -> bytes:
        return _sealed(_opened(original)[0], data)

    @staticmethod
    def mended(original: bytes, edited: bytes) -> bytes:
        try:
            headers = _opened(original)[0]
        except ValueError:
            return edited
        start = _PRELUDE.size + len(headers)
        return _sealed(headers, edited[start:-4]) if edited[_PRELUDE.size : start] == headers else edited


class Chunks(Events):
    """InvokeModel's stream, in which each of the model's own events is in base64."""

    hides_text = True

    @staticmethod
    def parse(frame: bytes) -> tuple[str, bytes]:
        name, payload = Events.parse(frame)
        if (name, payload) == FAILURE:
            return FAILURE
        if name != "chunk":
            # The SDKs drop it, so it must not be taken for a part of the reply.
            if payload.strip() not in (b"", b"{}"):
                raise ValueError("an event is no chunk")
            return name, b""
        document = documents.parse_reply(payload)
        if not isinstance(document, dict) or not isinstance(encoded := document.get("bytes"), str):
            raise ValueError("a chunk has no bytes")
        return name, base64.b64decode(encoded, validate=True)

    @staticmethod
    def with_data(original: bytes, data: bytes) -> bytes:
        return Events.with_data(original, _wrapped(data))
