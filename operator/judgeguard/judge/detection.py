"""A policy's detectors, as the first step of a check. No text keeps the event loop waiting."""

import asyncio
import time
from collections import Counter
from typing import TYPE_CHECKING

from judgeguard.api.base import seconds
from judgeguard.api.spec.detect import Detect
from judgeguard.judge.check import Verdict

if TYPE_CHECKING:
    from judgeguard.detect.detector import Detector

# One match settles the verdict, so counting stops soon after this many.
MAX_COUNTED = 10_000
MAX_DETECTORS = 256
# In characters. A shorter text takes less time than handing it to a thread does.
_SHORT = 1024
# The seconds that short texts may take in one turn of the event loop.
_TURN = 0.005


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
        self._busy = 0.0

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
        if len(text) <= _SHORT and self._busy < _TURN:
            self._count_now(detector, text, counts)
        elif not await _count_in_thread(detector, text, counts, seconds(timeout)) and not counts:
            return gave_up(len(text), timeout)
        return found(counts)

    def _count_now(self, detector: "Detector", text: str, counts: Counter[str]) -> None:
        if not self._busy:
            asyncio.get_running_loop().call_soon(self._next_turn)
        started = time.perf_counter()
        counts.update(span.name for span in detector.find(text))
        self._busy += time.perf_counter() - started

    def _next_turn(self) -> None:
        self._busy = 0.0


async def _count_in_thread(detector: "Detector", text: str, counts: Counter[str], limit: float) -> bool:
    """A piece at a time, so that a check which is cancelled stops. False if the time ran out."""
    from judgeguard.detect.detector import PIECE

    scan, deadline = detector.scan(), time.monotonic() + limit
    for start in range(0, len(text), PIECE):
        if counts.total() >= MAX_COUNTED:
            break
        if start and time.monotonic() > deadline:
            return False
        spans = await asyncio.to_thread(
            scan.feed, text[start : start + PIECE], last=start + PIECE >= len(text), eager=False
        )
        counts.update(span.name for span in spans)
    return True
