"""A policy's detectors together: the spans that they find in a text, whole or in pieces."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import NamedTuple, get_args

from judgeguard.detect import patterns as user_patterns
from judgeguard.detect.finder import BEHIND, Extent, Finder
from judgeguard.detect.names import WORD, Entity
from judgeguard.detect.spelling import CASELESS, PLAIN, TYPED, Respelled, Spelling
from judgeguard.detect.words import Words

# A long text is respelled this many characters at a time, which bounds its memory and how long others wait.
PIECE = 4096
# Imported when a policy names them, as some load a library.
_MODULES: dict[Entity, str] = {
    "Secret": "secret",
    "CreditCard": "credit_card",
    "Iban": "iban",
    "Email": "email",
    "UsSsn": "us_ssn",
    "IpAddress": "ip_address",
    "Phone": "phone",
}


class Span(NamedTuple):
    """Counted in characters of the text as it was given."""

    start: int
    end: int
    name: str


class _Search(NamedTuple):
    name: str
    finder: Finder | Words
    spelling: Spelling


class Detector:
    """Holds nothing of any text, so threads may share it. `patterns` are pairs of a name and a valid expression."""

    def __init__(
        self, entities: Iterable[Entity] = (), words: Sequence[str] = (), patterns: Iterable[tuple[str, str]] = ()
    ) -> None:
        self._searches: list[_Search] = []
        for name, regex in patterns:
            # `\d` should find full-width digits, and a pattern that spells such characters out should find them too.
            finder = user_patterns.finder(regex)
            self._searches += [_Search(name, finder, TYPED), _Search(name, finder, PLAIN)]
        for entity in sorted(set(entities), key=get_args(Entity).index):
            module = import_module(f"judgeguard.detect.entities.{_MODULES[entity]}")
            self._searches += [_Search(entity, finder, PLAIN) for finder in module.FINDERS]
        if words:
            self._searches.append(_Search(WORD, Words(words), CASELESS))

    def scan(self) -> "Scan":
        return Scan(self._searches)

    def find(self, text: str) -> list[Span]:
        return self.scan().feed(text, last=True)


class Scan:
    """One text, fed in pieces. Its spans come in order, never overlap, and do not depend on where it was cut.

    Of matches that overlap, the one that starts first wins, then the longer, then a pattern before an entity before a
    word. What a loser covers beyond the winner is a span too, so that no part of any match is left out.
    """

    def __init__(self, searches: list[_Search]) -> None:
        self._searches = searches
        self._texts = {id(search.spelling): Respelled(search.spelling) for search in searches}
        # Where each search goes on, in bytes of the whole text in its spelling.
        self._places = [0] * len(searches)
        self._waiting: list[tuple[int, int, int]] = []
        self._length = 0
        self._covered = 0
        # Every span that starts before this character has been returned.
        self.settled = 0

    def feed(self, piece: str, *, last: bool = False, eager: bool = True) -> list[Span]:
        """The spans that no later text can change. Unless `eager`, those near the end may have to wait."""
        spans = []
        earlier = range(0, len(piece) - PIECE, PIECE)
        for start in earlier:
            spans += self._step(piece[start : start + PIECE], last=False, eager=False)
        return spans + self._step(piece[len(earlier) * PIECE :], last=last, eager=eager)

    def _step(self, piece: str, *, last: bool, eager: bool) -> list[Span]:
        self._length += len(piece)
        for text in self._texts.values():
            text.extend(piece)
        self.settled = self._length
        needed = {key: len(text.data) for key, text in self._texts.items()}
        done: tuple[Finder | Words, bytes, int] | None = None
        for rank, (_, finder, spelling) in enumerate(self._searches):
            text = self._texts[id(spelling)]
            # A pattern's two spellings are mostly the same bytes.
            if (task := (finder, text.data, self._places[rank] - text.offset)) != done:
                done, (extents, at) = task, _advance(*task, last=last, eager=eager)
            self._waiting += [(text.origin(start), -text.origin(end - 1) - 1, rank) for start, end in extents]
            self._places[rank] = text.offset + at
            self.settled = min(self.settled, text.origin(at))
            needed[id(spelling)] = min(needed[id(spelling)], at)
        for key, text in self._texts.items():
            text.forget(needed[key] - BEHIND)
        return self._resolved()

    def _resolved(self) -> list[Span]:
        ready = sorted(match for match in self._waiting if match[0] < self.settled)
        self._waiting = [match for match in self._waiting if match[0] >= self.settled]
        spans = []
        for start, minus_end, rank in ready:
            if -minus_end > self._covered:
                spans.append(Span(max(start, self._covered), -minus_end, self._searches[rank].name))
                self._covered = -minus_end
        return spans


def _advance(finder: Finder | Words, data: bytes, at: int, *, last: bool, eager: bool) -> tuple[list[Extent], int]:
    if last or not eager:
        return finder.find(data, at, len(data) if last else finder.surely_settled(data))
    extents = []
    while at < (stop := finder.settled(data, at)):
        found, at = finder.find(data, at, stop)
        extents += found
        if at == stop:
            break
    return extents, at
