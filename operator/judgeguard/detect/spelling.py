"""A text respelled for searching, with the way back from each byte to the character that was typed."""

import re
import unicodedata
from collections.abc import Callable
from itertools import chain, count, repeat

_REMEMBERED = 8192
# Besides the category Cf: the grapheme joiner, Hangul fillers and variation selectors.
_INVISIBLE = re.compile("[\u034f\u115f\u1160\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_LOOKALIKES = {"\u2212": "-", "\u2043": "-", "\u2018": "'", "\u2019": "'"}
_ASCII_SPACES = bytes.maketrans(b"\t\n\v\f\r\x1c\x1d\x1e\x1f", b" " * 9)
_MORE_SPACES = re.compile(rb"(?<= ) +")


class Spelling(dict[str, bytes]):
    """Each character's UTF-8, whatever stands beside it, so that cutting a text changes nothing."""

    def __init__(
        self, respell: Callable[[str], str], of_ascii: Callable[[bytes], bytes] = bytes, *, single_spaces: bool = False
    ) -> None:
        self._respell = respell
        self.of_ascii = of_ascii
        self.single_spaces = single_spaces

    def __missing__(self, character: str) -> bytes:
        if len(self) >= _REMEMBERED:
            self.clear()
        lone_surrogate = "\ud800" <= character <= "\udfff"
        self[character] = spelled = self._respell("\ufffd" if lone_surrogate else character).encode()
        return spelled


def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or _INVISIBLE.match(character):
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if category in ("Zs", "Pd"):
        return " " if category == "Zs" else "-"
    # Not every compatible form: a footnote's raised digit is no part of the number before it.
    if unicodedata.decomposition(character).startswith(("<wide>", "<font>")):
        return unicodedata.normalize("NFKC", character)
    return _LOOKALIKES.get(character, character)


def _caseless(character: str) -> str:
    if character.isspace():
        return " "
    # Turkish pairs its two letters i otherwise than English does.
    if character in "\u0130\u0131":
        return "i"
    # A sign such as the trade mark's would turn into letters, and join the word before it.
    form: str = _plain(character)
    if character.isalpha() or unicodedata.category(character) == "Nl":
        form = unicodedata.normalize("NFKD", form)
    return unicodedata.normalize("NFD", form.casefold())


TYPED = Spelling(str)
# Digits, spaces, dashes and full-width forms are ASCII, and invisible characters are gone.
PLAIN = Spelling(_plain)
CASELESS = Spelling(_caseless, lambda data: data.lower().translate(_ASCII_SPACES), single_spaces=True)


class Respelled:
    """The end of a growing text, in one spelling."""

    def __init__(self, spelling: Spelling) -> None:
        self._spelling = spelling
        self._characters = 0
        self._origins: list[int] = []
        self.data = b""
        # How many bytes before `data` have been forgotten.
        self.offset = 0

    def extend(self, text: str) -> None:
        if text.isascii():
            data = self._spelling.of_ascii(text.encode())
            origins = list(range(self._characters, self._characters + len(text)))
        else:
            spelled = list(map(self._spelling.__getitem__, text))
            data = b"".join(spelled)
            origins = list(chain.from_iterable(map(repeat, count(self._characters), map(len, spelled))))
        self._characters += len(text)
        data, kept = self.data + data, len(self.data)
        first = kept
        if self._spelling.single_spaces:
            for spaces in _MORE_SPACES.finditer(data, first):
                self._origins += origins[kept - first : spaces.start() - first]
                kept = spaces.end()
            data = _MORE_SPACES.sub(b"", data)
        self._origins += origins[kept - first :]
        self.data = data

    def origin(self, at: int) -> int:
        """The character of the whole text that `data[at]` came from, or the next one to come."""
        return self._origins[at] if at < len(self._origins) else self._characters

    def forget(self, size: int) -> None:
        if size > 0:
            self.data = self.data[size:]
            del self._origins[:size]
            self.offset += size
