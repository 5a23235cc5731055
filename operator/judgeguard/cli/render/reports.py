"""Evaluation reports, printed and as files."""

from collections.abc import Sequence
from pathlib import Path

from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.cli.render.output import console, print_json, write_file
from judgeguard.evaluation.formats.data import to_json
from judgeguard.evaluation.formats.junit import to_junit
from judgeguard.evaluation.formats.page import to_html
from judgeguard.evaluation.formats.terminal import to_terminal
from judgeguard.evaluation.report import PolicyReport


def show_reports(
    reports: Sequence[PolicyReport], agent: AgentViews | None, output: str, junit: Path | None, html: Path | None
) -> None:
    # A run is paid for, so neither a closed pipe nor a full disk may cost the other output.
    try:
        if output == "json":
            print_json(to_json(reports, agent))
        else:
            console().print(to_terminal(reports, agent))
    finally:
        for path, render in ((junit, to_junit), (html, to_html)):
            if path:
                write_file(path, render(reports, agent))
