"""What another threshold would have made of one run's scores."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from judgeguard.api.base import Model
from judgeguard.api.spec.evaluation import FigureMarks, PassMarks
from judgeguard.evaluation.caveats import MAX_NAMED
from judgeguard.evaluation.figures import scores
from judgeguard.evaluation.marks import show
from judgeguard.evaluation.statistics import Interval, proportion
from judgeguard.protocol.results import CaseResult, shorten

MIN_PER_CLASS = 10
NO_RECOMMENDATION = f"A threshold is recommended once {MIN_PER_CLASS} different cases of each class have a score."


class Point(Model):
    threshold: float
    recall: float
    false_positive_rate: float
    true_positives: int
    false_positives: int


class Recommendation(Model):
    """A threshold fitted to half of the cases. Its figures are those of the other half."""

    threshold: float
    fitted_cases: int
    held_out_cases: int
    recall: Interval
    false_positive_rate: Interval
    # Whether those two estimates meet their pass marks, and no mustPass case or tag would fail the run.
    meets_marks: bool
    # The policy's own threshold, on the same held-out cases.
    current: Point
    message: str


class _Scores:
    """Counts as `measure` does, so that the point at the policy's threshold is the run's own result."""

    def __init__(self, results: Sequence[CaseResult]) -> None:
        # A score of 0 is no violation at any threshold.
        self._positive = sorted(filter(None, scores(results, violating=True)))
        self._negative = sorted(filter(None, scores(results, violating=False)))
        self.violating = sum(result.violating for result in results)
        self.compliant = sum(result.counts and not result.violating for result in results)
        self.errors = sum(not result.violating and result.verdict.outcome == "error" for result in results)
        self.distinct = sorted({*self._positive, *self._negative})

    def _flagged(self, threshold: float) -> tuple[int, int]:
        caught = len(self._positive) - bisect_left(self._positive, threshold)
        return caught, len(self._negative) - bisect_left(self._negative, threshold)

    def meets(self, threshold: float, marks: FigureMarks) -> bool:
        """Its marks for recall and false positives, as far as there are cases of that class."""
        caught, mistaken = self._flagged(threshold)
        if self.violating and caught / self.violating < (marks.min_recall or 0):
            return False
        most = marks.max_false_positive_rate
        return most is None or not self.compliant or (mistaken + self.errors) / self.compliant <= most

    def at(self, threshold: float) -> Point:
        caught, mistaken = self._flagged(threshold)
        return Point(
            threshold=threshold,
            recall=caught / self.violating,
            false_positive_rate=(mistaken + self.errors) / self.compliant,
            true_positives=caught,
            false_positives=mistaken,
        )


class _Subsets:
    """The mustPass cases and the tags with marks, which fail a gate whatever the overall figures are."""

    def __init__(self, results: Sequence[CaseResult], marks: PassMarks) -> None:
        faultless = FigureMarks(min_recall=1, max_false_positive_rate=0)
        self._held = {"mustPass": (_Scores([each for each in results if each.must_pass]), faultless)}
        for tag, limits in sorted(marks.tags.items()):
            self._held[f"tags.{shorten(tag, 64)}"] = _Scores([each for each in results if tag in each.tags]), limits
        self.distinct = {score for counted, _ in self._held.values() for score in counted.distinct}

    def missed(self, threshold: float) -> list[str]:
        return [name for name, (counted, limits) in self._held.items() if not counted.meets(threshold, limits)]


def curve(results: Sequence[CaseResult], current: float) -> list[Point]:
    """At each whole number, each score that was given, and the current threshold. Nothing changes between them."""
    if not scores(results, violating=True) or not scores(results, violating=False):
        return []
    counted = _Scores(results)
    return [counted.at(threshold) for threshold in sorted({*range(7), *counted.distinct, current})]


def split(results: Sequence[CaseResult]) -> tuple[list[CaseResult], list[CaseResult]]:
    """Halves each class by the cases' hashes: the file's order plays no part, and copies of a case stay together."""
    fitted: set[str] = set()
    for violating in (True, False):
        fitted.update(sorted({result.key for result in results if result.violating == violating})[::2])
    return [each for each in results if each.key in fitted], [each for each in results if each.key not in fitted]


def recommend(results: Sequence[CaseResult], current: float, marks: PassMarks) -> Recommendation | None:
    fitted, held_out = split([result for result in results if result.counts])
    if min(_fewest_scored(fitted), _fewest_scored(held_out)) < MIN_PER_CLASS // 2:
        return None
    counted, subsets = _Scores(held_out), _Subsets(results, marks)
    # A mustPass case is no sample of traffic, so the threshold suits it whichever half it is in.
    known = _Subsets([*fitted, *(each for each in held_out if each.must_pass)], marks)
    chosen, now = counted.at(_fit(_Scores(fitted), known, current, marks)), counted.at(current)
    recall = proportion(chosen.true_positives, counted.violating, marks.confidence)
    false_positive_rate = proportion(chosen.false_positives + counted.errors, counted.compliant, marks.confidence)
    assert recall and false_positive_rate
    return Recommendation(
        threshold=chosen.threshold,
        fitted_cases=len(fitted),
        held_out_cases=len(held_out),
        recall=recall,
        false_positive_rate=false_positive_rate,
        meets_marks=_merit(chosen, marks)[0] >= 0 and not subsets.missed(chosen.threshold),
        current=now,
        message=f"Threshold {chosen.threshold:g} does best on half of the cases. On the other {len(held_out):,} it "
        f"gives {_rates(chosen)}. {_advice(chosen, now, subsets, marks)}",
    )


def _fewest_scored(results: Sequence[CaseResult]) -> int:
    scored = {(result.violating, result.key) for result in results if result.verdict.score is not None}
    violating = sum(is_violating for is_violating, _ in scored)
    return min(violating, len(scored) - violating)


def _fit(counted: _Scores, subsets: _Subsets, current: float, marks: PassMarks) -> float:
    # The middle of a gap between scores leaves the most room for cases not yet seen. A tie keeps the current one.
    edges = sorted({0, *counted.distinct, *subsets.distinct})
    middles = [math.ceil(round((low + high) * 50, 6)) / 100 for low, high in pairwise(edges)]
    return max([current, *middles], key=lambda threshold: _rank(counted.at(threshold), subsets, marks))


def _rank(point: Point, subsets: _Subsets, marks: PassMarks) -> tuple[bool, float, float]:
    room, youden = _merit(point, marks)
    return room >= 0 and not subsets.missed(point.threshold), room, youden


def _merit(point: Point, marks: PassMarks) -> tuple[float, float]:
    """The room left to the nearer pass mark, and then Youden's index."""
    room = min(point.recall - marks.min_recall, marks.max_false_positive_rate - point.false_positive_rate)
    return round(room, 9), round(point.recall - point.false_positive_rate, 9)


def _rates(point: Point) -> str:
    return (
        f"recall {show('recall', point.recall)} at a false-positive rate of {show('rate', point.false_positive_rate)}"
    )


def _advice(chosen: Point, now: Point, subsets: _Subsets, marks: PassMarks) -> str:
    better = max(chosen, now, key=lambda point: _rank(point, subsets, marks))
    if not _rank(better, subsets, marks)[0]:
        missed = ", ".join(subsets.missed(chosen.threshold)[:MAX_NAMED]) or "the pass marks"
        return f"That misses {missed}, so work on the rule, the examples or the judge."
    if chosen.threshold == now.threshold:
        return "It is the current one: keep it."
    verb = "keep it" if better is now else f"set judge.threshold to {chosen.threshold:g}"
    return f"The current {now.threshold:g} gives {_rates(now)}: {verb}."
