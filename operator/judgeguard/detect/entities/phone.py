"""Phone numbers: with a country code, in a form that little else has, or beside a word such as "phone"."""

import re

import phonenumbers

from judgeguard.detect.entities import surroundings
from judgeguard.detect.finder import Extent, Finder, Surrounded

_EXTENSION = r",? ?(?:[xX]|[eE]xt\.?|extension) ?[0-9]{1,6}"
_LABEL = r"(?i:[ (-]{1,3}(?:phone|tel|mobile|cell|fax|office|home|work)\b)"
_NAMED = re.compile(
    r"((?<![a-z])(tele?|ph|mob|cell|fax|call(s|ed|ing)?|dial|ring|text|sms|messages?|whatsapp|contact|reach(ed)?|mobile"
    r"|landline|hotline|handy|portable|móvil|celular|(my|his|her|our|your|their) number|(office|desk|home|work) ?:)"
    r"|phones?|tel[eé]fono?e?|téléphone|tél|телефон|тел|電話(番号)?|电话(号码)?|手机号?|携帯|전화(번호)?)"
    # Only such words may stand between: "call about order 12345678" names no phone.
    r"([\W_]{0,4}(me|us|him|her|them|back|at|on|to|is|was|my|number|nummer|num|no|nr|は|是)){0,4}[\W_]{0,6}\Z"
)
_NORTH_AMERICAN = re.compile(rb"((00)?1[ .-]?)?(\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}([.-])\d{3}\4)\d{4}(?![.-]?\d)")
_SPACED = re.compile(rb"(1 )?\d{3} \d{3}[ -]\d{4}")
# With the trunk prefix 0, or an area code in brackets.
_NATIONAL = re.compile(rb"0[1-9]\d{0,3}([ .-])\d{2,4}(\1\d{2,4}){1,3}|0[1-9]\d{3} \d{6}|\(\d{2,5}\) ?\d{3,5}[ -]?\d{4}")
_OTHER_NUMBER = re.compile(
    rb"((19|20)\d\d([./-])[01]?\d\3[0-3]?\d|[0-3]?\d([./-])[0-3]?\d\4(19|20)\d\d)(?!\d)"  # A date
    rb"|(\d{1,3}(\.\d{1,3}){3}|\d+\.\d\d?|\d{3}-\d\d-\d{4}|(19|20)\d\d ?- ?(19|20)\d\d)\Z"  # IP, sum, SSN, years
)
_EXTENDED = re.compile(_EXTENSION.encode())
_LABELLED = re.compile(_LABEL.encode())
_MOST_DIGITS = 15
# How many groups of digits after a number may belong to something else.
_STRAY_GROUPS = 3


def _confirm(candidate: Surrounded) -> Extent | None:
    before, text, after = candidate
    if text.startswith((b"+", b"(+")):
        end = None if before[-1:].isdigit() else _international(text, after) or _national(candidate)
    elif surroundings.joined_to(before) or (surroundings.number_precedes(before) and not before.endswith(b" ")):
        return None
    elif american := _NORTH_AMERICAN.match(text + after):
        end = american.end() if american.end() <= len(text) else None
    else:
        end = None if surroundings.number_precedes(before) else _national(candidate)
    if end is None:
        return None
    extension = _EXTENDED.match(text, end)
    # A bracket that the number does not close is the sentence's.
    return int(text.startswith(b"(") and b")" not in text[:end]), extension.end() if extension else end


def _international(text: bytes, after: bytes) -> int | None:
    number = _EXTENDED.split(text)[0]
    ends = surroundings.ends_of_groups(number)[: -1 if number == text and after[:1].isdigit() else None]
    for end in ends[: -_STRAY_GROUPS - 2 : -1]:
        digits = surroundings.digits_of(number[:end].replace(b"(0)", b""))
        if 7 < len(digits) <= _MOST_DIGITS and (parsed := _parsed(f"+{digits}")):
            reason = phonenumbers.is_possible_number_with_reason(parsed)
            if reason == phonenumbers.ValidationResult.IS_POSSIBLE:
                return end
    return None


def _national(candidate: Surrounded) -> int | None:
    before, text, after = candidate
    number = _EXTENDED.split(text)[0]
    bare = number if b")" in number else number.removeprefix(b"(")
    digits = surroundings.digits_of(number)
    if len(digits) > _MOST_DIGITS or after[:1].isalnum() or _OTHER_NUMBER.match(bare):
        return None
    if 10 <= len(digits) <= 12 and _NATIONAL.fullmatch(bare):
        return len(number)
    if _LABELLED.match(after) or _NAMED.search(surroundings.lowered(before)):
        return len(number)
    parsed = _parsed(digits, "US") if _SPACED.fullmatch(bare) else None
    return len(number) if parsed and phonenumbers.is_valid_number(parsed) else None


def _parsed(number: str, region: str | None = None) -> phonenumbers.PhoneNumber | None:
    try:
        return phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return None


_NUMBER = rf"\(?(?:\+ ?\(?)?\d(?:(?:[ ./-]| - | ?\(|\)[ .-]?)?\d){{6,17}}(?:{_EXTENSION})?"
_SHORT_GROUPS = r"\d+(?:[ .-]\d\d?(?=[ .-]\d\d?\D))*"
FINDERS = [Finder(_NUMBER, 96, _confirm, ahead=f"{_LABEL}|{surroundings.NEXT_GROUP}", skip=_SHORT_GROUPS)]
