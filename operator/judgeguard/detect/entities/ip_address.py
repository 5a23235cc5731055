"""IPv4 and IPv6 addresses."""

import re
from ipaddress import IPv6Address

from judgeguard.detect.entities import surroundings
from judgeguard.detect.finder import Extent, Finder, Surrounded

_NOT_AFTER = re.compile(rb"(\d\.?|\b(v|ver\.?|version|section|release|build)[ :=\"]{0,4})\Z", re.IGNORECASE)
_GOES_ON = re.compile(rb"\.?\d")
# Slices such as 1::2, names such as a::b and fingerprints such as 0a:1b:2c have no group this long.
_LONG_GROUP = re.compile(rb"[0-9A-Fa-f]{4}")
_SHORT_GROUPS = r"(?:\w{0,3}:(?=(?:\w{0,3}:){3}))+"


def _confirm_v4(candidate: Surrounded) -> Extent | None:
    before, text, after = candidate
    if _GOES_ON.match(after) or any(int(part) > 255 for part in text.split(b".")) or _NOT_AFTER.search(before[-12:]):
        return None
    return 0, len(text)


def _confirm_v6(candidate: Surrounded) -> Extent | None:
    before, text, after = candidate
    if surroundings.joined_to(before) or after[:1].isalnum() or not _LONG_GROUP.search(text):
        return None
    # A colon may end the sentence.
    text = text if text.endswith(b"::") else text.removesuffix(b":")
    try:
        IPv6Address(text.decode())
    except ValueError:
        return None
    return (0, len(text)) if surroundings.digits_of(text) else None


FINDERS = [
    Finder(r"\d{1,3}(?:\.\d{1,3}){3}", 16, _confirm_v4, ahead=r"\.[0-9]", skip=".+"),
    Finder(r"[0-9A-Fa-f]{0,4}(?::[0-9A-Fa-f]{0,4}){2,7}(?:(?:\.\d{1,3}){3})?", 52, _confirm_v6, skip=_SHORT_GROUPS),
]
