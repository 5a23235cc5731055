"""A quick answer while a judge is down."""

FAILURES_TO_OPEN = 5
PROBE_INTERVAL = 1.0


class Breaker:
    """Opens when several different texts fail in a row, so that one text which upsets the judge cannot open it.

    While it is open, one check in each interval goes through as a probe. Any answer closes it.
    """

    def __init__(self) -> None:
        self._failed: set[bytes] = set()
        self._next_probe = 0.0

    def admits(self, now: float) -> bool:
        if len(self._failed) < FAILURES_TO_OPEN:
            return True
        if now < self._next_probe:
            return False
        self._next_probe = now + PROBE_INTERVAL
        return True

    def answered(self) -> None:
        self._failed.clear()

    def failed(self, text: bytes, now: float) -> None:
        if len(self._failed) < FAILURES_TO_OPEN:
            self._failed.add(text)
            self._next_probe = now + PROBE_INTERVAL
