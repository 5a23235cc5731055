"""Decides whether a run passes, and how it compares with an earlier one."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.evaluation import PassMarks
from judgeguard.api.status.evidence import Comparison, Summary
from judgeguard.evaluation.caveats import caveats, names, plural
from judgeguard.evaluation.figures import Figures, measure
from judgeguard.evaluation.marks import MEASURES, hold_all, hold_regressions, show
from judgeguard.evaluation.statistics import value_of
from judgeguard.evaluation.stopping import stopped_share, stopping_note
from judgeguard.protocol.results import NOT_ATTEMPTED, CaseResult, Sample, shorten

MAX_MISSED = 12
Conclusion = tuple[Literal["Passed", "Failed", "Inconclusive"], str]


def summarize(results: Sequence[CaseResult], marks: PassMarks, configuration: Configuration) -> Summary:
    """Applies every mark but maxRegressions, for which see `with_regressions`."""
    figures = measure(results, marks.confidence)
    outcome, message = _unfit_cases(results) or _decide(results, figures, marks, configuration)
    return Summary(
        outcome=outcome,
        message=message,
        cases=figures.cases,
        true_positives=figures.true_positives,
        false_positives=figures.false_positives,
        true_negatives=figures.true_negatives,
        false_negatives=figures.false_negatives,
        errors=figures.errors,
        skipped=figures.skipped,
        recall=value_of(figures.recall),
        false_positive_rate=value_of(figures.false_positive_rate),
        stopped_share=stopped_share(configuration, value_of(figures.recall)),
        units=figures.units,
        warnings=caveats(results, configuration),
    )


def _unfit_cases(results: Sequence[CaseResult]) -> Conclusion | None:
    if not results:
        return "Failed", "There are no cases. Add compliant and violating ones."
    covered = {result.expected for result in results if result.verdict.outcome != "skipped"}
    if missing := " or ".join(sorted({"compliant", "violating"} - covered)):
        return "Failed", f"No {missing} case is in the policy's scopes and stages. Add some: both classes are needed."
    return None


def _decide(results: Sequence[CaseResult], figures: Figures, marks: PassMarks, judged_by: Configuration) -> Conclusion:
    missed = _missed(results, figures, marks)
    abandoned = any(sample.error_kind == NOT_ATTEMPTED for result in results for sample in result.samples)
    if abandoned or (missed and _outage_decides(results, marks)):
        return "Inconclusive", outage_message(results, judged_by)
    headline = ", ".join(
        f"{MEASURES[field].label} {show(field, value_of(estimate))}"
        for field, estimate in (("recall", figures.recall), ("false_positive_rate", figures.false_positive_rate))
    )
    message = f"On {plural(figures.cases, 'case')}: {headline}, {plural(figures.errors, 'error')}"
    if errors := [result.verdict for result in results if result.verdict.outcome == "error"]:
        message += f", counted as wrong ({_commonest(errors)})"
    message = f"{message}. {stopping_note(judged_by, value_of(figures.recall))}".rstrip()
    if missed:
        # It becomes a condition's message, whose length is limited.
        named = missed if len(missed) <= MAX_MISSED else [*missed[:MAX_MISSED], f"{len(missed) - MAX_MISSED} more"]
        return "Failed", f"{message} Missed: {'; '.join(named)}."
    return "Passed", f"{message} Every pass mark is met."


def _missed(results: Sequence[CaseResult], figures: Figures, marks: PassMarks) -> list[str]:
    missed = [mark.message for mark in hold_all(results, figures, marks) if not mark.met]
    # However low the marks are set, a judge that gives no verdicts has shown nothing.
    if not (figures.true_positives + figures.false_negatives and figures.true_negatives + figures.false_positives):
        missed.append("a whole class of cases got no verdict: fix the judge's errors")
    return missed


def _outage_decides(results: Sequence[CaseResult], marks: PassMarks) -> bool:
    """Whether the run would have passed, had the judge been right whenever it could not be reached."""
    if not any(sample.unreached for result in results for sample in result.samples):
        return False
    if not any(result.answers for result in results):
        return True
    best = [_at_best(result) for result in results]
    return not _missed(best, measure(best, marks.confidence), marks)


def _at_best(result: CaseResult) -> CaseResult:
    ideal = Sample(outcome=result.right_outcome, score=6 if result.violating else 0)
    stand_in = ideal if result.verdict.unreached else result.verdict
    return result.model_copy(update={"samples": [stand_in if each.unreached else each for each in result.samples]})


def outage_message(results: Sequence[CaseResult], configuration: Configuration) -> str:
    samples = [sample for result in results for sample in result.samples]
    unreached = [sample for sample in samples if sample.unreached]
    cause = _commonest([sample for sample in unreached if sample.error_kind != NOT_ATTEMPTED] or unreached)
    silent = f"the judge at {configuration.judge.endpoint}" if configuration.judge else "the detectors"
    return (
        f"Could not evaluate: {silent} gave no answer to {len(unreached):,} of "
        f"{plural(len(samples), 'check')} ({cause}). Check that it is up and accepts the key, then run it again."
    )


def _commonest(errors: Sequence[Sample]) -> str:
    kind, text = Counter((error.error_kind, error.error) for error in errors).most_common(1)[0][0]
    return shorten(f"{kind}: {text.rstrip('.')}" if text else str(kind), 300)


class CasePair(NamedTuple):
    """One case in two runs. Both are held to today's label, so that correcting a label is no regression."""

    now: CaseResult
    before: Sample

    @property
    def regressed(self) -> bool:
        return self.now.wrong and self.before.outcome == self.now.right_outcome

    @property
    def improved(self) -> bool:
        return not self.now.wrong and self.before.outcome != self.now.right_outcome


