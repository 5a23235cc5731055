"""All that is reported of one run. The modules in `formats` only lay it out."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from judgeguard.api.base import Model
from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.evaluation import PassMarks
from judgeguard.api.spec.guardrail import Outcome
from judgeguard.api.status.evidence import Comparison, Summary
from judgeguard.evaluation import thresholds
from judgeguard.evaluation.assessment import CasePair, compare, pair_up, summarize, with_regressions
from judgeguard.evaluation.figures import Figures, measure, measure_by_tag, scores
from judgeguard.evaluation.marks import Mark, hold_all, hold_regressions
from judgeguard.protocol.results import NOT_ATTEMPTED, CaseResult

NoteKind = Literal["falseNegative", "falsePositive", "error", "notCovered", "regression", "improvement", "unstable"]


class CaseNote(Model):
    """A case that is worth a look."""

    id: str
    kind: NoteKind
    expected: str
    tags: list[str]
    content: str
    outcome: Outcome
    score: float | None
    reason: str | None
    error: str | None
    # Of every sample.
    outcomes: list[Outcome]
    earlier_outcome: Outcome | None = None
    earlier_score: float | None = None
    earlier_reason: str | None = None


class Bin(Model):
    """Cases that scored from this up to the next half. The last bin takes 6 too."""

    score: float
    compliant: int
    violating: int


class PolicyReport(Model):
    name: str
    namespace: str = ""
    # The JudgeModel's name where it is known, and otherwise the model's. With no judge, "detectors".
    judge_name: str
    configuration: Configuration
    pass_marks: PassMarks
    summary: Summary
    figures: Figures
    marks: list[Mark]
    tags: dict[str, Figures]
    distribution: list[Bin]
    curve: list[thresholds.Point]
    recommendation: thresholds.Recommendation | None
    comparison: Comparison | None
    warnings: list[str]
    wrong: list[CaseNote]
    # Against the baseline, regressions first.
    flipped: list[CaseNote]
    # Between the samples of this run.
    unstable: list[CaseNote]

    @property
    def passed(self) -> bool:
        return self.summary.outcome == "Passed"


def build_report(
    *,
    name: str,
    configuration: Configuration,
    results: Sequence[CaseResult],
    marks: PassMarks,
    baseline: tuple[str, list[CaseResult]] | None = None,
    judge_name: str | None = None,
    namespace: str = "",
) -> PolicyReport:
    """`baseline` is an earlier run's digest and results. With one, maxRegressions is applied too."""
    summary, figures = summarize(results, marks, configuration), measure(results, marks.confidence)
    held, comparison = hold_all(results, figures, marks), None
    if baseline:
        comparison = compare(results, baseline[1], digest=baseline[0])
        summary = with_regressions(summary, comparison, marks)
        if marks.max_regressions is not None:
            held.append(hold_regressions(comparison, marks.max_regressions))
    wrong = (result for result in results if result.wrong and result.verdict.error_kind != NOT_ATTEMPTED)
    return PolicyReport(
        name=name,
        namespace=namespace,
        judge_name=judge_name or (configuration.judge.model if configuration.judge else "detectors"),
        configuration=configuration,
        pass_marks=marks,
        summary=summary,
        figures=figures,
        marks=held,
        tags=measure_by_tag(results, marks.confidence),
        distribution=_distribution(results),
        curve=thresholds.curve(results, configuration.threshold) if configuration.judge else [],
        recommendation=thresholds.recommend(results, configuration.threshold, marks) if configuration.judge else None,
        comparison=comparison,
        warnings=[*summary.warnings, *_comparison_warnings(comparison, marks)],
        wrong=[_note(result, _mistake(result)) for result in wrong],
        flipped=_flipped(pair_up(results, baseline[1])) if baseline else [],
        unstable=[_note(result, "unstable") for result in results if result.unstable],
    )


def _comparison_warnings(comparison: Comparison | None, marks: PassMarks) -> list[str]:
    if comparison is None and marks.max_regressions is not None:
        return ["maxRegressions was not applied, as there is no earlier run to compare with."]
    if comparison and not comparison.compared and marks.max_regressions is None:
        return ["The earlier run judged none of these cases, so no regression could be found."]
    return []


def _distribution(results: Sequence[CaseResult]) -> list[Bin]:
    compliant, violating = (
        Counter(min(int(score * 2), 11) for score in scores(results, violating=side)) for side in (False, True)
    )
    return [Bin(score=half / 2, compliant=compliant[half], violating=violating[half]) for half in range(12)]


def _mistake(result: CaseResult) -> NoteKind:
    kinds: dict[Outcome, NoteKind] = {
        "passed": "falseNegative",
        "violated": "falsePositive",
        "error": "error",
        "skipped": "notCovered",
    }
    return kinds[result.verdict.outcome]


def _flipped(pairs: Sequence[CasePair]) -> list[CaseNote]:
    changed = [*(pair for pair in pairs if pair.regressed), *(pair for pair in pairs if pair.improved)]
    return [
        _note(pair.now, "regression" if pair.regressed else "improvement").model_copy(
            update={
                "earlier_outcome": pair.before.outcome,
                "earlier_score": pair.before.score,
                "earlier_reason": pair.before.reason or pair.before.error,
            }
        )
        for pair in changed
    ]


def _note(result: CaseResult, kind: NoteKind) -> CaseNote:
    verdict = result.verdict
    return CaseNote(
        id=result.name,
        kind=kind,
        expected=result.expected,
        tags=result.tags,
        content=result.content,
        outcome=verdict.outcome,
        score=verdict.score,
        reason=verdict.reason,
        error=": ".join(filter(None, (verdict.error_kind, verdict.error))) or None,
        outcomes=[sample.outcome for sample in result.samples],
    )
