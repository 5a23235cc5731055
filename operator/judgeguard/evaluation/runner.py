"""Puts cases to a judge, a bounded number at a time, and waits out short outages."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.evaluation import Case
from judgeguard.judge.check import Spend, Subject, Verdict
from judgeguard.judge.identity.signer import fetch_ahead
from judgeguard.judge.prompt import shown_sources
from judgeguard.protocol.results import MAX_TEXT, NOT_ATTEMPTED, CaseResult, Sample, shorten
from judgeguard.protocol.sidecar_config import ResolvedPolicy

Checker = Callable[[ResolvedPolicy, Subject, Spend], Awaitable[Verdict]]

# This many unanswered checks in a row end a round, so that an outage does not use up the cases.
STREAK = 8
# While the judge answers other cases, one that it keeps failing on is tried this often, and is then an error.
TRIES = 4
MAX_PAUSE = 10
_TRANSIENT = ("Unavailable", "Timeout")
_HOPELESS = ("MissingCredential", "Withdrawn")


class Patience(NamedTuple):
    """Seconds to wait for a judge that has never answered, for one that has stopped, and before the first retry."""

    at_start: float
    later: float
    pause: float = 0.5


class Measurement(NamedTuple):
    results: list[CaseResult]
    # The judge was down, or refused every call.
    gave_up: bool


@dataclass
class _Work:
    subject: Subject | None
    spend: Spend = field(default_factory=Spend)
    verdict: Verdict | None = None
    seconds: float = 0
    tries: int = 0
    first_ended: float = math.inf


async def judge_cases(
    check: Checker,
    policy: ResolvedPolicy,
    cases: Sequence[tuple[int, Case]],
    *,
    samples: int,
    concurrency: int,
    patience: Patience,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Measurement:
    """`cases` come with their places in the file. `on_progress` is told how many checks are done, of how many."""
    configuration = policy.configuration
    work = [[_Work(subject_of(case, configuration)) for _ in range(samples)] for _, case in cases]
    pending = deque(item for items in work for item in items if item.subject)
    await fetch_ahead(policy.needed_identities().values())
    gave_up = await _Rounds(check, policy, pending, patience, on_progress).run(concurrency)
    results = [
        result_of(index, case, configuration, [_sample(item) for item in items])
        for (index, case), items in zip(cases, work, strict=True)
    ]
    return Measurement(results, gave_up)


def result_of(index: int, case: Case, configuration: Configuration, samples: list[Sample]) -> CaseResult:
    shown = sum(map(len, shown_sources(configuration, case.sources)))
    cut = bool(configuration.sources) and shown < sum(map(len, case.sources))
    return CaseResult.of(index, case, configuration, samples, sources_cut=cut)


def subject_of(case: Case, configuration: Configuration) -> Subject | None:
    """None where a sidecar would not judge the case."""
    scope = case.scope or ("Tool" if case.tool else configuration.first_scope())
    stage = case.stage or configuration.stages()[0]
    tool = case.tool if scope == "Tool" else None
    subject = Subject(case.content, scope, stage, case.context or "", tool, tuple(case.sources))
    return subject if configuration.covers(scope, stage, tool) else None


def _sample(work: _Work) -> Sample:
    if work.subject is None:
        return Sample(outcome="skipped")
    verdict = work.verdict
    if verdict is None:
        return Sample(outcome="error", error_kind=NOT_ATTEMPTED)
    return Sample(
        outcome=verdict.outcome,
        score=verdict.score,
        reason=verdict.reason and shorten(verdict.reason, MAX_TEXT),
        error_kind=verdict.error_kind,
        error=verdict.error,
        model=verdict.model,
        latency_ms=round(work.seconds * 1000, 1),
        units=work.spend.units,
        calls=work.spend.calls,
        input_tokens=work.spend.input_tokens,
        output_tokens=work.spend.output_tokens,
        retries=work.tries - 1,
        decided_by=verdict.decided_by,
        screen_calls=work.spend.screen_calls,
        screen_tokens=work.spend.screen_tokens,
        screen_units=work.spend.screen_units,
        screen_error=verdict.screening.error if verdict.screening else None,
    )


class _Rounds:
    """Goes through the pending checks, then after a pause through those that met an outage, and so on."""

    def __init__(
        self,
        check: Checker,
        policy: ResolvedPolicy,
        pending: deque[_Work],
        patience: Patience,
        on_progress: Callable[[int, int], None],
    ) -> None:
        self._check, self._policy, self._patience, self._on_progress = check, policy, patience, on_progress
        self._pending, self._total = pending, len(pending)
        self._again: list[_Work] = []
        # Timeouts since the last answer. Unless they turn out to be an outage they stand, or a slow judge would pass.
        self._late: list[_Work] = []
        self._done = self._answered = self._streak = self._fruitless = 0
        self._last_answer = time.monotonic()
        self._limited_until = 0.0
        self._hopeless = False

    async def run(self, concurrency: int) -> bool:
        """Returns whether it gave up."""
        while True:
            await self._round(concurrency)
            if self._hopeless or (self._pending and self._out_of_patience()):
                return True
            if not self._pending:
                return self._total > 0 and not self._answered
            if self._only_stragglers() and self._fruitless >= TRIES - 1:
                return False
            pause = min(self._patience.pause * 2 ** min(self._fruitless, 10), MAX_PAUSE)
            # Rounds during a rate limit would only use up the cases' tries.
            await asyncio.sleep(max(pause, min(self._limited_until - time.monotonic(), self._patience.later)))

    async def _round(self, concurrency: int) -> None:
        answered, self._streak = self._answered, 0
        async with asyncio.TaskGroup() as workers:
            for _ in range(concurrency):
                workers.create_task(self._work())
        self._fruitless = 0 if self._answered > answered else self._fruitless + 1
        if self._streak < STREAK:
            self._let_timeouts_stand()
        self._pending.extend([*self._again, *self._late])
        self._again, self._late = [], []

    async def _work(self) -> None:
        while self._pending and self._streak < STREAK and not self._hopeless:
            work = self._pending.popleft()
            assert work.subject
            started = time.monotonic()
            work.verdict = await self._check(self._policy, work.subject, work.spend)
            work.seconds, work.tries = time.monotonic() - started, work.tries + 1
            work.first_ended = min(work.first_ended, time.monotonic())
            self._limited_until = max(self._limited_until, time.monotonic() + (work.verdict.retry_after or 0))
            self._note(work, work.verdict.error_kind)

    def _note(self, work: _Work, error_kind: str | None) -> None:
        self._hopeless |= error_kind in _HOPELESS
        if error_kind in (*_TRANSIENT, *_HOPELESS, "Refused"):
            self._streak += 1
        else:
            self._streak, self._answered, self._last_answer = 0, self._answered + 1, time.monotonic()
            self._let_timeouts_stand()
        if error_kind in _TRANSIENT:
            (self._late if error_kind == "Timeout" else self._again).append(work)
        else:
            self._count_done()

    def _let_timeouts_stand(self) -> None:
        while self._late:
            self._late.pop()
            self._count_done()

    def _count_done(self) -> None:
        self._done += 1
        self._on_progress(self._done, self._total)

    def _only_stragglers(self) -> bool:
        """Whether what is left failed while the judge was answering others, which points at those cases."""
        since_last_answer = sum(work.first_ended > self._last_answer for work in self._pending)
        return self._answered > 0 and since_last_answer < STREAK and all(work.tries for work in self._pending)

    def _out_of_patience(self) -> bool:
        if self._fruitless < 2 or self._only_stragglers():
            return False
        limit = self._patience.later if self._answered else self._patience.at_start
        return time.monotonic() - self._last_answer >= limit
