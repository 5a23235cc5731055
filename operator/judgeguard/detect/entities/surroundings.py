"""What the text beside a candidate says about it."""

import re

_GROUP = re.compile(rb"[0-9]+")
_ESCAPES = (rb"\n", rb"\r", rb"\t")
_NUMBER_BEFORE = re.compile(rb"[0-9][ .-]\Z")
_NUMBER_AFTER = re.compile(rb"[ .-]?[0-9]")
# A finder that calls `number_follows` looks this far ahead.
NEXT_GROUP = "[ .-][0-9]"


def joined_to(before: bytes) -> bool:
    """Whether an ASCII letter or digit comes just before. The n of an escaped line break is neither."""
    return before[-1:].isalnum() and not before.endswith(_ESCAPES)


def number_precedes(before: bytes) -> bool:
    return bool(_NUMBER_BEFORE.search(before[-2:]))


def number_follows(after: bytes) -> bool:
    return bool(_NUMBER_AFTER.match(after))


def ends_of_groups(text: bytes) -> list[int]:
    return [group.end() for group in _GROUP.finditer(text)]


def digits_of(text: bytes) -> str:
    return b"".join(_GROUP.findall(text)).decode()


def lowered(text: bytes) -> str:
    return text.decode(errors="ignore").lower()
