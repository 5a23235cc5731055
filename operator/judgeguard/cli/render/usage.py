"""What was spent, as JSON, CSV and text."""

import csv
import sys

import click
from pydantic.alias_generators import to_camel

from judgeguard.accounting.chargeback import Chargeback, ChargebackRow
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.status.usage import AgentUsage, Counts
from judgeguard.cli.render.output import print_json, print_table, warn
from judgeguard.evaluation.formats.text import exact, grouped, inert


def print_usage(bill: Chargeback, namespace: str, output: str) -> None:
    if output == "json":
        rows = [dict(zip(bill.columns, key, strict=True)) | _figures(row) for key, row in bill.rows.items()]
        head = {"period": bill.period, "by": bill.columns, "rows": rows, "total": bill.total.to_json()}
        print_json(head | {"bindings": [a.model_dump(mode="json") for a in bill.accounts], "warnings": bill.warnings})
    elif output == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow([*bill.columns, *_figures(ChargebackRow())])
        writer.writerows([*map(inert, key), *_figures(row).values()] for key, row in bill.rows.items())
    elif bill.rows:
        _print_text(bill)
    warn(*bill.warnings)
    if output == "text" and not bill.rows:
        warn(f"No usage for the period {bill.period} in {namespace or 'any namespace'}.")


def _figures(row: ChargebackRow) -> Json:
    agent = {to_camel(f"agent_{name}"): row.agent and getattr(row.agent, name) for name in AgentUsage.model_fields}
    left = None if row.budget_left is None else exact(row.budget_left)
    return row.counts.to_json() | agent | {"guardrailShare": row.share, "budgetLeft": left}


def _print_text(bill: Chargeback) -> None:
    rows, columns, total = bill.rows, bill.columns, bill.total
    lines = [[*map(_label, key), *_cells(row)] for key, row in rows.items()]
    lines.append(["Total", *[""] * (len(columns) - 1), *_cells(ChargebackRow(total))[:4], "", "", ""])
    figures = ("CHECKS", "CALLS", "UNITS", "JUDGE TOKENS", "AGENT TOKENS", "SHARE", "BUDGET LEFT")
    click.echo(f"Period: {bill.period}")
    print_table([*map(str.upper, columns), *figures], lines, labels=len(columns))
    if estimated := total.estimated_calls + sum(row.agent.estimated_calls for row in rows.values() if row.agent):
        click.echo(f"~ Includes an estimate for {estimated:,} calls whose provider reported no tokens.")
    if latest := max(filter(None, (account.as_of for account in bill.accounts)), default=None):
        click.echo(f"As of {latest}.")


def _label(label: str) -> str:
    return names.short(label) if label.startswith("sha256:") else label or "-"


def _cells(row: ChargebackRow) -> list[str]:
    return [
        grouped(row.counts.checks),
        grouped(row.counts.calls),
        grouped(row.counts.units),
        _tokens(row.counts),
        _tokens(row.agent) if row.agent else "-",
        "-" if row.share is None else f"{row.share:.1%}",
        grouped(row.budget_left),
    ]


def _tokens(counts: Counts | AgentUsage) -> str:
    return f"{'~' if counts.estimated_calls else ''}{counts.input_tokens + counts.output_tokens:,}"
