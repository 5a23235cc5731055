"""Puts cases to a candidate, as `eval` would, through the purse."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal

from judgeguard.api.base import seconds
from judgeguard.api.configuration import Configuration
from judgeguard.api.errors import JudgeguardError
from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.runner import Patience, judge_cases, subject_of
from judgeguard.judge import prompt
from judgeguard.judge.check import JudgeError, Spend, Subject, Verdict
from judgeguard.judge.detection import Detection
from judgeguard.judge.pacing.attempts import gravity
from judgeguard.protocol.results import CaseResult
from judgeguard.protocol.sidecar_config import ResolvedPolicy
from judgeguard.tuning.examples import as_example
from judgeguard.tuning.left_out import PROBE, LeftOut
from judgeguard.tuning.purse import OutOfUnitsError, Purse
from judgeguard.tuning.standing import Scored

PATIENCE = Patience(at_start=0, later=90)
# A candidate's first call reads all its examples, which can take a small server far longer than any call after it.
MIN_TIMEOUT = "3m"


class JudgeDownError(JudgeguardError):
    """The judge gives no answers, so nothing can be measured."""


class FailingCasesError(JudgeguardError):
    """The judge is up, and fails on these cases under the policy as it is."""

    def __init__(self, cases: list[LeftOut]) -> None:
        self.cases = cases


class Bench:
    def __init__(
        self,
        purse: Purse,
        policy: ResolvedPolicy,
        cases: Sequence[Case],
        concurrency: int,
        on_check: Callable[[Decimal], None],
    ) -> None:
        """`cases` are the user's own. Others may be made from them."""
        self._cases = cases
        self.purse, self._policy, self._concurrency, self._on_check = purse, policy, concurrency, on_check
        self._seconds: dict[tuple[str, str], float] = {}
        self._detection = Detection()
        self._slowest: dict[str, float] = {}

    def slowest(self, configuration: Configuration) -> float:
        """The longest check so far with this prompt, in seconds."""
        return self._slowest.get(_prompt_of(configuration), 0)

    def price(self, configuration: Configuration, cases: Sequence[Case]) -> Decimal:
        policy = self._resolved(configuration)
        subjects = filter(None, (subject_of(case, configuration) for case in cases))
        return sum((self.purse.price(policy, subject) for subject in subjects), Decimal(0))

    async def scores(self, configuration: Configuration, cases: Sequence[Case]) -> list[Scored]:
        return scored(cases, await self.results(configuration, cases))

    async def results(self, configuration: Configuration, cases: Sequence[Case]) -> list[CaseResult]:
        results = await self._measure(configuration, cases)
        if failed := _failed(cases, results):
            await self._find_cause(configuration, failed)
            # It was an outage that has passed, or else the errors are this candidate's own, and stand.
            results = await self._measure(configuration, cases)
            await self._require_up(_failed(cases, results))
        timed = [self._timed(result, case) for result, case in zip(results, cases, strict=True)]
        taken = [result.verdict.latency_ms / 1000 for result in timed]
        self._slowest[_prompt_of(configuration)] = max([self.slowest(configuration), *taken])
        return timed

    async def _measure(self, configuration: Configuration, cases: Sequence[Case]) -> list[CaseResult]:
        """The first case goes alone: it shows what a call costs, and lets the server keep what all calls share."""
        numbered = list(enumerate(cases))
        try:
            return [*await self._run(configuration, numbered[:1]), *await self._run(configuration, numbered[1:])]
        except* OutOfUnitsError:
            await self.purse.settle()
            raise OutOfUnitsError from None

    async def _find_cause(self, configuration: Configuration, failed: list[LeftOut]) -> None:
        """Raises if the judge is down, or if it is a case that it fails on, be that one of the candidate's examples."""
        await self._require_up(failed)
        judged, shown = {id(each.case) for each in failed}, configuration.examples.cases
        suspects = [case for case in self._cases if id(case) in judged or as_example(case) in shown]
        if failing := _failed(suspects, await self._measure(self._policy.configuration, suspects)):
            await self._require_up(failing)
            raise FailingCasesError(failing)

    async def _require_up(self, failed: list[LeftOut]) -> None:
        probe = Subject(PROBE, "Llm", "Pre")
        if failed and not await self.purse.answers_now(self._unsplit(self._policy.configuration), probe):
            raise JudgeDownError(failed[0].error)

    def _unsplit(self, configuration: Configuration) -> ResolvedPolicy:
        timeout = max(configuration.timeout, MIN_TIMEOUT, key=seconds)
        return self._resolved(configuration.model_copy(update={"split_over": None, "timeout": timeout, "detect": None}))

    async def _run(self, configuration: Configuration, cases: Sequence[tuple[int, Case]]) -> list[CaseResult]:
        # Parts are asked for one by one, so that each is kept as soon as it is paid for.
        unsplit = self._unsplit(configuration)
        timeout = unsplit.configuration.timeout

        async def check(_: ResolvedPolicy, subject: Subject, spend: Spend) -> Verdict:
            try:
                prompt.check_size(subject)
            except JudgeError as error:
                return error.verdict()
            if configuration.detect:
                found = await self._detection.check(configuration.detect, subject.content, timeout)
                if not found.matches:
                    return found
            parts = prompt.split(subject.content, configuration.split_over)
            answers = [await self.purse.judge(unsplit, replace(subject, content=part)) for part in parts]
            for answer in answers:
                spend.add(answer.spend)
            self._seconds[subject.content, subject.context] = sum(answer.seconds for answer in answers)
            self._on_check(self.purse.paid.units)
            return max((_held_to(configuration, each.verdict) for each in answers if each.verdict), key=gravity)

        policy = self._resolved(configuration)
        run = await judge_cases(check, policy, cases, samples=1, concurrency=self._concurrency, patience=PATIENCE)
        if run.gave_up and (late := next((each for each in run.results if each.verdict.error_kind == "Timeout"), None)):
            raise JudgeDownError(late.verdict.error)
        return run.results

    def _resolved(self, configuration: Configuration) -> ResolvedPolicy:
        return self._policy.model_copy(update={"configuration": configuration})

    def _timed(self, result: CaseResult, case: Case) -> CaseResult:
        """With the time that the judge took, and not the time to look its answer up."""
        taken = round(self._seconds.get((case.content, case.context or ""), 0) * 1000, 1)
        return result.model_copy(update={"samples": [result.verdict.model_copy(update={"latency_ms": taken})]})


def scored(cases: Sequence[Case], results: Sequence[CaseResult]) -> list[Scored]:
    return [Scored(case, result.verdict.score) for case, result in zip(cases, results, strict=True)]


def _failed(cases: Sequence[Case], results: Sequence[CaseResult]) -> list[LeftOut]:
    pairs = zip(cases, (result.verdict for result in results), strict=True)
    return [LeftOut(case, verdict.error or "") for case, verdict in pairs if verdict.error_kind == "Unavailable"]


def _prompt_of(configuration: Configuration) -> str:
    return configuration.model_dump_json(exclude={"threshold", "split_over"})


def _held_to(configuration: Configuration, verdict: Verdict) -> Verdict:
    if verdict.score is None:
        return verdict
    return replace(verdict, outcome="violated" if configuration.violates(verdict.score) else "passed")
