"""What is guarded and what is not, as a table, JSON and CSV."""

import csv
import dataclasses
import io
from collections import Counter

from judgeguard.changes.coverage import CoverageReport
from judgeguard.cli.render.output import print_file, print_json, print_table, warn
from judgeguard.coverage.lines import STATES, CoverageLine
from judgeguard.evaluation.formats.text import inert

_COLUMNS = [field.name for field in dataclasses.fields(CoverageLine)]


def print_coverage(report: CoverageReport, namespace: str, output: str) -> None:
    lines, counts = report.lines, Counter(line.state for line in report.lines)
    if output == "json":
        totals = {state.lower(): counts[state] for state in STATES}
        print_json({"rows": list(map(dataclasses.asdict, lines)), "total": totals, "warnings": report.warnings})
    elif output == "csv":
        text = io.StringIO()
        rows = ([_cell(getattr(line, column)) for column in _COLUMNS] for line in lines)
        csv.writer(text, lineterminator="\n").writerows([_COLUMNS, *rows])
        print_file(text.getvalue())
    elif lines:
        header = ["NAMESPACE", "NAME", "STATE", "REASON", "GUARDED", "POLICIES", "PROTECTED", "OPENINGS"]
        header += ["MESSAGE"] if output == "wide" else []
        print_table(header, (_row(line)[: len(header)] for line in lines), labels=len(header))
        hint = " For the causes and fixes, add -o wide." if report.has_gaps and output == "text" else ""
        warn(", ".join(f"{counts[state]:,} {state.lower()}" for state in STATES if counts[state]) + f".{hint}")
    else:
        warn(f"No binding, and no workload that should have one, in {namespace or 'any namespace'}.")
    warn(*report.warnings)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return inert(" ".join(value) if isinstance(value, list) else str(value))


def _row(line: CoverageLine) -> list[str]:
    return [
        line.namespace,
        f"{line.kind}/{line.name}",
        line.state,
        line.reason,
        f"{line.guarded}/{line.pods}",
        ",".join(f"{name}(suspended)" if name in line.suspended else name for name in line.policies) or "-",
        "yes" if line.protected else "no",
        ",".join(line.openings) or "-",
        line.message,
    ]
