"""One run of `judgeguard tune`: measure the policy, search for a better one, and measure that."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple, get_args

from judgeguard.api.base import seconds
from judgeguard.api.configuration import Configuration
from judgeguard.api.errors import InputError
from judgeguard.api.spec.evaluation import Case
from judgeguard.api.spec.guardrail import SourceKind
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.credentials import from_environment
from judgeguard.protocol.results import CaseResult
from judgeguard.tuning.bench import Bench, FailingCasesError, JudgeDownError, scored
from judgeguard.tuning.journal import Journal
from judgeguard.tuning.left_out import LeftOut, are_too_many, listed
from judgeguard.tuning.long_texts import split_if_it_helps
from judgeguard.tuning.plan import TuningPlan
from judgeguard.tuning.purse import OutOfUnitsError, Purse
from judgeguard.tuning.race import Contender, Lap, Race
from judgeguard.tuning.search import Search
from judgeguard.tuning.split import Split
from judgeguard.tuning.standing import standing_at
from judgeguard.tuning.writer import Writer

MAX_HELD_OUT = 200
MAX_SEARCHED = 200
# A limit on units has to cover at least this many held-out cases, and as many more in each of five rounds.
MIN_HELD_OUT = 2
ROUNDS = 5
MAX_TIMEOUT = 600
# A stated score can take a small judge ten times as long as a question, and would leave the search no time.
BEFORE_SHARE = 1 / 10
BEFORE_STEP = 12


class Watcher(NamedTuple):
    on_stage: Callable[[str], None] = lambda stage: None
    on_lap: Callable[[Lap], None] = lambda lap: None
    # After each check, with the units paid so far.
    on_check: Callable[[Decimal], None] = lambda units: None


@dataclass
class Tuned:
    """`before` and `after` are of the held-out cases, though a slow original may have met only the first of them."""

    configuration: Configuration
    improved: bool
    before: list[CaseResult]
    after: list[CaseResult]
    units: Decimal = Decimal(0)
    calls: int = 0
    reused: int = 0
    notes: list[str] = field(default_factory=list)


async def run_tuning(plan: TuningPlan, journal: Journal, watcher: Watcher) -> Tuned:
    async with JudgeClient(from_environment, cache_size=0) as client:
        purse = Purse(client, journal, plan.max_units)
        try:
            tuned = await _without_failing_cases(plan, purse, watcher)
        finally:
            await purse.settle()
    tuned.units, tuned.calls, tuned.reused = purse.paid.units, purse.paid.calls, purse.reused
    return tuned


async def _without_failing_cases(plan: TuningPlan, purse: Purse, watcher: Watcher) -> Tuned:
    """It starts again whenever it finds one, so that all figures are of the same cases. The purse has the answers."""
    cases = [*plan.split.search, *plan.split.held_out]
    left_out: list[LeftOut] = []
    while True:
        gone = {id(each.case) for each in left_out}
        split = Split(*([case for case in side if id(case) not in gone] for side in plan.split))
        if are_too_many(left_out, len(cases)) or any(len({case.expected for case in side}) < 2 for side in split):
            raise JudgeDownError(f"the judge fails on too many cases to tune without them: {listed(left_out)}")
        purse.reserve = Decimal(0)
        bench = Bench(purse, plan.policy, [*split.search, *split.held_out], plan.concurrency, watcher.on_check)
        run = _Run(plan._replace(split=split), bench, watcher)
        try:
            tuned = await run.run()
        except FailingCasesError as error:
            left_out += error.cases
            watcher.on_stage(f"Starting again without {listed(error.cases)}")
            continue
        if left_out:
            run.notes.append(f"Left out, as the judge fails on them while it answers others: {listed(left_out)}.")
        tuned.notes = run.notes
        return tuned


class _Run:
    def __init__(self, plan: TuningPlan, bench: Bench, watcher: Watcher) -> None:
        self._plan, self._bench, self._watcher = plan, bench, watcher
        self._original, self._marks = plan.policy.configuration, plan.marks
        self._held_out, searched = self._affordable(plan.split.held_out[:MAX_HELD_OUT], plan.split.search)
        self._race = Race(bench, searched[:MAX_SEARCHED], self._held_out, plan.marks, watcher.on_lap)
        self.notes: list[str] = []

    async def run(self) -> Tuned:
        self._watcher.on_stage(f"Measuring the policy as it is, on {len(self._held_out)} held-out cases")
        before = await self._before()
        unchanged = Tuned(self._original, False, before, before)
        self._watcher.on_stage(f"Searching, on {len(self._race.cases)} other cases")
        if (found := await self._search()) is None:
            if all(result.verdict.outcome == "error" for result in before):
                raise JudgeDownError(before[0].verdict.error)
            return unchanged
        self._watcher.on_stage("Measuring the best candidate, on the held-out cases")
        self._bench.purse.reserve = Decimal(0)
        try:
            after = await self._bench.results(found, self._held_out)
        except OutOfUnitsError:
            self.notes.append("--max-units was reached before the best candidate was measured. Raise it to go on.")
            return unchanged
        if self._penalty(found, after[: len(before)]) > self._penalty(self._original, before):
            self.notes.append("The best candidate of the search did worse than the original on the held-out cases.")
            return unchanged
        return Tuned(self._with_time_enough(found), True, before, after)

    def _affordable(self, held_out: list[Case], search: list[Case]) -> tuple[list[Case], list[Case]]:
        """Fewer cases, where the limit would not pay for measuring all of them and a search as well."""
        limit = self._plan.max_units
        each = self._bench.price(self._original, held_out) / len(held_out)
        if limit is None or not each or (count := int(limit / each / ROUNDS)) >= len(held_out):
            return held_out, search
        if count < MIN_HELD_OUT:
            least, full = (math.ceil(each * ROUNDS * cases) for cases in (MIN_HELD_OUT, len(held_out)))
            raise InputError(
                f"--max-units: {limit:g} is too few, at about {float(each):.3g} units for each check; give at least "
                f"{least}, or {full} to use every case"
            )
        return held_out[:count], search[: max(2 * MIN_HELD_OUT, count * 3 // 2)]

    async def _before(self) -> list[CaseResult]:
        before: list[CaseResult] = []
        step = max(BEFORE_STEP, self._plan.concurrency)
        try:
            for start in range(0, len(self._held_out), step):
                if before and self._bench.purse.seconds >= self._plan.max_seconds * BEFORE_SHARE:
                    self.notes.append(
                        f"The original is slow, so it was measured on only {len(before)} of the held-out cases. "
                        "Raise --max-time for more."
                    )
                    break
                before += await self._bench.results(self._original, self._held_out[start : start + step])
        except OutOfUnitsError:
            raise InputError(
                f"--max-units: {self._bench.purse.paid.units:g} units are spent, and the policy as it is has not been "
                "measured yet, as the judge's calls cost more than their size suggests; raise the limit to go on"
            ) from None
        verdicts = [result.verdict for result in before]
        # A question that the judge refuses may be the very thing to tune away.
        hopeless = ("MissingCredential", "UnexpectedModel", *(() if self._original.question else ("Refused",)))
        if verdicts[0].error_kind in hopeless and all(verdict.outcome == "error" for verdict in verdicts):
            raise JudgeDownError(verdicts[0].error)
        return before

    async def _search(self) -> Configuration | None:
        """The best candidate, if it is better than the original on the cases that both were scored on."""
        plan, race = self._plan, self._race
        writer = Writer(self._bench.purse, plan.writer or plan.policy, self._original.rule)
        search, found = Search(race, self._original, self._start(), writer), None
        try:
            if await search.run(plan.max_seconds, insist_on_writer=plan.writer is not None):
                self.notes.append("The search stopped at --max-time. Raise it to go on from there.")
            if (found := self._winner(race.leader, search.original)) and race.leader:
                self._watcher.on_stage("Trying long texts")
                found = await split_if_it_helps(self._bench, found, race.leader.scored, self._marks)
        except OutOfUnitsError:
            self.notes.append("The search stopped at --max-units. Raise it to go on from there.")
            speaking = [each for each in race.tried if not each.mute]
            best = race.leader or min(speaking, key=lambda each: race.standing(each).loss, default=None)
            found = found or self._winner(best, search.original)
        if writer.problem:
            self.notes.append(f"The writer proposed nothing: {writer.problem}.")
        return found

    def _start(self) -> Configuration:
        if self._original.sources or not any(case.sources for case in self._race.cases):
            return self._original
        return self._original.model_copy(update={"sources": sorted(get_args(SourceKind))})

    def _winner(self, best: Contender | None, original: Contender) -> Configuration | None:
        if best is None or not original.scored:
            return None
        threshold = self._race.standing(best).threshold
        shared = {id(each.case) for each in best.scored} & {id(each.case) for each in original.scored}
        penalties = [
            standing_at(
                line, [each for each in candidate.scored if id(each.case) in shared] or candidate.scored, self._marks
            ).penalty
            for candidate, line in ((best, threshold), (original, self._original.threshold))
        ]
        return best.configuration.model_copy(update={"threshold": threshold}) if penalties[0] < penalties[1] else None

    def _penalty(self, configuration: Configuration, results: Sequence[CaseResult]) -> float:
        cases = self._held_out[: len(results)]
        return standing_at(configuration.threshold, scored(cases, results), self._marks).penalty

    def _with_time_enough(self, configuration: Configuration) -> Configuration:
        """A judge that has not met the policy before is as slow as it was at its slowest here."""
        slowest = self._bench.slowest(configuration)
        if 2 * slowest <= seconds(configuration.timeout):
            return configuration
        minutes = min(math.ceil(3 * slowest / 60), MAX_TIMEOUT // 60)
        return configuration.model_copy(update={"timeout": max(f"{minutes}m", configuration.timeout, key=seconds)})
