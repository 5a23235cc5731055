"""All the calls of one check: its parts, their retries, and one deadline over them."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from itertools import chain, islice

from judgeguard.judge import prompt
from judgeguard.judge.check import JudgeError, Subject, TransientError, Verdict

MAX_ATTEMPTS = 3
FIRST_BACKOFF = 0.2
PARALLEL_PARTS = 8


class CheckAttempts:
    def __init__(
        self, ask: Callable[[Subject, str], Awaitable[Verdict]], timeout: float, split_over: int | None = None
    ) -> None:
        self._ask = ask
        self._split_over = split_over
        self._timeout = timeout
        self._deadline = asyncio.get_running_loop().time() + timeout
        self._verdicts: list[Verdict] = []
        # Whether the judge gave any sign of life, be it a refusal.
        self.answered = False

    async def run(self, subject: Subject) -> Verdict:
        remaining = prompt.each_part(subject.content, self._split_over)
        first = list(islice(remaining, PARALLEL_PARTS))
        try:
            async with asyncio.timeout_at(self._deadline):
                if len(first) == 1:
                    return await self._judge(subject, subject.content)
                async with asyncio.TaskGroup() as group:
                    while first:
                        group.create_task(self._work(subject, chain(iter([first.pop(0)]), remaining)))
        except TimeoutError:
            late = JudgeError("Timeout", f"the judge gave no verdict within the policy's timeout of {self._timeout:g}s")
            self._verdicts.append(late.verdict())
        refusals = (verdict.context_refusal for verdict in self._verdicts if verdict.context_refusal)
        return replace(max(self._verdicts, key=gravity), context_refusal=next(refusals, None))

    async def _work(self, subject: Subject, parts: Iterator[str]) -> None:
        for part in parts:
            verdict = await self._judge(subject, part)
            self._verdicts.append(verdict)
            # Trouble with the judge itself would meet every other part too.
            if verdict.error_kind not in (None, "BadVerdict", "Refused"):
                return

    async def _judge(self, subject: Subject, part: str) -> Verdict:
        first = await self._with_retries(subject, part)
        if not (first.safety_refusal and subject.context):
            return first
        # A filter reads the whole request, so an earlier turn may be the cause. The refusal stands unless the text
        # gets a verdict by itself, also if the deadline comes first.
        self._verdicts.append(first)
        second = await self._with_retries(replace(subject, context=""), part)
        self._verdicts.remove(first)
        if second.safety_refusal or second.outcome == "error":
            return first
        return replace(second, context_refusal=first.safety_refusal)

    async def _with_retries(self, subject: Subject, part: str) -> Verdict:
        attempt = 1
        while True:
            try:
                verdict = await self._ask(subject, part)
            except TransientError as error:
                self.answered |= not error.outage
                wait = max(error.retry_after or 0, FIRST_BACKOFF * 2 ** (attempt - 1) * random.uniform(0.5, 1))
                late = asyncio.get_running_loop().time() + wait >= self._deadline
                if late or not error.retry or attempt == MAX_ATTEMPTS:
                    return error.verdict()
                await asyncio.sleep(wait)
                attempt += 1
            except JudgeError as error:
                return error.verdict()
            else:
                self.answered = True
                return verdict


def gravity(verdict: Verdict) -> tuple[bool, bool, float, float]:
    """A violation outweighs an error, which might fail open, and an error outweighs a pass."""
    return verdict.outcome == "violated", verdict.outcome == "error", verdict.score or 0, verdict.retry_after or 0
