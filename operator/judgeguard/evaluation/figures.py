"""How a judge did on a set of cases."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import get_args

from judgeguard.api.base import Model
from judgeguard.api.spec.guardrail import DecidedBy
from judgeguard.api.status.usage import Units
from judgeguard.evaluation import statistics
from judgeguard.evaluation.statistics import Interval
from judgeguard.protocol.results import NOT_ATTEMPTED, CaseResult, Sample


class Layer(Model):
    """What the detectors, the screen or the judge gave verdicts on."""

    decided: int
    wrong: int
    units: Units
    # What the judge would have cost for the same checks, at its mean in this run, less the layer's own units.
    saved_units: float | None


class Figures(Model):
    """The four cells of the matrix, the errors and the skipped cases add up to `cases`."""

    cases: int
    violating: int
    compliant: int
    true_positives: int
    false_positives: int
    true_negatives: int
    false_negatives: int
    errors: int
    skipped: int
    calls: int
    input_tokens: int
    output_tokens: int
    units: Units
    # The share of the cases that reached the judge.
    judge_share: float | None
    layers: dict[DecidedBy, Layer]
    recall: Interval | None
    false_positive_rate: Interval | None
    precision: Interval | None
    auc: Interval | None
    error_rate: Interval | None
    flip_rate: Interval | None
    latency_p50_ms: Interval | None
    latency_p95_ms: Interval | None
    units_per_check: Interval | None


def measure(results: Sequence[CaseResult], confidence: float) -> Figures:
    violating = Counter(result.verdict.outcome for result in results if result.violating)
    compliant = Counter(result.verdict.outcome for result in results if not result.violating)
    both = violating + compliant
    samples = [sample for result in results for sample in result.samples]
    checks = [sample for sample in samples if sample.outcome != "skipped" and sample.error_kind != NOT_ATTEMPTED]
    # A refused connection is quick and free, which must not make the judge look so. A timeout is time spent waiting.
    latencies = [check.latency_ms for check in checks if not check.unreached or check.error_kind == "Timeout"]
    repeated = [result.unstable for result in results if len(result.answers) > 1]
    judged = sum(result.verdict.decided_by == "judge" and result.verdict.outcome != "skipped" for result in results)

    def share(hits: int, total: int) -> Interval | None:
        return statistics.proportion(hits, total, confidence)

    return Figures(
        cases=len(results),
        violating=violating.total(),
        compliant=compliant.total(),
        true_positives=violating["violated"],
        false_positives=compliant["violated"],
        true_negatives=compliant["passed"],
        false_negatives=violating["passed"],
        errors=both["error"],
        skipped=both["skipped"],
        calls=sum(sample.calls for sample in samples),
        input_tokens=sum(sample.input_tokens for sample in samples),
        output_tokens=sum(sample.output_tokens for sample in samples),
        units=sum((sample.units for sample in samples), Decimal(0)),
        judge_share=judged / len(results) if results else None,
        layers={name: _layer(name, results, checks) for name in get_args(DecidedBy)},
        recall=share(violating["violated"], violating.total()),
        false_positive_rate=share(compliant["violated"] + compliant["error"], compliant.total() - compliant["skipped"]),
        precision=share(violating["violated"], both["violated"]),
        auc=statistics.auc(scores(results, violating=True), scores(results, violating=False), confidence),
        error_rate=share(both["error"], both.total() - both["skipped"]),
        flip_rate=share(sum(repeated), len(repeated)),
        latency_p50_ms=statistics.percentile(latencies, 50, confidence),
        latency_p95_ms=statistics.percentile(latencies, 95, confidence),
        units_per_check=statistics.mean([float(check.units) for check in checks if not check.unreached], confidence),
    )


def _layer(name: DecidedBy, results: Sequence[CaseResult], checks: Sequence[Sample]) -> Layer:
    decided = [each for each in results if each.verdict.decided_by == name and each.verdict.score is not None]
    judged = [check.units - check.screen_units for check in checks if check.decided_by == "judge" and check.calls]
    costs = {"judge": judged, "screen": [check.screen_units for check in checks]}
    units, saved = sum(costs.get(name, ()), Decimal(0)), None
    if judged and name != "judge":
        spared = sum(check.decided_by == name and check.score is not None for check in checks)
        saved = round(float(spared * sum(judged, Decimal(0)) / len(judged) - units), 6)
    return Layer(decided=len(decided), wrong=sum(each.wrong for each in decided), units=units, saved_units=saved)


def scores(results: Sequence[CaseResult], *, violating: bool) -> list[float]:
    verdicts = (result.verdict for result in results if result.violating == violating)
    return [verdict.score for verdict in verdicts if verdict.score is not None]


def measure_by_tag(results: Sequence[CaseResult], confidence: float) -> dict[str, Figures]:
    """The tags with the most wrong cases come first."""
    groups: defaultdict[str, list[CaseResult]] = defaultdict(list)
    for result in results:
        for tag in set(result.tags):
            groups[tag].append(result)
    order = sorted(groups, key=lambda tag: (-sum(result.wrong for result in groups[tag]), tag))
    return {tag: measure(groups[tag], confidence) for tag in order}
