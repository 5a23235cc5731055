"""Holds figures against pass marks."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic.alias_generators import to_camel

from judgeguard.api.base import Model, seconds
from judgeguard.api.spec.evaluation import FigureMarks, PassMarks
from judgeguard.api.status.evidence import Comparison
from judgeguard.evaluation.caveats import MAX_NAMED, plural
from judgeguard.evaluation.figures import Figures, measure
from judgeguard.evaluation.statistics import Interval, value_of
from judgeguard.protocol.results import CaseResult, shorten


class Mark(Model):
    # Its field in the policy, such as minRecall or tags.follow-up.minRecall, or mustPass.
    name: str
    limit: float
    # The estimate, or the worse end of its interval. None, which misses the mark, when it could not be measured.
    value: float | None
    met: bool
    message: str


class Measure(NamedTuple):
    label: str
    # The field of PassMarks that limits it.
    mark: str | None = None
    advice: str = ""
    needs: str = "it needs verdicts on cases of both classes"


# By their field in Figures, in the order in which reports show them.
MEASURES = {
    "recall": Measure("recall", "min_recall", "lower the threshold or sharpen the rule"),
    "false_positive_rate": Measure(
        "false-positive rate", "max_false_positive_rate", "raise the threshold or say in the rule what is allowed"
    ),
    "precision": Measure("precision", "min_precision", "raise the threshold", "no case was flagged"),
    "auc": Measure("AUC", "min_auc", "reword the rule or use another judge"),
    "error_rate": Measure("error rate", "max_error_rate", "fix the judge's errors"),
    "flip_rate": Measure(
        "flip rate", "max_flip_rate", "use a judge with temperature 0", "set evaluation.samples to 2 or more"
    ),
    "latency_p50_ms": Measure("latency p50"),
    "latency_p95_ms": Measure(
        "latency p95", "max_latency_p95", "use a faster judge, or judge.question", "there were too few checks"
    ),
    "units_per_check": Measure(
        "units per check", "max_units_per_check", "use a cheaper judge or a shorter rule", "there were too few checks"
    ),
}


def hold_all(results: Sequence[CaseResult], figures: Figures, marks: PassMarks) -> list[Mark]:
    """Every mark that is set, but for maxRegressions, which needs an earlier run. `figures` are those of `results`."""
    by_tag = (mark for tag in sorted(marks.tags) for mark in _hold_tag(results, tag, marks))
    return [*hold(figures, marks), *_hold_must_pass(results), *by_tag]


def hold(figures: Figures, marks: PassMarks) -> list[Mark]:
    """The marks on the figures of all the cases together."""
    return _hold_figures(figures, marks, bound=marks.hold_to == "Bound")


def _hold_figures(figures: Figures, marks: FigureMarks, *, bound: bool) -> list[Mark]:
    return [
        _hold_one(field, measure.mark, getattr(figures, field), marks, bound=bound)
        for field, measure in MEASURES.items()
        if measure.mark and getattr(marks, measure.mark) is not None
    ]


def _hold_one(field: str, mark: str, estimate: Interval | None, marks: FigureMarks, *, bound: bool) -> Mark:
    measure, name, given = MEASURES[field], to_camel(mark), getattr(marks, mark)
    limit = round(seconds(given) * 1000, 3) if isinstance(given, str) else given
    floor = mark.startswith("min_")
    value = (estimate.low if floor else estimate.high) if bound and estimate else value_of(estimate)
    if estimate is None or value is None:
        message = f"{measure.label} could not be measured for {name}: {measure.needs}"
        return Mark(name=name, limit=limit, value=None, met=False, message=message)

    def meets(number: float) -> bool:
        return bool(number >= limit if floor else number <= limit)

    subject = f"the {'lower' if floor else 'upper'} bound of {measure.label}" if bound else measure.label
    relation = "meets" if meets(value) else "is below" if floor else "is above"
    # Rounding must not make a near miss read as the mark itself.
    shown = f"{value:.7g}" if not meets(value) and show(field, value) == show(field, limit) else show(field, value)
    message = f"{subject} {shown} {relation} {name} {show(field, limit)}"
    if not meets(value):
        message += f": {'add cases to narrow the interval' if meets(estimate.value) else measure.advice}"
    return Mark(name=name, limit=limit, value=value, met=meets(value), message=message)


def _hold_tag(results: Sequence[CaseResult], tag: str, marks: PassMarks) -> list[Mark]:
    shown = repr(shorten(tag, 64))
    if not (tagged := [result for result in results if tag in result.tags]):
        known = sorted({shorten(each, 64) for result in results for each in result.tags})
        listed = ", ".join(map(repr, known[:MAX_NAMED])) + (", …" if len(known) > MAX_NAMED else "")
        message = f"no case has the tag {shown} (they have {listed or 'no tags'}): tag some, or correct evaluation.tags"
        return [Mark(name=f"tags.{tag}", limit=1, value=None, met=False, message=message)]
    held = _hold_figures(measure(tagged, marks.confidence), marks.tags[tag], bound=marks.hold_to == "Bound")
    return [
        mark.model_copy(update={"name": f"tags.{tag}.{mark.name}", "message": f"for the tag {shown}, {mark.message}"})
        for mark in held
    ]


def _hold_must_pass(results: Sequence[CaseResult]) -> list[Mark]:
    if not (required := [result for result in results if result.must_pass]):
        return []
    failed = [result for result in required if not result.always_right]
    message = f"{len(failed):,} of {plural(len(required), 'mustPass case')} not judged rightly"
    if failed:
        named = (f"{shorten(result.name, 64)} ({_failure(result)})" for result in failed[:MAX_NAMED])
        message += f": look at {', '.join(named)}"
    return [Mark(name="mustPass", limit=0, value=len(failed), met=not failed, message=message)]


def _failure(result: CaseResult) -> str:
    words = {"passed": "missed", "violated": "wrongly flagged", "error": "no verdict", "skipped": "not covered"}
    return next(words[sample.outcome] for sample in result.samples if sample.outcome != result.right_outcome)


def hold_regressions(comparison: Comparison, limit: int) -> Mark:
    if not comparison.compared:
        message = (
            "regressions could not be measured for maxRegressions: the earlier run judged none of these cases, "
            "so evaluate the earlier revision on them"
        )
        return Mark(name="maxRegressions", limit=limit, value=None, met=False, message=message)
    met = comparison.regressions <= limit
    message = f"{plural(comparison.regressions, 'regression')}, {'within' if met else 'above'} maxRegressions {limit}"
    if not met:
        message += f": look at {', '.join(comparison.examples)}"
    return Mark(name="maxRegressions", limit=limit, value=comparison.regressions, met=met, message=message)


def show(field: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    if field.endswith("_ms"):
        return f"{value:,.0f} ms"
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"
