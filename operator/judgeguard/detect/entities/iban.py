"""International bank account numbers: the country's length and structure, and the checksum."""

import re
from functools import cache

from stdnum import iban, numdb

from judgeguard.detect.entities import surroundings
from judgeguard.detect.finder import Extent, Finder, Surrounded

_CHARACTER = re.compile(rb"[0-9A-Za-z]")


@cache
def _length(country: str) -> int:
    """Zero for two letters that name no country with IBANs."""
    structure = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, re.findall(r"\d+", structure))) if structure else 0


def _confirm(candidate: Surrounded) -> Extent | None:
    before, text, after = candidate
    length = _length(text[:2].decode().upper())
    if not length or (surroundings.joined_to(before) and before[-4:].lower() != b"iban"):
        return None
    characters = list(_CHARACTER.finditer(text))[:length]
    end = characters[-1].end()
    if len(characters) < length or (text + after)[end : end + 1].isalnum():
        return None
    number = b"".join(character[0] for character in characters).decode()
    # A mistake in a national check digit leaves the number as private as it was.
    return (0, end) if iban.is_valid(number, check_country=False) else None


# Small letters and a space would make a candidate of "in 20 minutes".
FINDERS = [Finder(r"(?:[A-Z]{2}[ -]|[A-Za-z]{2})\d\d(?:[ \t\r\n.-]{0,2}[0-9A-Za-z]){11,30}", 100, _confirm)]
