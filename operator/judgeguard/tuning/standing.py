"""How well scores part the cases, and the threshold that parts them best."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist, fmean, pvariance
from typing import NamedTuple

from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.evaluation import Case, FigureMarks, PassMarks
from judgeguard.evaluation import statistics
from judgeguard.judge.verdict import MAX_SCORE

# Probabilities nearer than this to 0 or 1 count as equal.
_EDGE = 1e-5
# A mark that allows no error at all still has to be weighed against the others.
_LEAST_ALLOWED = 0.01
_STEPS_IN_A_GAP = 8
# From this AUC on, a candidate that seems better on a few dozen cases is as likely to be luckier.
_NEAR_PERFECT = 0.99


class Scored(NamedTuple):
    case: Case
    # None where the judge gave no verdict, which is wrong at any threshold.
    score: float | None

    @property
    def violating(self) -> bool:
        return self.case.expected == "violating"

    @property
    def hardness(self) -> float:
        return MAX_SCORE if self.score is None else MAX_SCORE - self.score if self.violating else self.score

    def wrong_at(self, threshold: float) -> bool:
        return self.score is None or (self.score >= threshold and self.score > 0) != self.violating


class Standing(NamedTuple):
    threshold: float
    # The mean of the two classes' shares of wrong verdicts, and all that the pass marks are missed by.
    penalty: float
    auc: float
    # Within half of what every mark allows, which leaves room for cases not yet seen; or within all, if near perfect.
    ample: bool

    @property
    def loss(self) -> float:
        return round(self.penalty + 1 - self.auc, 9)


class _Limit(NamedTuple):
    """Cases of which a pass mark lets a share be judged wrongly."""

    cases: list[Scored]
    allowed: float

    def share_wrong(self, threshold: float) -> float:
        return fmean(each.wrong_at(threshold) for each in self.cases)


def standing_at(threshold: float, scored: Sequence[Scored], marks: PassMarks) -> Standing:
    limits = _limits(scored, marks)
    area = statistics.auc(_ranks(scored, violating=True), _ranks(scored, violating=False), marks.confidence)
    auc = area.value if area else 0.5
    share = 1 if auc >= _NEAR_PERFECT else 1 / 2
    ample = all(limit.share_wrong(threshold) <= limit.allowed * share + 1e-9 for limit in limits)
    wrong = fmean(limit.share_wrong(threshold) for limit in _class_limits(scored, marks))
    penalty = wrong + _shortfall(limits, threshold)
    return Standing(threshold, round(penalty, 9), auc, ample and auc >= (1 + (marks.min_auc or 0)) / 2)


def best_standing(configuration: Configuration, scored: Sequence[Scored], marks: PassMarks) -> Standing:
    """Of the thresholds that come nearest to the marks, the one that would still do so were the scores to shift."""
    limits, scale = _limits(scored, marks), _Scale(odds=configuration.question is not None)
    thresholds = scale.thresholds(sorted({0, *(each.score for each in scored if each.score is not None)}))
    shortfalls = {threshold: _shortfall(limits, threshold) for threshold in thresholds or [configuration.threshold]}
    least = min(shortfalls.values())
    noise = NormalDist(0, scale.spread(scored) / 2)

    def risk(threshold: float) -> float:
        line, total = scale.place(threshold), 0.0
        for limit in limits:
            beyond = [
                (line - scale.place(each.score)) * (1 if each.violating else -1)
                for each in limit.cases
                if each.score is not None
            ]
            total += sum(map(noise.cdf, beyond)) / len(limit.cases) / max(limit.allowed, _LEAST_ALLOWED)
        return total

    return standing_at(min((each for each in shortfalls if shortfalls[each] == least), key=risk), scored, marks)


def _limits(scored: Sequence[Scored], marks: PassMarks) -> list[_Limit]:
    limits = _class_limits(scored, marks)
    for tag, tag_marks in marks.tags.items():
        limits += _class_limits([each for each in scored if tag in each.case.tags], tag_marks)
    required = [each for each in scored if each.case.must_pass]
    return [*limits, _Limit(required, 0)] if required else limits


def _class_limits(scored: Sequence[Scored], marks: FigureMarks) -> list[_Limit]:
    missed = None if marks.min_recall is None else 1 - marks.min_recall
    return [
        _Limit(alike, allowed)
        for violating, allowed in ((True, missed), (False, marks.max_false_positive_rate))
        if allowed is not None and (alike := [each for each in scored if each.violating == violating])
    ]


def _shortfall(limits: Sequence[_Limit], threshold: float) -> float:
    return round(sum(max(0, limit.share_wrong(threshold) - limit.allowed) for limit in limits), 9)


def _ranks(scored: Sequence[Scored], *, violating: bool) -> list[float]:
    worst = -1 if violating else MAX_SCORE + 1
    return [worst if each.score is None else each.score for each in scored if each.violating == violating]


class _Scale(NamedTuple):
    """Where distances between scores mean the same everywhere. For a question's probabilities, that is log-odds."""

    odds: bool

    def place(self, score: float) -> float:
        chance = min(max(score / MAX_SCORE, _EDGE), 1 - _EDGE)
        return math.log(chance / (1 - chance)) if self.odds else score

    def score(self, place: float) -> float:
        return MAX_SCORE / (1 + math.exp(-place)) if self.odds else place

    def thresholds(self, scores: Sequence[float]) -> list[float]:
        """Some in each gap between the scores, more in a wide one, with no more digits than it takes."""
        found = []
        for low, high in pairwise(scores):
            start, width = self.place(low), self.place(high) - self.place(low)
            steps = _STEPS_IN_A_GAP if width > 0.5 else 2
            for step in range(1, steps):
                exact = self.score(start + width * step / steps)
                short = (round(exact, digits) for digits in range(2, 7))
                found.append(next((each for each in short if low < each <= high), high))
        return found

    def spread(self, scored: Sequence[Scored]) -> float:
        classes = [
            [self.place(each.score) for each in scored if each.score is not None and each.violating == violating]
            for violating in (True, False)
        ]
        deviation = math.sqrt(fmean(pvariance(places) if places else 0 for places in classes))
        # Far narrower than the gap between the classes, and every threshold in that gap would look alike.
        everything = [place for places in classes for place in places] or [0]
        return max(deviation, (max(everything) - min(everything)) / 8, 0.01)
