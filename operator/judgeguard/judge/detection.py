"""A policy's detectors, as the first step of a check. No text keeps the event loop waiting."""

import time
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from judgeguard.api.base import seconds
from judgeguard.api.spec.detect import Detect
from judgeguard.judge import searches
from judgeguard.judge.check import Verdict

if TYPE_CHECKING:
    from judgeguard.detect.detector import Detector

# One match settles the verdict, so counting stops soon after this many.
MAX_COUNTED = 10_000
MAX_DETECTORS = 256
# In characters. A shorter text takes less time than handing it to a thread does.
_SHORT = 1024


def detector_of(detect: Detect) -> "Detector":
    """Raises ValueError for a pattern that admission would have refused."""
    # Here, so that a sidecar without detectors loads none of their libraries.
    from judgeguard.detect.detector import Detector

    return Detector(detect.entities, detect.words, [(pattern.name, pattern.regex) for pattern in detect.patterns])


def found(counts: Counter[str]) -> Verdict:
    if not counts:
        return Verdict("passed", 0.0, "Nothing matched.", decided_by="detector")
    matches = tuple(sorted(counts.items()))
    reason = f"Matched {', '.join(f'{name} ({count:,})' for name, count in matches)}."
    return Verdict("violated", 6.0, reason, decided_by="detector", matches=matches)


def not_valid(error: ValueError) -> Verdict:
    message = f"spec.detect is not valid ({error}): run judgeguard validate"
    return Verdict("error", error_kind="BadDetector", error=message, decided_by="detector")


def gave_up(characters: int, timeout: str) -> Verdict:
    """Not a Timeout, which onError may let through: padding a text must not get it past a detector."""
    message = f"the detectors could not read {characters:,} characters in {timeout}"
    return Verdict("error", error_kind="TooLarge", error=message, decided_by="detector")


class Detection:
    def __init__(self) -> None:
        # Each entry holds its settings, so their id cannot be reused while it is a key here.
        self._detectors: dict[int, tuple[Detect, Detector | ValueError]] = {}

    def load(self, detect: Detect) -> "Detector | ValueError":
        if id(detect) not in self._detectors:
            if len(self._detectors) >= MAX_DETECTORS:
                self._detectors.clear()
            try:
                self._detectors[id(detect)] = detect, detector_of(detect)
            except ValueError as error:
                self._detectors[id(detect)] = detect, error
        return self._detectors[id(detect)][1]

    async def check(self, detect: Detect, text: str, timeout: str) -> Verdict:
        """What the detectors alone make of the text."""
        if isinstance(detector := self.load(detect), ValueError):
            return not_valid(detector)
        counts: Counter[str] = Counter()
        count = partial(_count, detector, text, counts, time.monotonic() + seconds(timeout))
        if not await searches.run(count, len(text), short=_SHORT) and not counts:
            return gave_up(len(text), timeout)
        return found(counts)


def _count(detector: "Detector", text: str, counts: Counter[str], deadline: float) -> bool:
    """False if the time ran out."""
    from judgeguard.detect.detector import PIECE

    scan = detector.scan()
    for start in range(0, len(text), PIECE):
        if counts.total() >= MAX_COUNTED:
            break
        searches.give_way()
        if start and time.monotonic() > deadline:
            return False
        spans = scan.feed(text[start : start + PIECE], last=start + PIECE >= len(text), eager=False)
        counts.update(span.name for span in spans)
    return True
