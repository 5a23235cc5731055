"""Replaces each match with its name in brackets, in a whole text or as it streams."""

from collections import Counter

from judgeguard.detect.detector import Detector


class Masker:
    """However a text is cut, what this releases adds up to the same. It holds back only what may become a match."""

    def __init__(self, detector: Detector) -> None:
        self._scan = detector.scan()
        self._held = ""
        # The place of `_held` in the whole text.
        self._released = 0
        self.counts: Counter[str] = Counter()

    @property
    def held(self) -> int:
        return len(self._held)

    def feed(self, piece: str, *, last: bool = False) -> str:
        """The masked text that can be released now. With `last`, all that is left."""
        self._held += piece
        parts, at = [], 0
        for span in self._scan.feed(piece, last=last):
            parts += [self._held[at : span.start - self._released], f"[{span.name}]"]
            at = span.end - self._released
            self.counts[span.name] += 1
        end = max(at, self._scan.settled - self._released)
        parts.append(self._held[at:end])
        self._held, self._released = self._held[end:], self._released + end
        return "".join(parts)


def mask(detector: Detector, text: str) -> str:
    return Masker(detector).feed(text, last=True)
