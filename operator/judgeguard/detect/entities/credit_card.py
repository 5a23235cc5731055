"""Payment cards: 12 to 19 digits with Luhn's checksum, and either an issuer's prefix or a word such as "card"."""

import re

from stdnum import luhn

from judgeguard.detect.entities import surroundings
from judgeguard.detect.finder import Extent, Finder, Surrounded

_FEWEST_DIGITS = 12
_ISSUED = re.compile(
    r"4(\d{12}|\d{15}|\d{18})"  # Visa
    r"|(5[0-8]|6\d|35|8[12])\d{14,17}"  # Mastercard, Maestro, Discover, UnionPay, JCB, RuPay
    r"|2[2-7]\d{14}|220\d{14,16}"  # Mastercard, Mir
    r"|3[47]\d{13}|(1800|2131)\d{11}"  # American Express, older JCB
    r"|3[0689](\d{12}|\d{14})"  # Diners Club
    r"|(5018|5020|5038|5893|6304|6759|676[1-3])\d{8,11}"  # Short Maestro
    r"|(8600|9704|9792|9860)\d{12}"  # Uzcard, Napas, Troy, Humo
)
_NAMED = re.compile(
    r"(?<![a-z])(cards?|cc|ccn|pan|visa|amex|maestro|discover|diners|jcb|credit|debit|carte|carta|tarjeta|cartão)(?![a-z])"
    r"|(master|credit|debit)card|card_?n|karte|kaart|карт|カード|卡|카드"
)
# As printed on cards. Such a number is found among other numbers, too.
_PRINTED = re.compile(rb"\d+|\d{4}([ .-]{1,3})(\d{4}\1\d{4}\1\d{1,4}|\d{4}\1\d{4}\1\d{4}\1\d{1,3}|\d{6}\1\d{4,5})")
_SPACED = re.compile(rb"[\d -]+")
_FRACTION = re.compile(rb"\d\.")


def _confirm(candidate: Surrounded) -> Extent | None:
    before, text, after = candidate
    if before[-1:].isdigit() or (_FRACTION.fullmatch(before[-2:]) and text[:_FEWEST_DIGITS].isdigit()):
        return None
    alone = not surroundings.number_precedes(before)
    if not (alone or text[:4].isdigit()):
        return None
    ends = [end for end in surroundings.ends_of_groups(text) if end >= _FEWEST_DIGITS]
    return next(((0, end) for end in reversed(ends) if _is_card(before, text[:end], text[end:] + after, alone)), None)


def _is_card(before: bytes, text: bytes, after: bytes, alone: bool) -> bool:
    printed = _PRINTED.fullmatch(text)
    whole = alone and not surroundings.number_follows(after)
    if after[:1].isdigit() or not (printed or alone):
        return False
    digits = surroundings.digits_of(text)
    if len(digits) < _FEWEST_DIGITS or len(set(digits)) == 1:
        return False
    issued = _ISSUED.fullmatch(digits)
    # An unbroken number that touches letters is likely a part of a hash or an id.
    in_word = text.isdigit() and (surroundings.joined_to(before) or after[:1].isalpha())
    evident = issued and not in_word and (printed or (whole and _SPACED.fullmatch(text)))
    if not evident and not ((issued or whole or text.isdigit()) and _NAMED.search(surroundings.lowered(before))):
        return False
    return luhn.is_valid(digits)


_NUMBER = r"\d(?:[ \t\r\n._/-]{0,3}\d){11,18}"
FINDERS = [Finder(_NUMBER, 80, _confirm, ahead=surroundings.NEXT_GROUP, skip=r"\d+(?:[ .-]\d{1,3}(?=\D))*")]
