"""Large bodies go out a slice at a time, since a transport copies what it is given and holds it until it is read."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import aiohttp
import orjson
from aiohttp.abc import AbstractStreamWriter

SLICE = 64 * 1024
_CHARACTERS = SLICE // 8


def cut(data: bytes | bytearray) -> Iterator[memoryview]:
    view = memoryview(data)
    return (view[start : start + SLICE] for start in range(0, len(view), SLICE))


def of_json(value: Any) -> Iterator[bytes]:
    """The value as JSON, in pieces of about a slice."""
    gathered = bytearray()
    for piece in _encoded(value):
        gathered += piece
        if len(gathered) >= SLICE // 4:
            yield bytes(gathered)
            gathered.clear()
    yield bytes(gathered)


def _encoded(value: Any) -> Iterator[bytes]:
    if isinstance(value, str) and len(value) > _CHARACTERS:
        yield b'"'
        yield from (orjson.dumps(value[at : at + _CHARACTERS])[1:-1] for at in range(0, len(value), _CHARACTERS))
        yield b'"'
    elif isinstance(value, dict) and value:
        for index, (key, item) in enumerate(value.items()):
            yield b"%b%b:" % (b"," if index else b"{", orjson.dumps(key))
            yield from _encoded(item)
        yield b"}"
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield b"," if index else b"["
            yield from _encoded(item)
        yield b"]"
    else:
        yield orjson.dumps(value)


class Pieces(aiohttp.Payload):
    """A body with a Content-Length that is never in memory whole. `pieces` gives the same bytes each time."""

    _autoclose = True

    def __init__(self, pieces: Callable[[], Iterable[bytes | memoryview]], content_type: str) -> None:
        super().__init__(pieces, content_type=content_type)
        self._size = sum(map(len, pieces()))

    async def write(self, writer: AbstractStreamWriter) -> None:
        for piece in self._value():
            await writer.write(piece)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return b"".join(self._value()).decode(encoding, errors)


def payload(data: bytes) -> bytes | Pieces:
    return data if len(data) <= SLICE else Pieces(lambda: cut(data), "application/octet-stream")
