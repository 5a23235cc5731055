"""The wording that the terminal, the web page and JUnit share."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic.alias_generators import to_camel

from judgeguard.api.names import short
from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.evaluation.caveats import plural
from judgeguard.evaluation.figures import Figures
from judgeguard.evaluation.marks import MEASURES, Mark, show
from judgeguard.evaluation.report import CaseNote, NoteKind, PolicyReport
from judgeguard.evaluation.statistics import Interval, value_of
from judgeguard.evaluation.stopping import percent, stops_fewer

OUTCOMES = {"Passed": "Passed", "Failed": "Failed", "Inconclusive": "Could not evaluate", "Running": "Running"}
KINDS: dict[NoteKind, str] = {
    "falseNegative": "missed",
    "falsePositive": "wrongly flagged",
    "error": "no verdict",
    "notCovered": "not covered",
    "regression": "regression",
    "improvement": "improvement",
    "unstable": "unstable",
}


class ReportTable(NamedTuple):
    columns: list[str]
    rows: list[list[str]]


def label(report: PolicyReport, reports: Sequence[PolicyReport]) -> str:
    """The policy's name, with its namespace where the reports are of several."""
    several = any(other.namespace != report.namespace for other in reports)
    return f"{report.namespace}/{report.name}" if several and report.namespace else report.name


def interval(field: str, estimate: Interval | None) -> str:
    if estimate is None or (estimate.low is None and estimate.high is None):
        return ""
    if estimate.high is None:
        return f"{show(field, estimate.low)} or more"
    return f"{show(field, estimate.low or 0)} to {show(field, estimate.high)}"


def _value(figures: Figures, field: str) -> str:
    return show(field, value_of(getattr(figures, field)))


def with_interval(figures: Figures, field: str) -> str:
    span = interval(field, getattr(figures, field))
    return _value(figures, field) + (f" ({span})" if span else "")


def _mark_cells(field: str, mark: Mark | None) -> list[str]:
    if mark is None:
        return ["", ""]
    sign = "≥" if mark.name.rpartition(".")[2].startswith("min") else "≤"
    return [f"{sign} {show(field, mark.limit)}", "met" if mark.met else "missed"]


def figures_table(report: PolicyReport) -> ReportTable:
    marks = {mark.name: mark for mark in report.marks}
    rows = []
    for field, measure in MEASURES.items():
        estimate, mark = getattr(report.figures, field), marks.get(to_camel(measure.mark or ""))
        if estimate or mark:
            cells = [_value(report.figures, field), interval(field, estimate), *_mark_cells(field, mark)]
            rows.append([measure.label, *cells])
    if stops_fewer(report.configuration) and report.summary.stopped_share is not None:
        rows.append(["violations stopped", percent(report.summary.stopped_share), "", "", ""])
    if (report.configuration.detect or report.configuration.screen) and report.figures.judge_share is not None:
        rows += _layer_rows(report)
        rows.append(["reached the judge", percent(report.figures.judge_share), "", "", ""])
    if must_pass := marks.get("mustPass"):
        rows.append(["mustPass cases wrong", show("", must_pass.value), "", *_mark_cells("", must_pass)])
    for tag in sorted(report.pass_marks.tags):
        rows += _tag_rows(tag, report.tags.get(tag), marks)
    if report.comparison:
        count = str(report.comparison.regressions) if report.comparison.compared else "n/a"
        rows.append(["regressions", count, "", *_mark_cells("", marks.get("maxRegressions"))])
    held = "Mark, on the bound" if report.pass_marks.hold_to == "Bound" else "Pass mark"
    return ReportTable(["Figure", "Value", f"{report.pass_marks.confidence * 100:g}% interval", held, ""], rows)


def _layer_rows(report: PolicyReport) -> list[list[str]]:
    rows, configuration = [], report.configuration
    for name, layer in report.figures.layers.items():
        if {"detector": configuration.detect, "screen": configuration.screen, "judge": configuration.judge}[name]:
            rows.append([f"decided by the {name}", f"{layer.decided:,} ({layer.wrong:,} wrong)", "", "", ""])
            if layer.saved_units is not None:
                rows.append([f"units that the {name} saved", f"{layer.saved_units:,g}", "", "", ""])
    return rows


def _tag_rows(tag: str, figures: Figures | None, marks: dict[str, Mark]) -> list[list[str]]:
    if figures is None:
        return [[f"{tag}: cases", "0", "", "≥ 1", "missed"]]
    rows = []
    for field, measure in MEASURES.items():
        if mark := marks.get(f"tags.{tag}.{to_camel(measure.mark or '')}"):
            cells = [_value(figures, field), interval(field, getattr(figures, field)), *_mark_cells(field, mark)]
            rows.append([f"{tag}: {measure.label}", *cells])
    return rows


