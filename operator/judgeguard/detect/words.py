"""A list of words and phrases: whole words, in any letter case."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable

from judgeguard.detect.expressions import MEBIBYTE, ExpressionError, compiled, literal
from judgeguard.detect.finder import Extent
from judgeguard.detect.spelling import CASELESS, Respelled

# Thai, Lao, Tibetan, Myanmar, Khmer, Chinese and Japanese have no spaces between words, nor Korean before particles.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ua4cf\uac00-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff]"
)
# The vowel and the last consonant of a Korean syllable, once it is decomposed.
_WITHIN_SYLLABLE = re.compile("[\u1161-\u11ff]")
_ASCII_WORD = re.compile(rb"[0-9a-z]+")


class Words:
    """Has the methods of a Finder, for text in the spelling CASELESS."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = {spelled for word in words if (spelled := _spelled(word))}
        self._sorted = sorted(self._words)
        self._sizes = sorted({len(word) for word in self._words}, reverse=True)
        self._longest = max(self._sizes, default=0)
        source = "|".join(literal(word.decode()) for word in self._sorted)
        self._expression = compiled(source, memory=8 * MEBIBYTE, longest=True)

    def surely_settled(self, data: bytes) -> int:
        return len(data) - self._longest

    def settled(self, data: bytes, at: int) -> int:
        for start in range(max(at, self.surely_settled(data)), len(data)):
            rest = data[start:]
            place = bisect_left(self._sorted, rest)
            if place < len(self._sorted) and self._sorted[place].startswith(rest) and _is_edge(data, start):
                return start
        return len(data)

    def find(self, data: bytes, at: int, stop: int) -> tuple[list[Extent], int]:
        extents = []
        while at < stop and (found := self._expression.search(data, at, stop + self._longest)):
            start, end = found.span()
            if start >= stop:
                break
            # Going on from the next word also finds a phrase that begins inside this one.
            rest_of_word = _ASCII_WORD.match(data, start)
            at = rest_of_word.end() if rest_of_word else start + 1
            if _is_edge(data, start):
                # "new york" is not in "new yorker", but "new" is.
                ends = (start + size for size in self._sizes if start + size <= end)
                if whole := next((to for to in ends if data[start:to] in self._words and _is_edge(data, to)), None):
                    extents.append((start, whole))
        return extents, max(at, stop)


def problems(words: list[str]) -> list[str]:
    """Each begins with the place in the list, if it has one."""
    if blank := [f"[{at}] has nothing visible in it: remove it" for at, word in enumerate(words) if not _spelled(word)]:
        return blank
    try:
        Words(words)
    except ExpressionError:
        return [" is too large: list fewer words, or shorter ones"]
    return []


def _spelled(word: str) -> bytes:
    text = Respelled(CASELESS)
    text.extend(word)
    return text.data.strip()


def _is_edge(data: bytes, at: int) -> bool:
    """Whether a word can begin or end here."""
    before = data[max(at - 4, 0) : at].decode(errors="ignore")[-1:]
    after = data[at : at + 4].decode(errors="ignore")[:1]
    if not (before and after):
        return True
    if _is_mark(after) or _WITHIN_SYLLABLE.match(after):
        return False
    in_word = (before.isalnum() or _is_mark(before)) and after.isalnum()
    return not in_word or bool(_UNSPACED.search(before + after))


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")
