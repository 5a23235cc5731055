"""Server-sent events, cut into whole frames that keep their bytes."""

import json
import re
from typing import Any

from judgeguard.wire.framing import Framing

_END = re.compile(rb"(?>\r\n|\n|\r){2}")
_PLAIN_END = re.compile(rb"\n\n")
_BOM = b"\xef\xbb\xbf"


class EventStream(Framing):
    content_type = "text/event-stream"
    keepalive = b": keepalive\n\n"

    def feed(self, chunk: bytes) -> list[bytes]:
        buffer = self.rest
        resume = max(len(buffer) - 3, 0)
        buffer += chunk
        pattern = _END if buffer.find(b"\r", resume) >= 0 else _PLAIN_END
        frames, start = [], 0
        for match in pattern.finditer(buffer, resume):
            frames.append(bytes(buffer[start : match.end()]))
            start = match.end()
        del buffer[:start]
        return frames

    @staticmethod
    def parse(frame: bytes) -> tuple[str, bytes]:
        name, data, foreign = "", [], False
        # A chunk that ends between CR and LF leaves the LF to the next frame.
        for line in frame.lstrip(b"\r\n").removeprefix(_BOM).splitlines():
            field, _, value = line.partition(b":")
            if field == b"data":
                data.append(value.removeprefix(b" "))
            elif field == b"event":
                name = value.decode().strip()
            elif field not in (b"", b"id", b"retry"):
                foreign = True
        # Clients pass over a field that they do not know, and read the event's data.
        if foreign and not data:
            raise ValueError("not an event stream")
        return name, b"\n".join(data)

    @staticmethod
    def with_data(original: bytes, data: bytes) -> bytes:
        """A frame with other data, and the name and id that it had."""
        lines = original.lstrip(b"\r\n").removeprefix(_BOM).splitlines()
        kept = [line for line in lines if line.startswith((b"event:", b"id:", b"retry:"))]
        return b"\n".join([*kept, *(b"data: " + line for line in data.splitlines())]) + b"\n\n"


def dump(data: Any) -> bytes:
    # It may repeat an upstream's item, with half of a surrogate pair in it.
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def frame(data: Any, name: str | None = None) -> bytes:
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + dump(data) + b"\n\n"


def named(*events: dict[str, Any]) -> bytes:
    """Frames whose event name is their data's type."""
    return b"".join(frame(event, event["type"]) for event in events)
