"""The agent's two views, which are shown apart from the judge's figures in every format."""

from typing import NamedTuple

from judgeguard.api.names import short
from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.evaluation.formats.tables import ReportTable


class AgentSection(NamedTuple):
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
