"""What `judgeguard tune` shows while it runs, and when it ends."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console, Group, RenderableType
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from judgeguard.api.base import Json
from judgeguard.api.configuration import Configuration
from judgeguard.evaluation.caveats import plural
from judgeguard.evaluation.formats import data, tables
from judgeguard.evaluation.formats.text import one_line
from judgeguard.evaluation.marks import MEASURES
from judgeguard.evaluation.report import PolicyReport, build_report
from judgeguard.evaluation.stopping import percent
from judgeguard.judge.prompt.parts import MAX_PASSAGES
from judgeguard.tuning.plan import TuningPlan
from judgeguard.tuning.race import Lap
from judgeguard.tuning.run import Tuned, Watcher

_SHOWN = ("recall", "false_positive_rate", "auc", "error_rate", "units_per_check")


@contextmanager
def progress(console: Console) -> Iterator[Watcher]:
    columns = (
        SpinnerColumn(),
        TextColumn("{task.completed:,} checks, {task.fields[units]:g} units"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None, units=0)
        yield Watcher(
            on_stage=console.print,
            on_lap=lambda lap: console.print(_lap(lap), soft_wrap=True),
            on_check=lambda units: bar.update(task, advance=1, units=float(units)),
        )


def _lap(lap: Lap) -> str:
    measured = "" if lap.auc is None else f"AUC {lap.auc:.2f} on {plural(lap.cases, 'case')}, "
    return f"  {one_line(lap.label)}: {measured}{lap.outcome}"


def summary(plan: TuningPlan, tuned: Tuned) -> RenderableType:
    before, after = _reports(plan, tuned)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in (f"On {plural(len(tuned.after), 'held-out case')}", "Before", "After"):
        table.add_column(heading, overflow="fold")
    for field in _SHOWN:
        table.add_row(MEASURES[field].label, *(tables.with_interval(each.figures, field) for each in (before, after)))
    if tuned.configuration.screen:
        table.add_row("reached the judge", *(percent(each.figures.judge_share or 0) for each in (before, after)))
    lines = [f"In brackets: {plan.marks.confidence * 100:g}% intervals.", *_notes(plan, tuned, after)]
    reused = f", besides {tuned.reused:,} that an earlier run paid for" if tuned.reused else ""
    lines.append(f"Cost: {float(tuned.units):,g} units in {plural(tuned.calls, 'call')}{reused}.")
    return Group(Text(), table, *map(Text, lines))


def to_json(plan: TuningPlan, tuned: Tuned) -> Json:
    reports = _reports(plan, tuned)
    before, after = data.to_json(reports)["policies"]
    return {
        "manifest": plan.manifest(tuned.configuration),
        "before": before,
        "after": after,
        "units": float(tuned.units),
        "calls": tuned.calls,
        "improved": tuned.improved,
        "notes": list(_notes(plan, tuned, reports[1])),
    }


def _reports(plan: TuningPlan, tuned: Tuned) -> list[PolicyReport]:
    policy = plan.policy
    return [
        build_report(
            name=policy.name,
            namespace=plan.resource.namespace,
            judge_name=policy.model_name,
            configuration=configuration,
            results=results,
            marks=plan.marks,
            baseline=None,
        )
        for configuration, results in ((policy.configuration, tuned.before), (tuned.configuration, tuned.after))
    ]


def _notes(plan: TuningPlan, tuned: Tuned, after: PolicyReport) -> Iterator[str]:
    yield from tuned.notes
    if not tuned.improved:
        yield "Nothing beats the original, so the policy is printed " + (
            "without its screen." if plan.had_screen else "unchanged."
        )
    yield from _changes(plan.policy.configuration, tuned.configuration)
    if missed := [mark.name for mark in after.marks if not mark.met]:
        yield f"On these cases it misses {', '.join(missed)}. Add cases, name a --writer, or use a larger judge."


def _changes(original: Configuration, tuned: Configuration) -> Iterator[str]:
    """Those with consequences that the figures do not show."""
    if tuned.examples.cases != original.examples.cases:
        yield (
            f"{plural(len(tuned.examples.cases), 'case')} are now examples: whoever can read the policy can read them, "
            "and the judge is sent them with every check."
        )
    if tuned.sources != original.sources:
        yield "The cases have sources, so judge.sources is now set. Remove a kind that the judge should not be sent."
    if tuned.split_over != original.split_over:
        yield (
            f"The judge overlooked one violating sentence among many, so a text of over {tuned.split_over} characters "
            f"is also judged by sentences, in up to {MAX_PASSAGES} more calls."
        )
    if tuned.timeout != original.timeout:
        yield f"The slowest check came near judge.timeout or passed it, so that is now {tuned.timeout}."
