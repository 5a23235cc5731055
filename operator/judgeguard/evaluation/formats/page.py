"""One web page that needs no other file, runs no script and makes no request."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.evaluation.formats import charts, tables
from judgeguard.evaluation.formats.text import printable
from judgeguard.evaluation.report import PolicyReport
from judgeguard.evaluation.thresholds import NO_RECOMMENDATION

MAX_ROWS = 500


def to_html(reports: Sequence[PolicyReport], agent: AgentViews | None = None) -> str:
    environment = Environment(
        loader=PackageLoader("judgeguard.evaluation", "formats"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = environment.get_template("report.html.jinja").render(
        reports=reports,
        agent=tables.agent_section(agent) if agent else None,
        tables=tables,
        charts=charts,
        max_rows=MAX_ROWS,
        no_recommendation=NO_RECOMMENDATION,
    )
    return printable(page).lstrip()
