"""Halves of surrogate pairs, which JSON can spell but UTF-8 cannot carry. JavaScript writes a clipped emoji so."""

import re
from typing import Any

import orjson

# In one body. Replacing each takes some memory.
LONE_HALVES = 100_000
_HIGH, _LOW = rb"\\u[dD][89abAB][0-9a-fA-F]{2}", rb"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_LONE = re.compile(rb"%b(?!%b)|%b(?<!%b.{6})" % (_HIGH, _LOW, _LOW, _HIGH))


def mend_json(data: bytes) -> bytes:
    """With U+FFFD for each lone half, so that nothing which hashes, records or sends the text meets one."""
    # No UTF-8 holds this byte, so it can stand for escaped backslashes, which begin no escape.
    if b"\xff" in data:
        return data
    return _LONE.sub(rb"\\ufffd", data.replace(b"\\\\", b"\xff"), LONE_HALVES).replace(b"\xff", b"\\\\")


def mend(text: str) -> str:
    """Joins halves that stand side by side, and puts U+FFFD for the others."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def loads(data: bytes | bytearray) -> Any:
    """Raises ValueError. Only what fails to parse is searched for lone halves."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        return orjson.loads(mend_json(bytes(data)))
