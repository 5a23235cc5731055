"""Runs a call's checks side by side, and accounts for each of them however the call ends."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from typing import Protocol

from judgeguard.api.spec.budget import Budget
from judgeguard.api.spec.guardrail import Scope, Stage
from judgeguard.guard import room, sampling, shadow
from judgeguard.guard.blocked_turns import BlockedTurns, Replacement
from judgeguard.guard.checks import Check
from judgeguard.guard.decision import Block, Decision, GuardedCall, strongest
from judgeguard.guard.history import JudgedHistory
from judgeguard.guard.plan import Plan, ServedPolicy
from judgeguard.judge.check import Subject
from judgeguard.judge.client import JudgeClient
from judgeguard.protocol.record import DecisionRecord
from judgeguard.wire.refusal import Refusal

BACKGROUND_CHECKS = 2048
BACKGROUND_BYTES = 64 * 2**20
# Of the two above, so that a trial leaves room for Log policies.
SHADOW_SHARE = 0.25
# The same for a binding's own Log policies, so that they leave room for a mandate's.
OWN_SHARE = 0.75
_REQUEST_PLACES: tuple[tuple[Scope, Stage], ...] = (("Llm", "Pre"), ("Agent", "Pre"), ("Tool", "Post"))
Observer = Callable[[Decision, DecisionRecord], None]


class Reviewer(Protocol):
    async def review(self, decision: Decision) -> None:
        """Sets the decision's `review`."""


class BudgetKeeper(Protocol):
    budget: Budget | None

    def is_spent(self) -> bool: ...
    async def admits(self) -> bool: ...
    def note_spending(self) -> None: ...


