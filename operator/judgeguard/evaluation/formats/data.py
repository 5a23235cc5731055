"""The JSON output. Every key is always present, and null where there is nothing to measure."""

from collections.abc import Sequence

from pydantic.alias_generators import to_camel

from judgeguard.api.base import Json, Model
from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.evaluation.figures import Figures
from judgeguard.evaluation.marks import MEASURES
from judgeguard.evaluation.report import PolicyReport


def to_json(reports: Sequence[PolicyReport], agent: AgentViews | None = None) -> Json:
    return {"policies": [_policy(report) for report in reports]} | ({"agent": agent.to_json()} if agent else {})


def _policy(report: PolicyReport) -> Json:
    judge = report.configuration.judge
    identity = judge.model_dump(include={"api", "endpoint", "model", "deployment"}) if judge else None
    return {
        "name": report.name,
        "namespace": report.namespace or None,
        "digest": report.configuration.digest,
        "passed": report.passed,
        "outcome": report.summary.outcome,
        "message": report.summary.message,
        "judge": identity and {"name": report.judge_name, **identity},
        "threshold": report.configuration.threshold,
        **_figures(report.figures),
        "sampleRate": report.configuration.sample_rate,
        "stoppedShare": report.summary.stopped_share,
        "confidence": report.pass_marks.confidence,
        "holdTo": report.pass_marks.hold_to,
        "marks": _each(report.marks),
        "warnings": report.warnings,
        "comparison": report.comparison.to_json() if report.comparison else None,
        "recommendation": report.recommendation.to_json() if report.recommendation else None,
        "thresholds": _each(report.curve),
        "tags": {tag: _figures(figures) for tag, figures in report.tags.items()},
        "wrongCases": _each(report.wrong),
        "flippedCases": _each(report.flipped),
        "unstableCases": _each(report.unstable),
    }


def _figures(figures: Figures) -> Json:
    data: Json = figures.model_dump(mode="json") | {"units": float(figures.units)}
    for name, layer in figures.layers.items():
        data["layers"][name]["units"] = float(layer.units)
    estimates = {name: data[name] for name in map(to_camel, MEASURES)}
    values = {name: estimate and estimate.pop("value") for name, estimate in estimates.items()}
    return data | values | {"intervals": estimates}


def _each(models: Sequence[Model]) -> list[Json]:
    return [model.model_dump(mode="json") for model in models]
