"""The cases that a screen would meet, each with the embeddings of its pieces."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from judgeguard.api.model import JudgeIdentity
from judgeguard.api.spec.evaluation import Case
from judgeguard.judge.check import Embedded, JudgeError, Spend, Subject, TransientError
from judgeguard.judge.credentials import from_environment
from judgeguard.judge.http import new_session
from judgeguard.judge.screen.embeddings import batches_of, embed, estimated_tokens
from judgeguard.judge.screen.head import Vector
from judgeguard.judge.screen.pieces import MAX_PIECES
from judgeguard.judge.units import Pricing
from judgeguard.protocol.sidecar_config import Embedder
from judgeguard.tuning.left_out import PROBE, LeftOut, are_too_many
from judgeguard.tuning.purse import OutOfUnitsError

ATTEMPTS = 4
# In seconds. The first call may have to load the model.
TIMEOUT = 180
MAX_WAIT = 60


class Specimen(NamedTuple):
    case: Case
    subject: Subject
    pieces: list[str]
    # A held-out case has a call of its own, as it would in a pod, so its cost and time are measured.
    held_out: bool
    vectors: Sequence[Vector] = ()
    units: Decimal = Decimal(0)
    seconds: float = 0

    @property
    def violating(self) -> bool:
        return self.case.expected == "violating"


class Embedding:
    """Embeds specimens, and starts no call that could take `paid` past the limit."""

    def __init__(self, identity: JudgeIdentity, embedder: Embedder, limit: Decimal | None) -> None:
        self._identity, self._embedder, self._limit = identity, embedder, limit
        self._overrun = Decimal(1)
        self.paid = Spend()
        self.left_out: list[LeftOut] = []

    def price(self, specimens: Sequence[Specimen]) -> Decimal:
        return sum((self._estimate(_texts(batch)) for batch in _batches(specimens)), Decimal(0))

    async def run(self, specimens: Sequence[Specimen], on_call: Callable[[Decimal], None]) -> list[Specimen]:
        """Raises JudgeError if the embedder gives no embeddings."""
        done: list[Specimen] = []
        async with new_session() as session:

            async def call(texts: list[str]) -> Embedded:
                estimate, before = self._estimate(texts), self.paid.units
                if self._limit is not None and before + estimate * self._overrun > self._limit:
                    raise OutOfUnitsError
                try:
                    async with asyncio.timeout(TIMEOUT):
                        return await embed(session, from_environment, self._identity, self._embedder, texts, self.paid)
                except TimeoutError:
                    raise JudgeError("Timeout", f"the embedder did not answer within {TIMEOUT}s") from None
                finally:
                    self._overrun = max(self._overrun, (self.paid.units - before) / (estimate or 1))

            waiting = deque(_batches(specimens))
            while waiting:
                batch = waiting.popleft()
                try:
                    done += await self._embedded(batch, call)
                except JudgeError as error:
                    # If this fails too, the cause is no case.
                    await call([PROBE])
                    if len(batch) > 1:
                        waiting.extendleft([each] for each in reversed(batch))
                        continue
                    self.left_out.append(LeftOut(batch[0].case, str(error)))
                    if are_too_many(self.left_out, len(specimens)):
                        raise
                on_call(self.paid.units)
        if len({len(each.vectors[0]) for each in done}) > 1:
            raise JudgeError("BadVerdict", "the embedder's vectors differ in length from call to call")
        return done

    async def _embedded(
        self, batch: list[Specimen], call: Callable[[list[str]], Awaitable[Embedded]]
    ) -> list[Specimen]:
        for attempt in range(1, ATTEMPTS + 1):
            before, started = self.paid.units, time.monotonic()
            try:
                vectors = iter((await call(_texts(batch))).vectors)
                break
            except TransientError as error:
                if attempt == ATTEMPTS or not error.retry:
                    raise
                await asyncio.sleep(min(error.retry_after or attempt / 2, MAX_WAIT))
        units, seconds = self.paid.units - before, time.monotonic() - started
        return [
            each._replace(vectors=[next(vectors) for _ in each.pieces], units=units, seconds=seconds) for each in batch
        ]

    def _estimate(self, texts: Sequence[str]) -> Decimal:
        pricing, calls = Pricing(self._embedder.units), batches_of(self._identity, texts)
        return sum((pricing.units(estimated_tokens(batch), 0) for batch in calls), Decimal(0))


def _batches(specimens: Sequence[Specimen]) -> Iterator[list[Specimen]]:
    """None is larger than a sidecar's largest call, so an embedder that serves sidecars takes them all."""
    batch: list[Specimen] = []
    for each in specimens:
        if batch and (each.held_out or batch[0].held_out or len(_texts([*batch, each])) > MAX_PIECES):
            yield batch
            batch = []
        batch.append(each)
    if batch:
        yield batch


def _texts(batch: Sequence[Specimen]) -> list[str]:
    return [piece for each in batch for piece in each.pieces]
