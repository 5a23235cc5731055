"""The memory that checks take, and the queues that keep their judge calls within it."""

import asyncio
from collections import deque
from sys import getsizeof

from judgeguard.guard.checks import Check
from judgeguard.judge.check import Subject
from judgeguard.judge.pacing.attempts import PARALLEL_PARTS
from judgeguard.judge.prompt import MAX_PART, MAX_SOURCES

# Of one call, so that a long history does not meet the judge's rate limit or use up the sockets.
PARALLEL_CHECKS = 64
# For the judge calls in flight. Long texts, and checks that nothing waits for, must not hold up the others.
SHORT_BYTES = 32 * 2**20
LONG_BYTES = 24 * 2**20
UNAWAITED_BYTES = 16 * 2**20
# Without their texts: a check and its decision, a task that waits its turn, and an HTTP call.
_CHECK = 640
_TASK = 2048
_CALL = 32 * 1024
# The hash by which a passage of history is remembered.
_PASSAGE = 48


def of_checks(checks: list[Check]) -> int:
    """Policies share their texts, so each counts once."""
    texts = {id(text): text for check in checks for text in _texts(check.subject)}
    places = {id(check.at): check.at for check in checks if len(check.at) > 1}
    size = sum(map(getsizeof, texts.values())) + _CHECK * len(checks) + _TASK * min(len(checks), PARALLEL_CHECKS)
    size += _PASSAGE * sum(len(check.passages) for check in checks)
    return size + sum(getsizeof(at) + sum(map(getsizeof, at)) for at in places.values())


def _texts(subject: Subject) -> tuple[str, ...]:
    return subject.content, subject.context, subject.tool or "", *subject.sources


class RoomQueue:
    """Room is given in the order in which it is asked for. One who needs more than there is goes alone."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._taken = 0
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    async def take(self, size: int) -> None:
        if not self._waiting and self._fits(size):
            self._taken += size
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((size, turn))
        try:
            await turn
        except asyncio.CancelledError:
            self.give_back(0 if turn.cancelled() else size)
            raise

    def give_back(self, size: int) -> None:
        self._taken -= size
        while self._waiting and (self._waiting[0][1].cancelled() or self._fits(self._waiting[0][0])):
            size, turn = self._waiting.popleft()
            if not turn.cancelled():
                self._taken += size
                turn.set_result(None)

    def _fits(self, size: int) -> bool:
        return not self._taken or self._taken + size <= self._size


class JudgeRoom:
    def __init__(self) -> None:
        self._short, self._long, self._unawaited = (
            RoomQueue(SHORT_BYTES),
            RoomQueue(LONG_BYTES),
            RoomQueue(UNAWAITED_BYTES),
        )

    def place(self, check: Check, *, awaited: bool) -> tuple[RoomQueue, int]:
        """The check's queue, and the most that its judge calls take at once."""
        subject, split_over = check.subject, check.policy.settings.split_over
        length = len(subject.content)
        parts = min(length // MAX_PART + 1, PARALLEL_PARTS)
        calls = PARALLEL_PARTS if split_over is not None and length > split_over else parts
        # A part is held as a string and as a request.
        text = getsizeof(subject.content) * min(length, parts * MAX_PART) // (length or 1) * 2
        beside = _CALL + check.policy.prompt_bytes + getsizeof(subject.context)
        if subject.sources:
            beside += min(sum(map(getsizeof, subject.sources)), 4 * MAX_SOURCES)
        queue = self._unawaited if not awaited else self._long if parts > 1 else self._short
        return queue, text + calls * beside
