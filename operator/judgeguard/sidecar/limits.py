"""What one sidecar takes on. docs/reference/limits.md states each of these."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from judgeguard.wire import footprint
from judgeguard.wire.refusal import Refusal

MIB = 2**20
BODY_BYTES = 32 * MIB
BUFFERED_BYTES = 96 * MIB
# What is buffered, the calls themselves, and the reading of one request, during which no other call is served.
WORKING_BYTES = 192 * MIB
CALL_BYTES = 40 * 1024
# Each connection takes in this much ahead of the call that reads it.
READ_AHEAD_BYTES = 32 * 1024
# What piles up behind a caller that has stopped reading its stream.
STALLED_BYTES = MIB
# Of a refused request in zstd or br, so that its sender can finish and read the refusal.
DISCARDED_BYTES = 16 * MIB
# In seconds.
BUSY_RETRY_AFTER = 2
# An unfinished event counts as buffered only past this, so that a full sidecar does not end ordinary streams.
SMALL_EVENT_BYTES = 16 * 1024
CALLS = 2048
# A larger reply is not kept for its usage, which is then estimated.
METERED_BYTES = 4 * MIB
# For each signal.
EXPORT_BACKLOG_BYTES = 8 * MIB
RECORD_BACKLOG_BYTES = 16 * MIB


def too_large(what: str) -> Refusal:
    return Refusal("request_too_large", f"{what} is larger than Judgeguard's limit of {BODY_BYTES // MIB} MiB.")


def _busy(cause: str) -> Refusal:
    message = f"The Judgeguard sidecar is busy: {cause}. Try again shortly, or spread the calls over more pods."
    return Refusal("sidecar_busy", message, retry=True, retry_after=BUSY_RETRY_AFTER)


def _no_room(limit: int, *, even_alone: bool) -> Refusal:
    if not even_alone:
        return _busy("the calls in flight hold all of its memory")
    message = f"The call needs more than Judgeguard's limit of {limit // MIB} MiB of memory: send less text at once."
    return Refusal("request_too_large", message)


@dataclass(slots=True)
class Load:
    """What all the calls in flight hold."""

    calls: int = 0
    buffered: int = 0


class Lease:
    """One call's share of the load, given back when the call ends."""

    def __init__(self, load: Load) -> None:
        self._load = load
        self._bytes = 0

    def __enter__(self) -> Self:
        if self._load.calls >= CALLS:
            raise _busy(f"it has {CALLS:,} calls in flight")
        self._load.calls += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._load.calls -= 1
        self._load.buffered -= self._bytes

    def take(self, size: int) -> None:
        if self._load.buffered + size > BUFFERED_BYTES:
            raise _no_room(BUFFERED_BYTES, even_alone=self._bytes + size > BUFFERED_BYTES)
        self._load.buffered += size
        self._bytes += size

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        self.take(size)
        try:
            yield
        finally:
            self.give_back(size)

    def require_room_to_read(self, body: bytes) -> None:
        if not footprint.fits(body, self._working_room()):
            alone = WORKING_BYTES - self._bytes - CALL_BYTES
            raise _no_room(WORKING_BYTES, even_alone=not footprint.fits(body, alone))

    @contextmanager
    def borrowing(self, size: int) -> Iterator[bool]:
        """For a call that is past refusing, and may go over what is buffered. Gives whether there was room."""
        granted = size <= self._working_room()
        taken = size if granted else 0
        self._load.buffered += taken
        try:
            yield granted
        finally:
            self._load.buffered -= taken

    @contextmanager
    def working(self, size: int) -> Iterator[None]:
        with self.borrowing(size) as granted:
            if not granted:
                raise _no_room(WORKING_BYTES, even_alone=size > WORKING_BYTES - self._bytes - CALL_BYTES)
            yield

    def _working_room(self) -> int:
        return WORKING_BYTES - self._load.buffered - self._load.calls * CALL_BYTES

    def take_if_spare(self, size: int) -> bool:
        """For what must refuse no call, and so leaves half of the limit to the others."""
        if spare := self._load.buffered + size <= BUFFERED_BYTES // 2:
            self.take(size)
        return spare

    def give_back(self, size: int) -> None:
        self._load.buffered -= size
        self._bytes -= size
