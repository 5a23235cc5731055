"""Repeated search for one expression, in linear time, with the same result however the text arrives."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from judgeguard.detect.expressions import Expression, beginnings, compiled

# The most bytes before and after a candidate that may decide whether it is a match.
BEHIND = 64
AHEAD = 32
# One search tries at least this many places, as each call costs more than the bytes that it reads.
STRIDE = 1000

Extent = tuple[int, int]


class Surrounded(NamedTuple):
    """A candidate, with all that may be known about it. Each part is short, so `re` is safe on it."""

    before: bytes
    text: bytes
    # What the finder's `ahead` matches there, and one byte more unless the text ends.
    after: bytes


class Finder:
    """At each place, the expression sees `longest` bytes. Without that bound, `a*b|a` is quadratic even on RE2.

    `confirm` says which part of a candidate is a match. If none is, the search goes on after what `skip` matches at
    its start, or else after its first word: a table of numbers should not be tried anew at every digit.
    """

    def __init__(
        self,
        source: str,
        longest: int,
        confirm: Callable[[Surrounded], Extent | None] | None = None,
        *,
        ahead: str = "",
        skip: str = "(?!)",
    ) -> None:
        self._sources = source, f"(?:{ahead})?"
        self._longest = longest
        self._confirm = confirm
        self._skip = re.compile(f"(?s){skip}|[0-9A-Za-z]+|.".encode())
        self._ahead = re.compile(self._sources[1].encode())
        self._expression = compiled(source)

    @cached_property
    def beginnings(self) -> Expression:
        return beginnings(*self._sources)

    def surely_settled(self, data: bytes) -> int:
        """No later text changes what starts before this place."""
        return len(data) - self._longest - AHEAD - 1

    def settled(self, data: bytes, at: int) -> int:
        """The same, but as late as can be: where, from `at` on, a match may be under way."""
        found = self.beginnings.search(data, max(at, self.surely_settled(data)), len(data))
        return found.span()[0] if found else len(data)

    def find(self, data: bytes, at: int, stop: int) -> tuple[list[Extent], int]:
        """The matches that start from `at` and before `stop`, and the place to go on from."""
        extents = []
        while at < stop:
            last = min(at + max(self._longest, STRIDE), stop)
            found = self._expression.search(data, at, last + self._longest)
            start, end = found.span() if found else (last, last)
            if start >= last:
                at = last
                continue
            if end - start > self._longest:
                found = self._expression.match(data, start, start + self._longest)
                end = found.span()[1] if found else start
            if end == start:
                at = start + 1
            elif extent := self._confirmed(data, start, end):
                extents.append(extent)
                at = extent[1]
            else:
                at = _end_of(self._skip, data, start, end)
        return extents, at

    def _confirmed(self, data: bytes, start: int, end: int) -> Extent | None:
        if self._confirm is None:
            return start, end
        after = data[end : _end_of(self._ahead, data, end, end + AHEAD) + 1]
        part = self._confirm(Surrounded(data[max(start - BEHIND, 0) : start], data[start:end], after))
        return part and (start + part[0], start + part[1])


def _end_of(expression: re.Pattern[bytes], data: bytes, start: int, end: int) -> int:
    found = expression.match(data, start, end)
    return found.end() if found else start
