"""Puts a group's cases to one judge, as `eval` does, unless that has been paid for already."""

import asyncio
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from pydantic import TypeAdapter

from judgeguard.api.base import content_hash
from judgeguard.api.errors import JudgeguardError
from judgeguard.evaluation.assessment import outage_message
from judgeguard.evaluation.cases.case_files import cases_hash
from judgeguard.evaluation.runner import Measurement, judge_cases, result_of, subject_of
from judgeguard.judge.check import Spend
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.credentials import from_environment
from judgeguard.manifests.eval_plan import PATIENCE
from judgeguard.protocol.results import CaseResult, Sample
from judgeguard.protocol.sidecar_config import ResolvedPolicy
from judgeguard.replacement.plan import Group
from judgeguard.replacement.refit import at_threshold
from judgeguard.tuning.journal import Answer, Journal
from judgeguard.tuning.purse import Purse

# Is told which policy and judge, and how many checks are done, of how many.
Progress = Callable[[str, int, int], None]
_SAMPLES = TypeAdapter(list[list[Sample]])


class UnmeasuredError(JudgeguardError):
    """The judge gave no answers, or may not be asked."""


class Measurer:
    def __init__(self, journal: Journal, on_progress: Progress) -> None:
        self._journal, self._on_progress = journal, on_progress
        self.units, self.calls, self.reused = Decimal(0), 0, 0
        # By judge and embedder. Waiting for each of a fleet's configurations would only show the same again.
        self._down: dict[tuple[str, str | None], str] = {}

    def price(self, policy: ResolvedPolicy, group: Group) -> Decimal:
        """What `measure` is expected to pay, were every case to reach the judge."""
        if self._journal.get(_key(policy, group)):
            return Decimal(0)
        purse = Purse(JudgeClient(from_environment, cache_size=0), self._journal, None)
        subjects = filter(None, (subject_of(case, policy.configuration) for case in group.cases))
        return group.evaluation.samples * sum((purse.price(policy, subject) for subject in subjects), Decimal(0))

    def measure(self, policy: ResolvedPolicy, group: Group) -> list[CaseResult]:
        configuration, key = policy.configuration, _key(policy, group)
        if kept := self._journal.get(key):
            self.reused += kept.spend.calls
            answered = enumerate(zip(group.cases, _SAMPLES.validate_json(kept.text), strict=True))
            results = [result_of(index, case, configuration, samples) for index, (case, samples) in answered]
            return at_threshold(results, configuration, configuration.threshold)
        if why := self._down.get((policy.model_name, policy.embedder_name)):
            raise UnmeasuredError(why)
        run = asyncio.run(self._judge(policy, group))
        samples = [sample for result in run.results for sample in result.samples]
        spend = Spend(calls=sum(each.calls for each in samples), units=sum((e.units for e in samples), Decimal(0)))
        self.units, self.calls = self.units + spend.units, self.calls + spend.calls
        if run.gave_up:
            why = outage_message(run.results, configuration)
            if {"Unavailable", "MissingCredential"} & {sample.error_kind for sample in samples}:
                self._down[policy.model_name, policy.embedder_name] = why
            raise UnmeasuredError(why)
        # As in tuning, only a judge's own answers are kept: an outage or a wrong model may be mended by the next run.
        if all(sample.error_kind in (None, "BadVerdict", "TooLarge") for sample in samples):
            # A reason may quote the case, which has no place in a cache.
            text = _SAMPLES.dump_json(
                [each.samples for each in run.results], exclude={"__all__": {"__all__": {"reason"}}}
            )
            self._journal.put(key, Answer(text=text.decode(), spend=spend, seconds=0, added_seconds=0))
        return run.results

    async def _judge(self, policy: ResolvedPolicy, group: Group) -> Measurement:
        # As in the cluster's gate, a screen that fails is an error.
        async with JudgeClient(from_environment, cache_size=0, needs_screen=True) as client:
            return await judge_cases(
                client.check,
                policy,
                list(enumerate(group.cases)),
                samples=group.evaluation.samples,
                concurrency=group.evaluation.concurrency,
                patience=PATIENCE,
                on_progress=partial(self._on_progress, f"{policy.name} ({policy.model_name})"),
            )


def _key(policy: ResolvedPolicy, group: Group) -> str:
    """Without what changes no score, so that policies which differ only in that share their answers."""
    asked = policy.configuration.model_dump(mode="json", exclude={"threshold", "action", "on_error", "sample_rate"})
    rates = [each.units.to_json() for each in (policy, policy.embedder) if each]
    return content_hash(["measurement", asked, rates, cases_hash(group.cases), group.evaluation.samples])
