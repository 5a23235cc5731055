"""The memory that it takes to read a JSON document, told from its bytes before any of it is spent."""

import re

# For a document that is not a request. A request has what the calls in flight leave.
LARGEST = 160 * 2**20
# In bytes, as CPython holds them: an object, a list, a number or a slot, and a string without its characters.
_NODES = {b"{": 190, b"[": 80, b",": 30}
_STRING_NODE = 60
# Text is parsed, may be written as JSON again, and is joined with its neighbours.
_COPIES = 3
_MOST_A_BYTE = 64
_LONG = 256
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BASE64 = re.compile(rb'"(data:[^,"]{0,200},)?[A-Za-z0-9+/=_-]++"')
_MEDIA_KEY = re.compile(rb'"(?:data|file_data|blob|result|b64_json)"\s*:\s*\Z')
_NOT_CONTINUATION = bytes(byte for byte in range(256) if not 0x80 <= byte < 0xC0)
_BELOW_FOUR_BYTES = bytes(range(0xF0))
_SURROGATE = re.compile(rb"\\u[dD][89abAB]")


def fits(data: bytes, room: int) -> bool:
    return len(data) * _MOST_A_BYTE <= room or of(data, room) <= room


def of(data: bytes, enough: int = LARGEST) -> int:
    """An estimate from above. It stops counting once it is past `enough`."""
    width, nodes, media, counted = _width(data), 0, 0, 0
    for string in _STRING.finditer(data):
        if (nodes := nodes + _STRING_NODE) > enough:
            return nodes
        start, end = string.span()
        if end - start > _LONG:
            nodes, counted = nodes + _marks(data, counted, start), end
            media += end - start if width > 1 and _is_media(data, start, end) else 0
    text = (_characters(data) if width > 1 else len(data)) - media
    return nodes + _marks(data, counted, len(data)) + width * (_COPIES * text + media)


def _is_media(data: bytes, start: int, end: int) -> bool:
    found = _BASE64.fullmatch(data, start, end)
    return bool(found and (found[1] or _MEDIA_KEY.search(data, max(start - 32, 0), start)))


def _marks(data: bytes, start: int, end: int) -> int:
    return sum(size * data.count(mark, start, end) for mark, size in _NODES.items())


def _width(data: bytes) -> int:
    """The bytes for each character of a string, which its widest character decides."""
    if data.isascii() and b"\\u" not in data:
        return 1
    return 4 if data.translate(None, _BELOW_FOUR_BYTES) or _SURROGATE.search(data) else 2


def _characters(data: bytes) -> int:
    escapes = data.count(b"\\u") - data.count(b"\\\\u")
    return len(data) - len(data.translate(None, _NOT_CONTINUATION)) - 5 * escapes
