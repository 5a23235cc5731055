"""`judgeguard eval`: the evaluation Job's measurement, without a cluster."""

import asyncio
import sys
from pathlib import Path

import click
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from judgeguard.api.errors import InputError
from judgeguard.cli import options
from judgeguard.cli.render.output import console, warn, write_file
from judgeguard.cli.render.reports import show_reports
from judgeguard.evaluation.report import PolicyReport
from judgeguard.evaluation.saved import SavedRun
from judgeguard.manifests import reading
from judgeguard.manifests.eval_plan import PlannedRun, make_plans, run_plan, to_save
from judgeguard.manifests.writing import check_outputs


@click.command("eval")
@options.manifests
@click.option("--cases", metavar="FILE", help="A file of cases, in place of the policies' own.")
@click.option("--policy", "names", multiple=True, metavar="NAME", help="Only this policy. May be repeated.")
@click.option("--judge", "judges", multiple=True, metavar="MODEL", help="Use this JudgeModel. Repeat it to compare.")
@click.option("--save", type=options.WRITTEN, help="Store the results, for --baseline.")
@click.option(
    "--baseline",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Compare case by case with stored results, and apply maxRegressions.",
)
@options.junit
@options.html
@options.output("text", "json")
def evaluate(
    files: tuple[str, ...],
    cases: str | None,
    names: tuple[str, ...],
    judges: tuple[str, ...],
    save: Path | None,
    baseline: Path | None,
    junit: Path | None,
    html: Path | None,
    output: str,
) -> None:
    """Measure each policy's judge on labelled cases, and hold it against the pass marks.

    Keys come from the variables named by credentialKey. Exit status: 0 every policy passed; 1 one failed or could not
    be evaluated; 2 bad input.
    """
    if save and len(set(judges)) > 1:
        raise InputError("--save stores one run of each policy; give --judge once")
    if cases == "-" and "-" in files:
        raise InputError("--cases and -f cannot both be standard input; put one of them in a file")
    loaded = reading.load(files)
    read = [*loaded.sources.values(), *filter(None, [cases])]
    check_outputs({"--save": save, "--junit": junit, "--html": html}, read)
    check_outputs({"--junit": junit, "--html": html}, [str(baseline)] if baseline else [])
    plans = make_plans(loaded, names=names, judges=judges, cases_file=cases, baseline=baseline, warn=warn)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console(stderr=True)) as progress:
        # One after another, so that no run's load shows in another's latency.
        runs, reports = zip(*(_run(plan, progress) for plan in plans), strict=True)
    try:
        show_reports(reports, None, output, junit, html)
    finally:
        if save and (text := to_save(runs, reports, save, baseline)):
            write_file(save, text)
        elif save:
            warn(f"warning: {save} was not written, as this run is no fit baseline")
    sys.exit(0 if all(report.passed for report in reports) else 1)


def _run(plan: PlannedRun, progress: Progress) -> tuple[SavedRun, PolicyReport]:
    title = f"{plan.namespace}/{plan.policy.name} ({plan.policy.model_name or 'detectors'})".removeprefix("/")
    task = progress.add_task(title, total=len(plan.cases) * plan.evaluation.samples)
    return asyncio.run(run_plan(plan, lambda done, total: progress.update(task, completed=done, total=total)))
