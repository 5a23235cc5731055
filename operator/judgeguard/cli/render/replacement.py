"""What `judgeguard replace-judge` shows while it runs, and when it ends."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal

from rich import box
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Table

from judgeguard.api.base import Json
from judgeguard.cli.render.output import console, print_json, print_table, say, warn
from judgeguard.evaluation.caveats import plural
from judgeguard.evaluation.formats import data, tables
from judgeguard.evaluation.formats.text import one_line
from judgeguard.evaluation.marks import MEASURES, show
from judgeguard.evaluation.report import PolicyReport
from judgeguard.evaluation.statistics import value_of
from judgeguard.replacement import measuring
from judgeguard.replacement.comparison import GroupComparison
from judgeguard.replacement.edits import label
from judgeguard.replacement.plan import Group, ReplacementPlan
from judgeguard.replacement.run import Replacement, enforcing

MAX_NAMED = 3
_WITH_INTERVAL = ("recall", "false_positive_rate")
_SHOWN = (*_WITH_INTERVAL, "auc", "error_rate", "latency_p50_ms", "units_per_check")


@contextmanager
def progress() -> Iterator[measuring.Progress]:
    terminal = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    bar = Progress(*columns, console=terminal, transient=True, redirect_stdout=False, disable=not terminal.is_terminal)
    with bar:
        task = bar.add_task("", total=None, visible=False)
        yield lambda what, done, total: bar.update(task, description=what, completed=done, total=total, visible=True)


def show_plan(plan: ReplacementPlan, units: Sequence[Decimal], output: str) -> None:
    priced = list(zip(plan.groups, units, strict=True))
    if output == "json":
        groups = [_group(group) | {"expectedUnits": float(price)} for group, price in priced]
        print_json(_plan(plan) | {"configurations": groups, "expectedUnits": float(sum(units))})
        return
    if priced:
        rows = ([_members(group), f"{len(group.cases):,}", _units(price)] for group, price in priced)
        print_table(["POLICIES", "CASES", "UNITS"], rows, labels=1)
        say(f"Comparing {plural(len(priced), 'configuration')} would cost about {_units(sum(units))} units.")
    say(*(one_line(f"{_members(group)}: {group.lacking}") for group in plan.groups if group.lacking))
    say(*_barred(plan), *_standing(plan))


def show_replacement(replacement: Replacement) -> None:
    plan = replacement.plan
    for each in replacement.comparisons:
        cases = f", on {plural(len(each.group.cases), 'case')}" if each.after else ""
        warn(f"{each.result.upper()}  {_members(each.group)}{cases}")
        if each.after:
            console(stderr=True).print(_table(each, each.after))
        if each.traffic:
            before, after = map(_units, each.traffic)
            warn(f"This period's traffic cost {before} units. With {plan.new} it would have cost about {after}.")
        warn(*map(one_line, each.notes), "")
    warn(*_barred(plan), *replacement.notes)
    if plan.groups or plan.barred:
        edits, total = len(replacement.edits), len(replacement.edits) + replacement.left
        reused = f", besides {replacement.reused:,} that were paid for before" if replacement.reused else ""
        warn(
            f"{edits:,} of {total:,} policies can move to {plan.new}. "
            f"Comparing cost {_units(replacement.units)} units in {plural(replacement.calls, 'call')}{reused}."
        )
    if replacement.left > len(plan.barred):
        warn("To edit those that failed or were not measured too, add --force.")
    warn(*_standing(plan))


def _table(each: GroupComparison, after: PolicyReport) -> Table:
    refitted = each.refitted is not None
    columns = {
        "Old": each.before,
        "New": each.unfitted,
        "New, refitted": after if refitted else None,
        "New, held out": each.held_out,
    }
    shown = {heading: report for heading, report in columns.items() if report}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in ("", *shown):
        table.add_column(heading, overflow="fold", no_wrap=not heading)
    table.add_row(
        "threshold", *("" if r is each.held_out else f"{r.configuration.threshold:g}" for r in shown.values())
    )
    for field in _SHOWN:
        estimates = [getattr(report.figures, field) for report in shown.values()]
        table.add_row(MEASURES[field].label, *(show(field, value_of(each)) for each in estimates))
        if field in _WITH_INTERVAL:
            heading = f"  {after.pass_marks.confidence * 100:g}% interval"
            table.add_row(heading, *(tables.interval(field, each) for each in estimates), style="dim")
    table.add_row("pass marks", *("met" if report.passed else "missed" for report in shown.values()))
    return table


def _barred(plan: ReplacementPlan) -> Iterator[str]:
    return (one_line(f"{label(policy)} cannot use {plan.new}: {why}") for policy, why in plan.barred)


def _standing(plan: ReplacementPlan) -> Iterator[str]:
    if not (plan.groups or plan.barred):
        yield f"No policy names {plan.old}."
    if bindings := enforcing(plan):
        yield f"Do not withdraw {plan.old} yet: it is in force in {_some(bindings)}."


def _members(group: Group) -> str:
    return _some(list(map(label, group.policies)))


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:MAX_NAMED]) + (f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else "")


def _units(units: Decimal | int) -> str:
    return f"{round(Decimal(units), 6).normalize():,f}"


def to_json(replacement: Replacement, applied: dict[str, str | None]) -> Json:
    return _plan(replacement.plan) | {
        "configurations": list(map(_comparison, replacement.comparisons)),
        "manifests": list(map(replacement.plan.home.manifest, replacement.edits)),
        "applied": [what for what, why in applied.items() if not why],
        "notApplied": {what: why for what, why in applied.items() if why},
        "notes": replacement.notes,
        "units": float(replacement.units),
        "calls": replacement.calls,
    }


def _plan(plan: ReplacementPlan) -> Json:
    barred = {label(policy): why for policy, why in plan.barred}
    return {"old": plan.old, "new": plan.new, "barred": barred, "enforcedBy": enforcing(plan)}


def _group(group: Group) -> Json:
    return {"policies": list(map(label, group.policies)), "cases": len(group.cases)}


def _comparison(each: GroupComparison) -> Json:
    reports = {"before": each.before, "unfitted": each.unfitted, "after": each.after, "heldOut": each.held_out}
    return _group(each.group) | {
        "result": each.result,
        "threshold": (each.after or each.group.successor).configuration.threshold,
        "refitted": each.refitted is not None,
        **{name: report and data.to_json([report])["policies"][0] for name, report in reports.items()},
        "trafficUnits": each.traffic and {name: float(units) for name, units in each.traffic._asdict().items()},
        "notes": each.notes,
    }
