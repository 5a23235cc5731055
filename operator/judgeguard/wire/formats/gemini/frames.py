"""Gemini's two ways to stream: server-sent events with `alt=sse`, and otherwise one JSON array that grows."""

import re

from judgeguard.api.base import Json
from judgeguard.wire import sse
from judgeguard.wire.framing import Framing

_BLANK = b" \t\r\n\xef\xbb\xbf"
_SSE_LINES = (b"data:", b":", b"event:", b"id:", b"retry:")
_REST_OF_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_UP_TO_MARK = re.compile(rb'(?:[^{}\]"]++|"(?:[^"\\]++|\\.)*+")*+', re.DOTALL)
_LEAD = re.compile(rb"[%b]*+[\[,]?\s*+" % _BLANK)


class Events(sse.EventStream):
    # Google's SDKs fail on a comment.
    keepalive = b"\n\n"

    @staticmethod
    def parse(frame: bytes) -> tuple[str, bytes]:
        """Google sends an error as bare JSON, so its SDK takes any line that is no field for a chunk."""
        lines = [line for line in frame.lstrip(_BLANK).splitlines() if line.strip()]
        bare = [line for line in lines if not line.startswith(_SSE_LINES)]
        if not bare:
            return sse.EventStream.parse(frame.lstrip(_BLANK))
        if bare != lines:
            raise ValueError("an event with bare JSON in it")
        return "", b"\n".join(bare)

    @staticmethod
    def chunk(data: Json) -> bytes:
        return sse.frame(data)

    @staticmethod
    def last(data: Json) -> bytes:
        # The JavaScript SDK raises only for an error that is bare, and clients of plain SSE see only one that is not.
        return sse.frame(data) + (sse.dump(data) + b"\n" if "error" in data else b"")


class Array(Framing):
    """A frame is an object with the bracket or comma before it, or the closing bracket."""

    content_type = "application/json"
    keepalive = b"\n"

    def __init__(self) -> None:
        super().__init__()
        self._scanned = self._depth = 0
        self._in_string = False

    def feed(self, chunk: bytes) -> list[bytes]:
        buffer, frames, start, at = self.rest, [], 0, self._scanned
        buffer += chunk
        while passed := (_REST_OF_STRING if self._in_string else _UP_TO_MARK).match(buffer, at):
            at = passed.end()
            # What a backslash escapes is in the next chunk.
            if (mark := bytes(buffer[at : at + 1])) in (b"", b"\\"):
                break
            at += 1
            if mark == b'"':
                self._in_string = not self._in_string
                continue
            self._depth = max(self._depth + (mark == b"{") - (mark == b"}"), 0)
            if not self._depth:
                frames.append(bytes(buffer[start:at]))
                start = at
        del buffer[:start]
        self._scanned = at - start
        return frames

    @staticmethod
    def parse(frame: bytes) -> tuple[str, bytes]:
        data = _LEAD.sub(b"", frame, count=1)
        # The word by which other streams say that they are complete.
        return "", b"[DONE]" if data == b"]" else data

    @staticmethod
    def with_data(original: bytes, data: bytes) -> bytes:
        return original[: original.index(b"{")] + data

    @staticmethod
    def opens(first: bytes) -> bool:
        return first == b"["

    @staticmethod
    def as_first(frames: bytes) -> bytes:
        return b"[" + frames.removeprefix(b",")

    @staticmethod
    def chunk(data: Json) -> bytes:
        return b"," + sse.dump(data)

    @staticmethod
    def last(data: Json) -> bytes:
        return Array.chunk(data) + b"]"
