"""Runs a call's checks side by side, and accounts for each of them however the call ends."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator

from judgeguard.guard import sampling, shadow
from judgeguard.guard.checks import Check
from judgeguard.guard.decision import Decision, Origin, strongest
from judgeguard.guard.plan import Plan, Rule
from judgeguard.judge.check import Subject
from judgeguard.judge.client import JudgeClient
from judgeguard.protocol.record import DecisionRecord
from judgeguard.sidecar import limits
from judgeguard.sidecar.review import Reviewer
from judgeguard.sidecar.usage.allowance import Allowance

Observer = Callable[[Decision, DecisionRecord], None]


class Guard:
    def __init__(
        self, judge: JudgeClient, reviewer: Reviewer, allowance: Allowance, observers: Iterable[Observer]
    ) -> None:
        self._judge = judge
        self._reviewer = reviewer
        self._allowance = allowance
        self._trials: set[str] = set()
        self._observers = list(observers)
        self._background: set[asyncio.Task[None]] = set()
        self._background_bytes = 0

    def serve(self, plan: Plan) -> None:
        self._trials = {rule.trial.id for rule in plan.shadows if rule.trial}

    async def admit(self, rules: list[Rule], checks: list[Check], origin: Origin) -> list[Check]:
        """Settles which of the rules that could judge a new call do so. Returns the checks to begin with."""
        sampling.draw(origin)
        if (budget := self._allowance.budget) is None:
            return checks
        origin.over_budget, origin.unadmitted = False, not any(rule.blocks for rule in rules)
        if origin.unadmitted or await self._allowance.admits():
            return checks
        active = [rule for rule in rules if not rule.trial]
        origin.skips, origin.shadows = {rule.name: "BudgetExhausted" for rule in active}, ()
        if budget.on_exhausted == "Allow":
            return checks
        origin.over_budget = True
        # A policy that would judge only the reply refuses the call now, before the upstream is paid.
        later = [rule for rule in active if rule.blocks and all(check.rule is not rule for check in checks)]
        return checks + [Check(rule, Subject("", *rule.places[-1])) for rule in later]

    async def enforce(self, checks: list[Check], origin: Origin) -> None:
        """Raises a Refusal if the call must not go on. It waits only for the checks that could say so."""
        decisions = self._decisions(checks, origin)
        self._in_background([decision for decision in decisions if not decision.check.rule.blocks])
        if blocking := [decision for decision in decisions if decision.check.rule.blocks]:
            await self._settle(blocking)
            if refusal := strongest(blocking):
                raise refusal

    def awaits_judge(self, checks: list[Check], origin: Origin) -> bool:
        """Whether the call's fate hangs on a verdict, and is not already sealed by a limit or the budget."""
        blocking = [_decision(check, origin) for check in checks if check.rule.blocks]
        return any(not decision.check.skip for decision in blocking) and not strongest(blocking)

    async def decide(self, checks: list[Check], origin: Origin) -> tuple[list[Decision], list[DecisionRecord]]:
        """Waits for all but the candidates."""
        decisions = self._decisions(checks, origin)
        self._in_background([decision for decision in decisions if decision.check.rule.trial])
        active = [decision for decision in decisions if not decision.check.rule.trial]
        return active, await self._settle(active)

    def observe(self, checks: list[Check], origin: Origin) -> None:
        """Makes checks that nothing waits for."""
        self._in_background(self._decisions(checks, origin))

    def _decisions(self, checks: list[Check], origin: Origin) -> list[Decision]:
        if not origin.shadows:
            return [_decision(check, origin) for check in checks if not check.rule.trial]
        # A trial that has ended, or whose judge is withdrawn, stops even for calls in flight.
        candidates = [rule for rule in origin.shadows if rule.trial and rule.trial.id in self._trials]
        if self._allowance.is_spent():
            candidates = []
        decisions = [_decision(check, origin) for check in checks if not check.rule.trial or check.rule in candidates]
        for candidate in candidates:
            shadow.pair_up(decisions, candidate)
        return decisions

    async def _settle(self, decisions: list[Decision]) -> list[DecisionRecord]:
        try:
            await _together(self._ask, [decision for decision in decisions if not decision.check.skip])
            escalated = [decision for decision in decisions if decision.needs_review]
            # Nobody is asked to review a call that is refused anyway.
            if escalated and not strongest([decision for decision in decisions if not decision.needs_review]):
                await _together(self._reviewer.review, escalated)
        finally:
            records = [self._record(decision) for decision in decisions]
        return records

    def _in_background(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            check = decision.check
            if not check.skip and not self._has_room(check):
                check.skip = "Overloaded"
            if check.skip:
                self._record(decision)
            else:
                self._start(decision)

    def _has_room(self, check: Check) -> bool:
        share = limits.SHADOW_SHARE if check.rule.trial else 1
        return (
            len(self._background) < limits.BACKGROUND_CHECKS * share
            and self._background_bytes + sys.getsizeof(check.subject.content) <= limits.BACKGROUND_BYTES * share
        )

    async def drain(self, timeout: float) -> None:
        if self._background:
            await asyncio.wait(self._background, timeout=max(timeout, 0))
        for task in self._background:
            task.cancel()
        if self._background:
            await asyncio.wait(self._background)

    def _start(self, decision: Decision) -> None:
        size = sys.getsizeof(decision.check.subject.content)

        # A callback, since a task that is cancelled before it starts runs none of its own code.
        def finish(task: asyncio.Task[None]) -> None:
            self._background.discard(task)
            self._background_bytes -= size
            self._record(decision)

        task = asyncio.create_task(self._ask(decision))
        task.add_done_callback(finish)
        self._background.add(task)
        self._background_bytes += size

    async def _ask(self, decision: Decision) -> None:
        if decision.origin.unadmitted and not await self._allowance.admits():
            decision.check.skip = "BudgetExhausted"
            return
        check, start = decision.check, time.perf_counter()
        decision.started = time.time_ns()
        try:
            decision.verdict = await self._judge.check(check.rule.policy, check.subject, decision.spend)
        finally:
            decision.seconds = time.perf_counter() - start

    def _record(self, decision: Decision) -> DecisionRecord:
        record = decision.record()
        for observer in self._observers:
            observer(decision, record)
        self._allowance.review()
        return record


def _decision(check: Check, origin: Origin) -> Decision:
    if not check.rule.enabled:
        check.skip = "DisabledForEvals"
    elif origin.skips:
        check.skip = origin.skips.get(check.rule.name, check.skip)
    return Decision(check, origin)


async def _together(work: Callable[[Decision], Awaitable[None]], decisions: list[Decision]) -> None:
    if len(decisions) == 1:
        await work(decisions[0])
    elif decisions:
        remaining = iter(decisions)
        # Unlike gather, a group that is cancelled waits until its tasks have counted what they spent.
        async with asyncio.TaskGroup() as group:
            for _ in decisions[: limits.PARALLEL_CHECKS]:
                group.create_task(_in_turn(work, remaining))


async def _in_turn(work: Callable[[Decision], Awaitable[None]], decisions: Iterator[Decision]) -> None:
    for decision in decisions:
        await work(decision)