class Guard:
    def __init__(
        self, judge: JudgeClient, reviewer: Reviewer, allowance: BudgetKeeper, observers: Iterable[Observer]
    ) -> None:
        self._judge = judge
        self._reviewer = reviewer
        self._allowance = allowance
        self._trials: set[str] = set()
        self._observers = list(observers)
        self._background: set[asyncio.Task[None]] = set()
        self._background_bytes = 0
        self._room = room.JudgeRoom()
        self.blocked_turns = BlockedTurns()
        self.history = JudgedHistory()

    def serve(self, plan: Plan) -> None:
        self._trials = {policy.trial.id for policy in plan.shadows if policy.trial}

    async def admit(self, policies: list[ServedPolicy], checks: list[Check], call: GuardedCall) -> list[Check]:
        """Settles which of the policies that could judge a new call do so. Returns the checks to begin with."""
        sampling.draw(call)
        if (budget := self._allowance.budget) is None:
            return checks
        # Detectors are free, so a policy that has them meets the budget only when they hand a text to its judge.
        paid = [policy for policy in policies if policy.budgeted and not policy.settings.detect]
        call.over_budget, call.unadmitted = False, not any(policy.blocks for policy in paid)
        if call.unadmitted or await self._allowance.admits():
            return checks
        active, call.unadmitted = [policy for policy in paid if not policy.trial], True
        call.skips |= {policy.name: "BudgetExhausted" for policy in active}
        call.shadows = [policy for policy in call.shadows if not policy.judge and policy.name not in call.skips]
        if budget.on_exhausted == "Allow":
            return checks
        call.over_budget = True
        # A policy that would judge only the reply refuses the call now, before the upstream is paid.
        later = [policy for policy in active if policy.blocks and all(check.policy is not policy for check in checks)]
        return checks + [Check(policy, Subject("", *policy.places[-1])) for policy in later]

    async def enforce(self, checks: list[Check], call: GuardedCall) -> None:
        """Raises a Refusal if the call must not go on. It waits only for the checks that could say so."""
        decisions = self._decisions(checks, call)
        self._in_background([decision for decision in decisions if not decision.check.policy.blocks])
        if blocking := [decision for decision in decisions if decision.check.policy.blocks]:
            await self._settle(blocking)
            if refusal := strongest(blocking):
                raise Block(refusal, blocking) if refusal.code == "judge_blocked" else refusal

    async def ask(self, checks: list[Check], call: GuardedCall) -> list[Decision]:
        """Gets verdicts from which nothing follows for the call."""
        decisions = [Decision(check, call) for check in checks]
        try:
            await _together(self._ask, [decision for decision in decisions if not decision.check.skip])
        finally:
            for decision in decisions:
                self._record(decision)
        return decisions

    def note_replaced(self, replacements: list[Replacement], call: GuardedCall) -> None:
        """One record for each policy, however many turns it has had replaced."""
        for policy in dict.fromkeys(each.policy for each in replacements):
            place = next((place for place in _REQUEST_PLACES if place in policy.places), policy.places[-1])
            blocks = [each.decision for each in replacements if each.policy is policy]
            self._record(Decision(Check(policy, Subject("", *place), "Replaced"), call, replaced=blocks))

    def conclude(self, decisions: list[Decision], call: GuardedCall) -> tuple[list[DecisionRecord], Refusal | None]:
        """Records decisions that masking has made. Gives those of active policies, and what follows from them."""
        running = [each for each in call.mask_trials if each.trial and each.trial.id in self._trials]
        decisions = [each for each in decisions if not each.check.policy.trial or each.check.policy in running]
        for candidate in running:
            shadow.pair_up(decisions, candidate)
        records = [self._record(decision) for decision in decisions]
        return [record for record in records if record["purpose"] != "shadow"], strongest(decisions)

    def awaits_judge(self, checks: list[Check], call: GuardedCall) -> bool:
        """Whether the call's fate hangs on a verdict, and is not already sealed by a limit or the budget."""
        blocking = [_decision(check, call) for check in checks if check.policy.blocks]
        return any(not decision.check.skip for decision in blocking) and not strongest(blocking)

    async def decide(self, checks: list[Check], call: GuardedCall) -> tuple[list[Decision], list[DecisionRecord]]:
        """Waits for all but the candidates."""
        decisions = self._decisions(checks, call)
        self._in_background([decision for decision in decisions if decision.check.policy.trial])
        active = [decision for decision in decisions if not decision.check.policy.trial]
        records: list[DecisionRecord] = []
        await self._settle(active, records.append)
        return active, records

    def observe(self, checks: list[Check], call: GuardedCall) -> None:
        """Makes checks that nothing waits for."""
        self._in_background(self._decisions(checks, call))

    def _decisions(self, checks: list[Check], call: GuardedCall) -> list[Decision]:
        checks = _without_skipped_history(checks, call)
        if not call.shadows:
            return [_decision(check, call) for check in checks if not check.policy.trial]
        # A trial that has ended, or whose judge is withdrawn, stops even for calls in flight.
        candidates = [policy for policy in call.shadows if policy.trial and policy.trial.id in self._trials]
        if self._allowance.is_spent():
            candidates = [policy for policy in candidates if not policy.judge]
        decisions = [_decision(check, call) for check in checks if not check.policy.trial or check.policy in candidates]
        for candidate in candidates:
            shadow.pair_up(decisions, candidate)
        return decisions

    async def _settle(self, decisions: list[Decision], keep: Callable[[DecisionRecord], None] = lambda _: None) -> None:
        try:
            await _together(self._ask, [decision for decision in decisions if not decision.check.skip])
            escalated = [decision for decision in decisions if decision.needs_review]
            # Nobody is asked to review a call that is refused anyway.
            if escalated and not strongest([decision for decision in decisions if not decision.needs_review]):
                await _together(self._reviewer.review, escalated)
        finally:
            for decision in decisions:
                keep(self._record(decision))

    def _in_background(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            if decision.check.skip or not self._start_if_room(decision):
                self._record(decision)

    def _start_if_room(self, decision: Decision) -> bool:
        check = decision.check
        yields = decision.call.plan.config.mandates and not check.policy.mandate
        share = SHADOW_SHARE if check.policy.trial else OWN_SHARE if yields else 1
        if len(self._background) < BACKGROUND_CHECKS * share:
            size = room.of_checks([check])
            if self._background_bytes + size <= BACKGROUND_BYTES * share:
                self._start(decision, size)
                return True
        check.skip = "Overloaded"
        return False

    async def drain(self, timeout: float) -> None:
        if self._background:
            await asyncio.wait(self._background, timeout=max(timeout, 0))
        for task in self._background:
            task.cancel()
        if self._background:
            await asyncio.wait(self._background)

    def _start(self, decision: Decision, size: int) -> None:
        # A callback, since a task that is cancelled before it starts runs none of its own code.
        def finish(task: asyncio.Task[None]) -> None:
            self._background.discard(task)
            self._background_bytes -= size
            self._record(decision)

        task = asyncio.create_task(self._ask(decision, awaited=False))
        task.add_done_callback(finish)
        self._background.add(task)
        self._background_bytes += size

    async def _ask(self, decision: Decision, *, awaited: bool = True) -> None:
        """The policy's timeout starts after the wait, so that load cannot make a policy fail open."""
        if not decision.check.policy.settings.judge:
            await self._get_verdict(decision)
            return
        queue, size = self._room.place(decision.check, awaited=awaited)
        await queue.take(size)
        try:
            await self._get_verdict(decision)
        finally:
            queue.give_back(size)

    async def _get_verdict(self, decision: Decision) -> None:
        if decision.call.unadmitted and not decision.check.policy.settings.detect and not await self._may_pay(decision):
            return
        check, start = decision.check, time.perf_counter()
        decision.started = time.time_ns()
        try:
            decision.verdict = await self._judge.check(
                check.policy.resolved, check.subject, decision.spend, partial(self._may_pay, decision)
            )
        finally:
            decision.seconds = time.perf_counter() - start

    async def _may_pay(self, decision: Decision) -> bool:
        if not (decision.call.unadmitted and decision.check.policy.budgeted) or await self._allowance.admits():
            return True
        decision.check.skip, budget = "BudgetExhausted", self._allowance.budget
        if decision.check.policy.blocks and budget and budget.on_exhausted != "Allow":
            decision.call.over_budget = True
        return False

    def _record(self, decision: Decision) -> DecisionRecord:
        record = decision.record()
        if decision.check.policy.settings.judge_history and decision.is_settled:
            self.history.note(decision.check)
        for observer in self._observers:
            observer(decision, record)
        self._allowance.note_spending()
        return record


def _without_skipped_history(checks: list[Check], call: GuardedCall) -> list[Check]:
    """For a policy that does not judge the call, one record stands for all of the history."""
    kept, noted = [], set()
    for check in checks:
        if check.is_history and (not check.policy.enabled or check.policy.name in call.skips):
            if check.policy in noted:
                continue
            noted.add(check.policy)
        kept.append(check)
    return kept


def _decision(check: Check, call: GuardedCall) -> Decision:
    if not check.policy.enabled:
        check.skip = "DisabledForEvals"
    elif call.skips:
        check.skip = call.skips.get(check.policy.name, check.skip)
    return Decision(check, call)


async def _together(work: Callable[[Decision], Awaitable[None]], decisions: list[Decision]) -> None:
    if len(decisions) == 1:
        await work(decisions[0])
    elif decisions:
        remaining = iter(decisions)
        # Unlike gather, a group that is cancelled waits until its tasks have counted what they spent.
        async with asyncio.TaskGroup() as group:
            for _ in decisions[: room.PARALLEL_CHECKS]:
                group.create_task(_in_turn(work, remaining))


async def _in_turn(work: Callable[[Decision], Awaitable[None]], decisions: Iterator[Decision]) -> None:
    for decision in decisions:
        await work(decision)
