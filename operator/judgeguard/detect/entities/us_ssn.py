"""US Social Security numbers that could have been issued: written 3-2-4, or after a word such as "SSN"."""

import re

from stdnum.us import ssn

from judgeguard.detect.entities import surroundings
from judgeguard.detect.finder import Extent, Finder, Surrounded

_NAMED = re.compile(r"(?<![a-z])(ssns?|ss ?#|social|soc\.? sec|seguro social)")
_PRINTED = re.compile(rb"\d{3}( ?- ?|[ .])\d\d\1\d{4}")


def _confirm(candidate: Surrounded) -> Extent | None:
    before, text, after = candidate
    if before[-1:].isdigit() or after[:1].isdigit():
        return None
    # With dashes, a space sets it apart from the next number. Otherwise nothing does.
    apart = b"-" in text and not before.endswith((b"-", b".")) and not after.startswith((b"-", b"."))
    if not apart and (surroundings.number_precedes(before) or surroundings.number_follows(after)):
        return None
    evident = _PRINTED.fullmatch(text) and not surroundings.joined_to(before) and not after[:1].isalpha()
    if not evident and not _NAMED.search(surroundings.lowered(before)):
        return None
    return (0, len(text)) if ssn.is_valid(surroundings.digits_of(text)) else None


_NUMBER = r"\d{3}[ .-]{0,3}\d\d[ .-]{0,3}\d{4}|\d{3}[ -]\d{3}[ -]\d{3}|\d(?:[ -]\d){8}"
FINDERS = [Finder(_NUMBER, 20, _confirm, ahead=surroundings.NEXT_GROUP, skip=r"\d+(?:[ -]\d(?=\D))*")]
