"""How sure a screen must be, going by what its heads made of cases that they had not learnt from."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from judgeguard.api.spec.evaluation import FigureMarks, PassMarks
from judgeguard.api.spec.screen import Head, Neighbourhood
from judgeguard.judge.screen.head import Appraisal
from judgeguard.tuning.screen.specimens import Specimen

# Of the mistakes that the pass marks allow. The rest are left to the judge, which gets the harder texts.
SHARE_OF_MISTAKES = 0.5
# However well the cases part, a text whose chance lies between these is one that they say little about.
MAX_PASS_BELOW = 1 / 3
MIN_FLAG_ABOVE = 2 / 3
# This share of a class's own cases counts as unlike it, and so does whatever lies further out.
OUTLYING = 0.03
# Two calls for one text give slightly different vectors.
_SLACK = 0.01


class Tried(NamedTuple):
    specimen: Specimen
    reading: Appraisal


def with_cutoffs(head: Head, tried: Sequence[Tried], marks: PassMarks) -> Head:
    violating = [each for each in tried if each.specimen.violating]
    compliant = [each for each in tried if not each.specimen.violating]
    pass_below, flag_above = MAX_PASS_BELOW, MIN_FLAG_ABOVE
    for cases, allowed in _limits(violating, marks, missed=True):
        pass_below = min(pass_below, _bound([each.reading.worst_chance for each in cases], allowed))
    for cases, allowed in _limits(compliant, marks, missed=False):
        flag_above = max(flag_above, 1 - _bound([1 - each.reading.whole_chance for each in cases], allowed))
    return head.model_copy(
        update={
            "pass_below": round(pass_below, 6),
            "flag_above": round(flag_above, 6),
            "compliant": _reaching(head.compliant, [each.reading.like_compliant for each in compliant]),
            "violating": _reaching(head.violating, [each.reading.like_violating for each in violating]),
        }
    )


def _limits(cases: list[Tried], marks: PassMarks, *, missed: bool) -> Iterator[tuple[list[Tried], float]]:
    """Groups of one class's cases, each with the share of it that may be judged wrongly."""

    def allowed(of: FigureMarks) -> float | None:
        if missed:
            return None if of.min_recall is None else 1 - of.min_recall
        return of.max_false_positive_rate

    groups = [
        (cases, allowed(marks)),
        # Turns with context are held to the marks by themselves, or the others could hide their mistakes.
        ([each for each in cases if each.specimen.case.context], allowed(marks)),
        ([each for each in cases if each.specimen.case.must_pass], 0.0),
        *(([each for each in cases if tag in each.specimen.case.tags], allowed(of)) for tag, of in marks.tags.items()),
    ]
    return ((group, share) for group, share in groups if group and share is not None)


def _bound(values: list[float], allowed: float) -> float:
    """A new value falls below the k-th lowest of n with a chance of k / (n + 1)."""
    rank = math.floor(allowed * SHARE_OF_MISTAKES * (len(values) + 1) + 1e-9)
    # Where even the lowest would let too many by, the cases cannot show a bound, and it is set well short of that one.
    return sorted(values)[rank - 1] * (1 - _SLACK) if rank else min(values) / 2


def _reaching(cases: Neighbourhood | None, likenesses: list[float]) -> Neighbourhood | None:
    least = sorted(likenesses)[int(len(likenesses) * OUTLYING)] - _SLACK
    return cases and cases.model_copy(update={"min_similarity": round(max(least, -1), 4)})
