"""Every call that tuning makes: looked up before it is paid for, and refused if the units would not last."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from decimal import Decimal

from judgeguard.api.base import Json, content_hash
from judgeguard.api.errors import JudgeguardError
from judgeguard.judge.check import Spend, Subject, Verdict
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.request import judge_requests
from judgeguard.judge.units import Pricing, estimate_tokens
from judgeguard.protocol.sidecar_config import ResolvedPolicy
from judgeguard.tuning.journal import Answer, Journal

# The output that is allowed for, in tokens, until a reply shows more.
VERDICT_TOKENS = 100
WRITER_TOKENS = 1_000


class OutOfUnitsError(JudgeguardError):
    """The next call could take the run past its limit."""


class Purse:
    def __init__(self, client: JudgeClient, journal: Journal, limit: Decimal | None) -> None:
        self._client, self._journal, self.limit = client, journal, limit
        self.paid = Spend()
        # Units that calls may not touch, as they are needed later.
        self.reserve = Decimal(0)
        # Each answer that the run has used, whether it paid for it or an earlier run did.
        self.used: dict[str, Answer] = {}
        self.reused = 0
        self._last_end = 0.0
        self._under_way: dict[str, tuple[asyncio.Task[Answer], Decimal]] = {}
        # By model, the most that a call has cost, as a multiple of its estimate.
        self._overrun: dict[str, Decimal] = {}
        # What the earlier attempts of each check under way have cost, by the id of its Spend.
        self._retried: dict[int, Decimal] = {}
        client.before_call = self._allow_retry

    @property
    def seconds(self) -> float:
        """How long the answers took. Those from the journal count, so that a resumed run chooses alike."""
        return sum(answer.added_seconds for answer in self.used.values())

    def price(self, policy: ResolvedPolicy, subject: Subject) -> Decimal:
        """What a check is expected to cost at most."""
        requests = judge_requests(policy.configuration, subject)
        return sum((self._allowed(policy, _estimate(policy, each.body)) for each in requests), Decimal(0))

    async def judge(self, policy: ResolvedPolicy, subject: Subject) -> Answer:
        """For a subject that takes one call. Thresholds are no part of a request, so all share its answer."""
        configuration = policy.configuration
        (request,) = judge_requests(configuration, subject)
        polarity = configuration.question and configuration.question.yes_means

        async def call(spend: Spend) -> Verdict:
            return await self._client.check(policy, subject, spend)

        key = content_hash([*request, configuration.asked_judge.expected_model, polarity])
        return await self._answer(key, policy, _estimate(policy, request.body), call)

    async def answers_now(self, policy: ResolvedPolicy, subject: Subject) -> bool:
        """Whether the judge is up, which no kept answer can show."""
        self._require(self.price(policy, subject))
        spend = Spend()
        try:
            verdict = await self._client.check(policy, subject, spend)
        finally:
            self.paid.add(spend)
            self._retried.pop(id(spend), None)
        return verdict.error_kind not in ("Unavailable", "Timeout")

    async def write(self, writer: ResolvedPolicy, instructions: str, turns: list[Json]) -> Answer:
        async def call(spend: Spend) -> Verdict | str:
            return await self._client.write(writer, instructions, turns, spend)

        request = [writer.configuration.asked_judge.to_json(), instructions, turns]
        estimate = Pricing(writer.units).units(estimate_tokens(len(json.dumps(request))), WRITER_TOKENS)
        return await self._answer(content_hash(request), writer, estimate, call)

    async def settle(self) -> None:
        """Waits for the calls under way, which are paid for whether or not anyone still wants them."""
        await asyncio.gather(*(task for task, _ in self._under_way.values()), return_exceptions=True)

    async def _answer(
        self, key: str, policy: ResolvedPolicy, estimate: Decimal, call: Callable[[Spend], Awaitable[Verdict | str]]
    ) -> Answer:
        if answer := self.used.get(key):
            return answer
        if key not in self._under_way:
            if answer := self._journal.get(key):
                self.reused += 1
                self._learn(key, policy, estimate, answer)
                return answer
            allowed = self._allowed(policy, estimate)
            self._require(allowed)
            self._under_way[key] = asyncio.create_task(self._pay(key, policy, estimate, call)), allowed
        return await asyncio.shield(self._under_way[key][0])

    def _require(self, units: Decimal) -> None:
        promised = sum(each for _, each in self._under_way.values()) + sum(self._retried.values())
        if self.limit is not None and self.paid.units + promised + units + self.reserve > self.limit:
            raise OutOfUnitsError

    def _allow_retry(self, spend: Spend) -> None:
        """A call that broke off, or that a filter refused, is billed, and so is the one after it."""
        if spend.units:
            self._require(spend.units - self._retried.get(id(spend), 0))
            self._retried[id(spend)] = spend.units

    async def _pay(
        self, key: str, policy: ResolvedPolicy, estimate: Decimal, call: Callable[[Spend], Awaitable[Verdict | str]]
    ) -> Answer:
        spend, started = Spend(), time.monotonic()
        try:
            reply = await call(spend)
        finally:
            self.paid.add(spend)
            self._retried.pop(id(spend), None)
            del self._under_way[key]
        verdict, text = (None, reply) if isinstance(reply, str) else (reply, "")
        now = time.monotonic()
        added, self._last_end = now - max(started, self._last_end), now
        # A reason may quote the case, which has no place in a cache.
        verdict = verdict and replace(verdict, reason=None)
        answer = Answer(verdict=verdict, text=text, spend=spend, seconds=now - started, added_seconds=added)
        if verdict is None or verdict.error_kind in (None, "BadVerdict"):
            self._journal.put(key, answer)
            self._learn(key, policy, estimate, answer)
        return answer

    def _learn(self, key: str, policy: ResolvedPolicy, estimate: Decimal, answer: Answer) -> None:
        self.used[key] = answer
        if estimate and answer.spend.units > self._allowed(policy, estimate):
            self._overrun[policy.model_name] = answer.spend.units / estimate

    def _allowed(self, policy: ResolvedPolicy, estimate: Decimal) -> Decimal:
        return estimate * self._overrun.get(policy.model_name, 1)


def _estimate(policy: ResolvedPolicy, body: Json) -> Decimal:
    output = 1 if policy.configuration.question else VERDICT_TOKENS
    return Pricing(policy.units).units(estimate_tokens(len(json.dumps(body))), output)
