"""What one sidecar takes on. docs/reference/limits.md states each of these."""

from dataclasses import dataclass
from typing import Self

from judgeguard.wire.refusal import Refusal

MIB = 2**20
BODY_BYTES = 32 * MIB
BUFFERED_BYTES = 96 * MIB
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
            raise Refusal("request_too_large", f"Judgeguard's limit of {CALLS} calls in flight is reached.", retry=True)
        self._load.calls += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._load.calls -= 1
        self._load.buffered -= self._bytes

    def take(self, size: int) -> None:
        if self._load.buffered + size > BUFFERED_BYTES:
            message = f"The calls in flight hold more than Judgeguard's limit of {BUFFERED_BYTES // MIB} MiB."
            raise Refusal("request_too_large", message, retry=True)
        self._load.buffered += size
        self._bytes += size

    def take_if_spare(self, size: int) -> bool:
        """For what must refuse no call, and so leaves half of the limit to the others."""
        if spare := self._load.buffered + size <= BUFFERED_BYTES // 2:
            self.take(size)
        return spare

    def give_back(self, size: int) -> None:
        self._load.buffered -= size
        self._bytes -= size