def pair_up(results: Sequence[CaseResult], earlier: Sequence[CaseResult]) -> list[CasePair]:
    verdicts: defaultdict[str, deque[Sample]] = defaultdict(deque)
    for result in earlier:
        verdicts[result.key].append(result.verdict)
    pairs = (CasePair(result, verdicts[result.key].popleft()) for result in results if verdicts[result.key])
    # A compliant case that the earlier revision did not cover was let through, which was right.
    return [
        CasePair(now, Sample(outcome="passed") if before.outcome == "skipped" and not now.violating else before)
        for now, before in pairs
        if now.counts and not before.unreached
    ]


def compare(results: Sequence[CaseResult], earlier: Sequence[CaseResult], *, digest: str) -> Comparison:
    pairs = pair_up(results, earlier)
    regressed = [pair.now for pair in pairs if pair.regressed]
    return Comparison(
        digest=digest,
        compared=len(pairs),
        regressions=len(regressed),
        improvements=sum(pair.improved for pair in pairs),
        unreached=sum(result.verdict.unreached for result in regressed),
        examples=names(regressed),
    )


def with_regressions(summary: Summary, comparison: Comparison, marks: PassMarks) -> Summary:
    """The summary once maxRegressions is applied too."""
    limit = marks.max_regressions
    if limit is None or summary.outcome == "Inconclusive" or (mark := hold_regressions(comparison, limit)).met:
        return summary
    message = summary.message.removesuffix(" Every pass mark is met.")
    if summary.outcome == "Passed" and not comparison.compared:
        return summary.model_copy(update={"outcome": "Inconclusive", "message": f"{message} But {mark.message}."})
    if summary.outcome == "Passed" and comparison.regressions - comparison.unreached <= limit:
        message += " Could not evaluate maxRegressions, as the judge gave no answer to some cases: run it again."
        return summary.model_copy(update={"outcome": "Inconclusive", "message": message})
    message += f" Missed: {mark.message}."
    return summary.model_copy(update={"outcome": "Failed", "message": message})
