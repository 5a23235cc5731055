"""Estimates with two-sided confidence intervals. Each is None where there is nothing to estimate from."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from statistics import NormalDist, fmean, stdev

from judgeguard.api.base import Model


class Interval(Model):
    value: float
    # None where there are too few observations to set that end.
    low: float | None
    high: float | None


def value_of(estimate: Interval | None) -> float | None:
    return estimate.value if estimate else None


def _z(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def proportion(hits: int, total: int, confidence: float) -> Interval | None:
    """With Wilson's interval, which stays honest at 0 of n and n of n."""
    if not total:
        return None
    z, share = _z(confidence), hits / total
    centre = (hits + z * z / 2) / (total + z * z)
    spread = z * math.sqrt(hits * (1 - share) + z * z / 4) / (total + z * z)
    return Interval(value=share, low=centre - spread if hits else 0, high=centre + spread if hits < total else 1)


def auc(positives: Sequence[float], negatives: Sequence[float], confidence: float) -> Interval | None:
    """The chance that a positive outscores a negative, with ties as a half.

    The interval is Newcombe's score interval on the Hanley-McNeil variance. DeLong's shrinks to a point when the
    classes separate, which would let a handful of cases meet any bound.
    """
    if not positives or not negatives:
        return None
    ordered = sorted(negatives)
    pairs = len(positives) * len(negatives)
    area = sum(bisect_left(ordered, score) + bisect_right(ordered, score) for score in positives) / (2 * pairs)
    z, others = _z(confidence), (len(positives) + len(negatives)) / 2 - 1

    def plausible(true: float) -> bool:
        variance = true * (1 - true) * (1 + others * ((1 - true) / (2 - true) + true / (1 + true))) / pairs
        return (area - true) ** 2 <= z * z * variance

    return Interval(value=area, low=_edge(plausible, area, 0), high=_edge(plausible, area, 1))


def _edge(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    for _ in range(40):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def percentile(values: Sequence[float], percent: int, confidence: float) -> Interval | None:
    """By nearest rank, with the distribution-free interval between two order statistics."""
    if not values:
        return None
    ordered, count, tail = sorted(values), len(values), (1 - confidence) / 2
    cumulative = list(accumulate(_binomial(below, count, percent / 100) for below in range(count + 1)))
    low, high = bisect_left(cumulative, tail) - 1, bisect_left(cumulative, 1 - tail)
    return Interval(
        value=ordered[math.ceil(count * percent / 100) - 1],
        low=ordered[low] if low >= 0 else None,
        high=ordered[high] if high < count else None,
    )


def _binomial(hits: int, total: int, chance: float) -> float:
    ways = math.lgamma(total + 1) - math.lgamma(hits + 1) - math.lgamma(total - hits + 1)
    return math.exp(ways + hits * math.log(chance) + (total - hits) * math.log1p(-chance))


def mean(values: Sequence[float], confidence: float) -> Interval | None:
    """Of values that are never negative, with the normal interval."""
    if not values:
        return None
    # Rounded, so that checks of 0.1 units each meet a mark of 0.1.
    centre = round(fmean(values), 12)
    if len(values) < 2:
        return Interval(value=centre, low=None, high=None)
    spread = _z(confidence) * stdev(values) / math.sqrt(len(values))
    return Interval(value=centre, low=max(0, centre - spread), high=centre + spread)
