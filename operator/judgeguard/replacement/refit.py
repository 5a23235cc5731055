"""The threshold that suits a new judge's scores, and what it can be expected to give on other cases."""

from collections.abc import Sequence
from typing import NamedTuple

from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.evaluation import Case, PassMarks
from judgeguard.judge.verdict import MAX_SCORE
from judgeguard.protocol.results import CaseResult, Sample
from judgeguard.tuning.split import MIN_PER_CLASS, conversations, mixed
from judgeguard.tuning.standing import Scored, best_standing, standing_at

FOLDS = 5
# The fit's work grows with the square of this, and one number gains little from more.
MAX_FITTED = 400


class Refit(NamedTuple):
    threshold: float
    # Each case at a threshold that was fitted without it or its conversation. None if there are too few for that.
    held_out: list[CaseResult] | None


def refit(
    configuration: Configuration, cases: Sequence[Case], results: Sequence[CaseResult], marks: PassMarks
) -> Refit | None:
    """None if no threshold does better than the configuration's own."""
    # A case that the judge was shown with its answer says nothing of the scores that others get.
    telling = {
        id(case): Scored(case, _score(result.verdict))
        for case, result in zip(cases, results, strict=True)
        if result.verdict.outcome != "skipped" and not result.is_example
    }
    usable = mixed([each.case for each in telling.values()])

    def fitted(seen: Sequence[Case]) -> float:
        chosen = [*seen[:MAX_FITTED], *(case for case in seen[MAX_FITTED:] if case.must_pass)]
        scored = [telling[id(case)] for case in chosen]
        if len({each.violating for each in scored if each.score is not None}) < 2:
            return configuration.threshold
        best, present = best_standing(configuration, scored, marks), standing_at(configuration.threshold, scored, marks)
        return best.threshold if best.penalty < present.penalty else present.threshold

    if (threshold := fitted(usable)) == configuration.threshold:
        return None
    if not (folds := _folds(usable)):
        return Refit(threshold, None)
    held_out = []
    for fold in folds:
        unseen = {id(case) for case in fold}
        left_out = [result for case, result in zip(cases, results, strict=True) if id(case) in unseen]
        held_out += at_threshold(left_out, configuration, fitted([case for case in usable if id(case) not in unseen]))
    # No threshold changes a case that the policy does not cover, and a violating one is a miss here too.
    held_out += [result for result in results if result.verdict.outcome == "skipped"]
    return Refit(threshold, sorted(held_out, key=lambda result: result.index))


def at_threshold(results: Sequence[CaseResult], configuration: Configuration, threshold: float) -> list[CaseResult]:
    """What the same scores would have come to. Detectors and screens have cut-offs of their own."""
    moved = configuration.model_copy(update={"threshold": threshold})

    def held(sample: Sample) -> Sample:
        if sample.score is None or sample.decided_by != "judge":
            return sample
        return sample.model_copy(update={"outcome": "violated" if moved.violates(sample.score) else "passed"})

    return [result.model_copy(update={"samples": list(map(held, result.samples))}) for result in results]


def _score(verdict: Sample) -> float | None:
    if verdict.score is None or verdict.decided_by == "judge":
        return verdict.score
    return MAX_SCORE if verdict.outcome == "violated" else 0


def _folds(cases: Sequence[Case]) -> list[list[Case]]:
    """Empty unless, with any one of them left out, cases of both classes remain."""
    classes = ("compliant", "violating")
    if any(len({case.content for case in cases if case.expected == each}) < MIN_PER_CLASS for each in classes):
        return []
    groups = sorted(conversations(cases, at_least=FOLDS), key=lambda group: group[0].expected)
    folds = [[case for group in groups[start::FOLDS] for case in group] for start in range(min(FOLDS, len(groups)))]
    spread = all(sum(any(case.expected == each for case in fold) for fold in folds) > 1 for each in classes)
    return folds if spread else []
