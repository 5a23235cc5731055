"""The summary for a terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from judgeguard.api.names import short
from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.evaluation.formats import tables
from judgeguard.evaluation.formats.text import one_line
from judgeguard.evaluation.report import CaseNote, PolicyReport
from judgeguard.protocol.results import shorten

MAX_ROWS = 8
MAX_EXCERPT = 120
_STYLES = {"Passed": "green", "met": "green", "Failed": "red", "missed": "red"}


def to_terminal(reports: Sequence[PolicyReport], agent: AgentViews | None = None) -> RenderableType:
    """For a rich Console to print."""
    blocks = [block for report in reports for block in _policy(report, tables.label(report, reports))]
    for name, judges in tables.judges_tables(reports).items():
        blocks.append(Group(_text(f"{name}: judges side by side", "bold"), _table(judges)))
    if agent:
        section = tables.agent_section(agent)
        blocks += [_heading(section.title, section.outcome, section.lines, section.warnings), _table(section.table)]
    return Group(*[part for block in blocks for part in (Text(), block)][1:])


def _policy(report: PolicyReport, label: str) -> Iterator[RenderableType]:
    title = f"{label} at {short(report.configuration.digest)}, judged by {report.judge_name}"
    yield _heading(title, report.summary.outcome, [report.summary.message], report.warnings)
    if report.figures.errors == report.figures.cases:
        return
    yield _table(tables.matrix_table(report.figures))
    yield Group(_table(tables.figures_table(report)), _text(f"Cost: {tables.cost(report.figures)}."))
    if report.curve:
        advice = [_text(report.recommendation.message)] if report.recommendation else []
        yield Group(_table(tables.thresholds_table(report)), *advice)
    if report.tags:
        yield Group(_table(tables.tags_table(report, MAX_ROWS)), *_more(len(report.tags), "tags"))
    if report.comparison:
        yield _cases(tables.against_baseline(report), report.flipped)
    for heading, notes in (("Wrong cases", report.wrong), ("Cases whose samples disagree", report.unstable)):
        if notes:
            yield _cases(heading, notes)


def _heading(title: str, outcome: str, lines: Sequence[str], warnings: Sequence[str]) -> Group:
    verdict = _text(tables.OUTCOMES[outcome].upper(), f"bold {_STYLES.get(outcome, 'yellow')}")
    return Group(
        Text.assemble(verdict, "  ", _text(title, "bold")),
        *map(_text, lines),
        *(_text(f"warning: {warning}", "yellow") for warning in warnings),
    )


def _cases(heading: str, notes: Sequence[CaseNote]) -> Group:
    lines = [_text(heading, "bold")]
    for note in notes[:MAX_ROWS]:
        label = _text(f"{tables.finding(note)}:", "dim")
        lines.append(Text.assemble("  ", label, " ", _text(shorten(note.content, MAX_EXCERPT))))
        if reason := note.reason or note.error:
            lines.append(Text.assemble("    ", _text(shorten(reason, MAX_EXCERPT), "italic")))
    return Group(*lines, *_more(len(notes), "cases"))


def _more(count: int, what: str) -> list[Text]:
    return (
        [_text(f"{MAX_ROWS} of {count:,} {what}; see --html or -o json for more.", "dim")] if count > MAX_ROWS else []
    )


def _table(data: tables.ReportTable) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in data.columns:
        table.add_column(_text(column), overflow="fold")
    for row in data.rows:
        table.add_row(*(_text(cell, _STYLES.get(cell, "")) for cell in row))
    return table


def _text(text: str, style: str = "") -> Text:
    """Everything shown passes through here. A Text is never read as markup."""
    return Text(one_line(text), style)
