"""After a gap in the books, keeps the first sidecar that returns from spending what the others have yet to report."""

import asyncio
import time

# Sidecars retry within 5 s, and a replica learns of a new leader within 2 s. A relay waits for 8 s.
SECONDS = 7.0


class CatchUp:
    def __init__(self) -> None:
        # A new leader starts after a gap.
        self._until: float | None = None
        self._answered: set[str] = set()

    def note_gap(self) -> None:
        self._until = None

    async def wait(self, instance: str, *, shares_budget: bool) -> None:
        """A sidecar's first receipt is not held, as only that brings the report of what it spent during the gap."""
        now = time.monotonic()
        if self._until is None:
            self._until, self._answered = now + SECONDS, set()
        if shares_budget and now < self._until:
            if instance in self._answered:
                await asyncio.sleep(self._until - now)
            self._answered.add(instance)
