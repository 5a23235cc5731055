"""Replaces each match with its name in brackets, in a whole text or as it streams. JSON stays valid."""

from collections import Counter, deque
from collections.abc import Sequence

from judgeguard.detect.detector import Detector, Span
from judgeguard.detect.json_text import JsonText, Token

_JOINED = 1024
# Its start, minus its end, its detector's place in the list, and its name.
_Match = tuple[int, int, int, str]


class Masker:
    """However a text is cut, what this releases adds up to the same. It holds back only what may become a match.

    Every detector reads the text as it was given, so none hides a part of another's match. The matches of `watchers`
    are only counted. Those of `wholes` are left alone, unless a part of one is masked: then all of it is.
    A text `in_blocks` is searched both block by block and joined, as a reader may see either.
    """

    def __init__(
        self,
        *detectors: Detector,
        wholes: Sequence[Detector] = (),
        watchers: Sequence[Detector] = (),
        in_blocks: bool = False,
    ) -> None:
        self._detectors, self._editing = [*detectors, *wholes, *watchers], len(detectors)
        # Text is held back for the detectors up to this one.
        self._holding = len(detectors) + len(wholes)
        self._reader = JsonText()
        self._scans = [detector.scan() for detector in self._detectors]
        self._joined = [detector.scan() for detector in self._detectors] if in_blocks else []
        # These places count characters as they are read, in which an escape is one.
        self._length = self._block = self._done = self._covered = 0
        self._counted = [0] * len(self._detectors)
        self._waiting: list[_Match] = []
        self._spans: deque[Span] = deque()
        self._named: Span | None = None
        self._tokens: deque[Token] = deque()
        # Where each stretch of the given text begins, and what takes its place, with whether that is the same.
        self._output: deque[tuple[int, str, bool]] = deque()
        # These count characters as they were given.
        self.given = self.settled = 0
        self.edited = False
        self._matches: list[Counter[str]] = [Counter() for _ in self._detectors]
        # For each detector, and then each watcher.
        self.matches = self._matches[: self._editing] + self._matches[self._holding :]

    @property
    def held(self) -> int:
        return self.given - self.settled

    @property
    def counts(self) -> Counter[str]:
        return sum(self.matches, Counter())

    def feed(self, piece: str, *, last: bool = False) -> str:
        """The masked text that can be released now. With `last`, all that is left."""
        self.add(piece, last=last)
        return self.take(self.given)

    def add(self, piece: str, *, last: bool = False, eager: bool = True) -> None:
        self.given += len(piece)
        self._search(self._reader.feed(piece, last=last), last, last, eager)
        self._settle()

    def end_block(self, gap: str = "") -> None:
        """`gap` is what a reader who joins the blocks puts between them."""
        self._search([*self._reader.feed("", last=True), Token("syntax", "", gap)], True, False, True)
        self._reader, self._block = JsonText(), self._length
        self._scans = [detector.scan() for detector in self._detectors]
        self._settle()

    def take(self, end: int) -> str:
        """What is settled, and not yet taken, of the text that was given up to `end`."""
        parts = []
        while self._output and self._output[0][0] < end:
            start, text, same = self._output.popleft()
            if same and start + len(text) > end:
                self._output.appendleft((end, text[end - start :], True))
                text = text[: end - start]
            parts.append(text)
        return "".join(parts)

    def _search(self, tokens: list[Token], ends_block: bool, last: bool, eager: bool) -> None:
        self._tokens += tokens
        text = "".join(token.read for token in tokens)
        self._length += len(text)
        for scans, offset, ends in ((self._scans, self._block, ends_block), (self._joined, 0, last)):
            for rank, scan in enumerate(scans):
                found = scan.feed(text, last=ends, eager=eager)
                self._waiting += [(offset + span.start, -offset - span.end, rank, span.name) for span in found]

    def _settle(self) -> None:
        places = [self._block + scan.settled for scan in self._scans[: self._holding]]
        settled = min([self._length, *places, *(scan.settled for scan in self._joined[: self._holding])])
        if has_wholes := self._holding > self._editing:
            settled = self._outside_wholes(settled)
        ready = sorted(match for match in self._waiting if match[0] < settled)
        self._waiting = [match for match in self._waiting if match[0] >= settled]
        touched = self._touched(ready) if has_wholes else ()
        for match in ready:
            start, minus_end, rank, name = match
            # Both ways of searching find most matches.
            if start >= self._counted[rank]:
                self._matches[rank][name] += 1
                self._counted[rank] = -minus_end
            if (rank < self._editing or match in touched) and -minus_end > self._covered:
                self._spans.append(Span(max(start, self._covered), -minus_end, name))
                self._covered = -minus_end
        while self._tokens and self._write_next(settled):
            pass

    def _outside_wholes(self, settled: int) -> int:
        """Whether such a match is masked is known only once all of it is settled."""
        for start, minus_end, rank, _ in sorted(self._waiting, reverse=True):
            if self._editing <= rank < self._holding and start < settled < -minus_end:
                settled = start
        return settled

    def _touched(self, ready: list[_Match]) -> set[_Match]:
        """The matches that overlap a masked one, directly or through each other."""
        runs: list[list[_Match]] = [[]]
        end = self._covered
        for match in (match for match in ready if match[2] < self._holding):
            if match[0] >= end:
                runs.append([])
            runs[-1].append(match)
            end = max(end, -match[1])
        # The first run goes on from a span that is masked already.
        masked = [runs[0], *(run for run in runs[1:] if any(match[2] < self._editing for match in run))]
        return {match for run in masked for match in run}

    def _write_next(self, settled: int) -> bool:
        token, start = self._tokens[0], self._done
        while self._spans and self._spans[0].end <= start:
            self._spans.popleft()
        span, end = self._spans[0] if self._spans else None, start + len(token.read)
        if token.kind == "text":
            end = min(end, settled if span is None else span.start if span.start > start else span.end)
            if end <= start:
                return False
        elif end > settled and token.kind != "syntax":
            return False
        raw = self._tokens.popleft().raw
        if rest := token.read[end - start :]:
            self._tokens.appendleft(Token("text", rest, rest))
            raw = raw[: end - start]
        if span is None or span.start >= end or token.kind == "syntax":
            self._keep(raw)
        elif span is not self._named or token.kind == "bare":
            self._output.append((self.settled, f"{token.quote}[{span.name}]{token.quote}", False))
            self._named, self.edited = span, True
        self._done, self.settled = end, self.settled + len(raw)
        return True

    def _keep(self, raw: str) -> None:
        """JSON has many short tokens, which would take far more memory one by one."""
        start, before, same = self._output[-1] if self._output else (0, "", False)
        if same and start + len(before) == self.settled and len(before) < _JOINED:
            self._output[-1] = start, before + raw, True
        else:
            self._output.append((self.settled, raw, True))


def mask(detector: Detector, text: str) -> str:
    return Masker(detector).feed(text, last=True)