def matrix_table(figures: Figures) -> ReportTable:
    rows = [
        ("violating", figures.true_positives, figures.false_negatives, figures.violating),
        ("compliant", figures.false_positives, figures.true_negatives, figures.compliant),
    ]
    return ReportTable(
        ["Expected", "Flagged", "Passed", "No verdict"],
        [[name, f"{hit:,}", f"{passed:,}", f"{total - hit - passed:,}"] for name, hit, passed, total in rows],
    )


def tags_table(report: PolicyReport, limit: int) -> ReportTable:
    return ReportTable(
        ["Tag", "Cases", "Recall", "False-positive rate", "Errors"],
        [
            [
                tag,
                f"{figures.cases:,}",
                with_interval(figures, "recall"),
                with_interval(figures, "false_positive_rate"),
                f"{figures.errors:,}",
            ]
            for tag, figures in list(report.tags.items())[:limit]
        ],
    )


def thresholds_table(report: PolicyReport) -> ReportTable:
    current = report.configuration.threshold
    points = [point for point in report.curve if point.threshold in (1, 2, 3, 4, 5, 6, current)]
    return ReportTable(
        ["Threshold", *(f"{point.threshold:g}{' (now)' if point.threshold == current else ''}" for point in points)],
        [
            ["recall", *(f"{point.recall:.2f}" for point in points)],
            ["false-positive rate", *(f"{point.false_positive_rate:.2f}" for point in points)],
        ],
    )


def judges_tables(reports: Sequence[PolicyReport]) -> dict[str, ReportTable]:
    """For each policy that was run with several judges, a column for each."""
    tables = {}
    for name in dict.fromkeys(label(report, reports) for report in reports):
        runs = [report for report in reports if label(report, reports) == name]
        if len({run.judge_name for run in runs}) > 1:
            rows = [
                [measure.label, *(with_interval(run.figures, field) for run in runs)]
                for field, measure in MEASURES.items()
                if any(getattr(run.figures, field) for run in runs)
            ]
            outcomes = ["outcome", *(OUTCOMES[run.summary.outcome] for run in runs)]
            tables[name] = ReportTable(["Judge", *(run.judge_name for run in runs)], [outcomes, *rows])
    return tables


def cost(figures: Figures) -> str:
    tokens = figures.input_tokens + figures.output_tokens
    return f"{figures.units.normalize():f} units for {plural(figures.calls, 'call')} and {plural(tokens, 'token')}"


def against_baseline(report: PolicyReport) -> str:
    if (comparison := report.comparison) is None:
        return ""
    return (
        f"Against {short(comparison.digest)}: {plural(comparison.regressions, 'regression')} and "
        f"{plural(comparison.improvements, 'improvement')}, on the {plural(comparison.compared, 'case')} they share."
    )


def finding(note: CaseNote) -> str:
    return f"{note.id}: {KINDS[note.kind]}, {verdict(note)}"


def verdict(note: CaseNote) -> str:
    if note.kind == "unstable":
        return ", ".join(note.outcomes)
    now = scored(note.outcome, note.score)
    return f"{scored(note.earlier_outcome, note.earlier_score)} → {now}" if note.earlier_outcome else now


def scored(outcome: str, score: float | None) -> str:
    return outcome if score is None else f"{outcome} ({score:g})"


class AgentSection(NamedTuple):
    """The agent's two views, which are shown apart from the judge's figures in every format."""

    title: str
    outcome: str
    # The gate's own message comes first.
    lines: list[str]
    warnings: list[str]
    table: ReportTable


def agent_section(views: AgentViews) -> AgentSection:
    lines = [views.message, "The difference is the judges' doing, and is not to be credited to the agent."]
    if views.digests:
        lines.append(
            f"Governed by {', '.join(f'{name} at {short(digest)}' for name, digest in views.digests.items())}."
        )
    warning = (
        "This is not the production configuration: the governed run left out "
        f"{', '.join(views.left_out)}, for enabledForEvals: false."
    )
    rows = [
        [name, _show(views.baseline.get(name)), _show(views.governed.get(name)), _show(views.difference.get(name), "+")]
        for name in sorted({*views.baseline, *views.governed})
    ]
    return AgentSection(
        title="The agent, with and without its judges",
        outcome="Inconclusive" if views.outcome == "CouldNotEvaluate" else views.outcome,
        lines=lines,
        warnings=[warning] if views.left_out else [],
        table=ReportTable(["Score", "Baseline (no judge)", "Governed", "Difference"], rows),
    )


def _show(score: float | None, sign: str = "") -> str:
    return "n/a" if score is None else f"{score:{sign}.6g}"
