"""`judgeguard usage`: what was spent, for chargeback."""

import csv
import functools
import re
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import click
from pydantic.alias_generators import to_camel

from judgeguard import clock
from judgeguard.accounting import chargeback
from judgeguard.accounting.chargeback import AGENT_KEYS, KEYS, MONTH, Account, Row
from judgeguard.accounting.periods import MAX_PERIODS
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.api.status.usage import AgentUsage, Counts
from judgeguard.cli import cluster, options
from judgeguard.cli.render.figures import exact, grouped, print_table
from judgeguard.evaluation.formats.text import one_line

PERIOD = re.compile(r"current|all|[0-9]{4}-(0[1-9]|1[0-2])(-(0[1-9]|[12][0-9]|3[01]))?")
Rows = dict[tuple[str, ...], Row]


@click.command()
@click.argument("binding", required=False)
@cluster.flags
@cluster.all_namespaces
@click.option(
    "--period",
    default="this-month",
    show_default=True,
    help="YYYY-MM, YYYY-MM-DD, this-month, last-month, current (each binding's own day or month) or all. In UTC.",
)
@click.option(
    "--by",
    multiple=True,
    metavar="KEY,...",
    help=f"What a row stands for, besides its purpose: {', '.join(KEYS)}. Default: namespace,binding.",
)
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "csv", "json"], case_sensitive=False),
    default="text",
    help="The format.",
)
def command(
    binding: str | None, target: cluster.Target, all_namespaces: bool, period: str, by: tuple[str, ...], output: str
) -> None:
    """Show what judging has cost: checks, calls, tokens and exact units, with each purpose apart."""
    now = clock.now()
    period, keys = _period(period, now), _keys(by)
    if binding and all_namespaces:
        raise InputError("a binding is named within one namespace: use -n in place of -A")

    async def read(reader: cluster.Reader) -> list[JudgeBinding]:
        if binding:
            return [await reader.one(JudgeBinding, target.namespace, binding)]
        return await reader.all(JudgeBinding, "" if all_namespaces else target.namespace)

    bindings = target.run(read)
    accounts = [chargeback.account(found, period, now) for found in bindings]
    rows, columns = chargeback.rows(accounts, keys), [*keys, "purpose"]
    warnings = [*(gap for found in bindings for gap in _gaps(found, period)), *_coarse(accounts, keys)]
    if output == "json":
        head = {"period": period, "by": columns, "rows": _records(rows, columns), "total": _total(rows).to_json()}
        options.print_json(head | {"bindings": [a.model_dump(mode="json") for a in accounts], "warnings": warnings})
    elif output == "csv":
        _print_csv(rows, columns)
    elif rows:
        _print_text(rows, columns, period)
    else:
        warnings.append(
            f"No usage for the period {period} in {'any namespace' if all_namespaces else target.namespace}."
        )
    for warning in warnings:
        click.echo(warning, err=True)


def _period(given: str, now: datetime) -> str:
    months = {"this-month": now, "last-month": now.replace(day=1) - timedelta(days=1)}
    if given in months:
        return f"{months[given]:%Y-%m}"
    if not PERIOD.fullmatch(given):
        raise InputError(f"--period: {given!r} is not YYYY-MM, YYYY-MM-DD, this-month, last-month, current or all")
    return given


def _keys(given: tuple[str, ...]) -> list[str]:
    keys = dict.fromkeys(key.strip().lower() for key in ",".join(given or ("namespace,binding",)).split(","))
    if unknown := [key for key in keys if key not in (*KEYS, "purpose")]:
        raise InputError(f"--by: {unknown[0]!r} is not one of {', '.join(KEYS)}, purpose")
    return [key for key in keys if key != "purpose"]


def _gaps(binding: JudgeBinding, period: str) -> Iterator[str]:
    """What status cannot tell, so that a bill is never short without a word."""
    name = f"{binding.namespace}/{binding.name}"
    stored = [usage.period for usage in chargeback.stored_periods(binding)]
    if len(period) > MONTH and period[:MONTH] in stored:
        yield f"{name} is counted by the month, which cannot be split into days. Use --period {period[:MONTH]}."
    if len(stored) > MAX_PERIODS and period[0].isdigit() and f"{period}-01" < stored[0]:
        yield f"{name} keeps no usage from before {stored[0]}, so its figures for {period} may be short."


def _coarse(accounts: list[Account], keys: list[str]) -> Iterator[str]:
    items = (item for account in accounts for period in account.periods for item in period.breakdown)
    if set(keys) - AGENT_KEYS - {"source"} and any(item.stage not in ("Pre", "Post") for item in items):
        yield "Some rows name no policy: older periods are kept by purpose alone."


def _total(rows: Rows) -> Counts:
    return functools.reduce(Counts.plus, (row.counts for row in rows.values()), Counts())


def _figures(row: Row) -> Json:
    agent = {to_camel(f"agent_{name}"): row.agent and getattr(row.agent, name) for name in AgentUsage.model_fields}
    left = None if row.budget_left is None else exact(row.budget_left)
    return row.counts.to_json() | agent | {"guardrailShare": row.share, "budgetLeft": left}


def _records(rows: Rows, columns: Sequence[str]) -> list[Json]:
    return [dict(zip(columns, key, strict=True)) | _figures(row) for key, row in rows.items()]


def _print_csv(rows: Rows, columns: Sequence[str]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*columns, *_figures(Row())])
    writer.writerows([*map(_inert, key), *_figures(row).values()] for key, row in rows.items())


def _inert(label: str) -> str:
    """Pods choose the labels that they report. A spreadsheet may also split a cell at a semicolon."""
    return re.sub(r"(^|;)(?=[ \"]*[-=+@])", r"\1'", one_line(label))


def _print_text(rows: Rows, columns: Sequence[str], period: str) -> None:
    total = _total(rows)
    lines = [[*map(_label, key), *_cells(row)] for key, row in rows.items()]
    lines.append(["Total", *[""] * (len(columns) - 1), *_cells(Row(total))[:4], "", "", ""])
    figures = ("CHECKS", "CALLS", "UNITS", "JUDGE TOKENS", "AGENT TOKENS", "SHARE", "BUDGET LEFT")
    click.echo(f"Period: {period}")
    print_table([*map(str.upper, columns), *figures], lines, labels=len(columns))
    if estimated := total.estimated_calls + sum(row.agent.estimated_calls for row in rows.values() if row.agent):
        click.echo(f"~ Includes an estimate for {estimated:,} calls whose provider reported no tokens.")


def _label(label: str) -> str:
    return names.short(label) if label.startswith("sha256:") else label or "-"


def _cells(row: Row) -> list[str]:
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
