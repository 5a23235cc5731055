"""What was enforced, as JSON, CSV and text."""

import csv
import sys

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.ledger import Measured
from judgeguard.changes.audit import Audit, AuditLine
from judgeguard.cli.render.output import print_json, print_table, warn
from judgeguard.evaluation.formats.text import inert

COLUMNS = (
    *("namespace", "binding", "policy", "digest", "since", "until", "mandate", "judge", "action", "rule", "author"),
    *("approvedBy", "evaluation", "cases", "recall", "falsePositiveRate", "suspensions"),
)
_HEADER = (
    *("NAMESPACE", "BINDING", "POLICY", "REVISION", "ACTION", "SINCE", "UNTIL", "MANDATE", "AUTHOR", "APPROVED BY"),
    *("EVALUATION", "SUSPENDED BY"),
)


def print_audit(audit: Audit, namespace: str, output: str) -> None:
    if output == "json":
        print_json({"at": audit.at, "enforced": list(map(_json, audit.lines)), "warnings": audit.warnings})
    elif output == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(COLUMNS)
        for row in map(_flat, audit.lines):
            writer.writerow("" if row.get(name) is None else inert(str(row[name])) for name in COLUMNS)
    elif audit.lines:
        print_table(_HEADER, map(_cells, audit.lines), labels=len(_HEADER))
    else:
        when = f" at {audit.at}" if audit.at else ""
        warn(f"There is no record that anything was enforced in {namespace or 'any namespace'}{when}.")
    warn(*audit.warnings)


def _json(line: AuditLine) -> Json:
    return {
        "namespace": line.namespace,
        "binding": line.binding,
        **line.span.model_dump(mode="json"),
        "configuration": line.configuration and line.configuration.to_json(),
        "suspensions": [span.to_json() for span in line.suspensions],
    }


def _flat(line: AuditLine) -> Json:
    whole, measured = _json(line), line.span.evaluation
    lists = {
        "approvedBy": ", ".join(line.span.approved_by),
        "suspensions": " | ".join(span.words() for span in line.suspensions),
    }
    figures = (measured.to_json() | {"evaluation": measured.outcome}) if measured else {}
    return (whole["configuration"] or {}) | whole | lists | figures


def _cells(line: AuditLine) -> list[str]:
    span = line.span
    cells = [
        *(line.namespace, line.binding, span.policy, names.short(span.digest)),
        *(line.configuration and line.configuration.action, span.since, span.until, span.mandate, span.author),
        ", ".join(span.approved_by),
        span.evaluation and _figures(span.evaluation),
        ", ".join(each.suspended_by or "unknown" for each in line.suspensions),
    ]
    return [str(cell or "-") for cell in cells]


def _figures(measured: Measured) -> str:
    rates = {"recall": measured.recall, "false positives": measured.false_positive_rate}
    return ", ".join([measured.outcome, *(f"{name} {rate:.2f}" for name, rate in rates.items() if rate is not None)])
