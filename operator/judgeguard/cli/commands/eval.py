"""`judgeguard eval`: the evaluation Job's measurement, without a cluster."""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path

import click
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from judgeguard.api.errors import InputError
from judgeguard.cli import options
from judgeguard.evaluation.formats.data import to_json
from judgeguard.evaluation.formats.junit import to_junit
from judgeguard.evaluation.formats.page import to_html
from judgeguard.evaluation.formats.terminal import to_terminal
from judgeguard.evaluation.report import PolicyReport, build_report
from judgeguard.evaluation.runner import Patience, judge_cases
from judgeguard.evaluation.saved import SavedRun, dump_runs
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.credentials import from_environment
from judgeguard.manifests import reading
from judgeguard.manifests.eval_plan import Plan, make_plans, read_baseline
from judgeguard.protocol.results import CaseResult

# Someone is waiting, and a judge that has never answered is most likely misconfigured.
PATIENCE = Patience(at_start=0, later=90)


@click.command()
@options.files
@click.option("--cases", metavar="FILE", help="Cases as .jsonl, .csv or .yaml, in place of the policies' own.")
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
@options.output
def command(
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
    options.check_outputs({"--save": save, "--junit": junit, "--html": html}, read)
    options.check_outputs({"--junit": junit, "--html": html}, [str(baseline)] if baseline else [])
    plans = make_plans(loaded, names=names, judges=judges, cases_file=cases, baseline=baseline)
    runs = asyncio.run(_run(plans))
    reports = [_report(plan, results) for plan, results in zip(plans, runs, strict=True)]
    # The run is paid for, so neither a closed pipe nor a full disk may cost the other output.
    try:
        _print(reports, output)
    finally:
        if save:
            _save(save, plans, runs, reports, is_baseline=bool(baseline and baseline.resolve() == save.resolve()))
        for path, render in ((junit, to_junit), (html, to_html)):
            if path:
                options.write_file(path, render(reports))
    sys.exit(0 if all(report.passed for report in reports) else 1)


def _print(reports: list[PolicyReport], output: str) -> None:
    if output == "json":
        options.print_json(to_json(reports))
    else:
        options.console().print(to_terminal(reports))


async def _run(plans: Sequence[Plan]) -> list[list[CaseResult]]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=options.console(stderr=True)) as progress:
        async with JudgeClient(from_environment, cache_size=0) as client:
            # One after another, so that no run's load shows in another's latency.
            return [await _run_one(client, plan, progress) for plan in plans]


async def _run_one(client: JudgeClient, plan: Plan, progress: Progress) -> list[CaseResult]:
    evaluation = plan.evaluation
    task = progress.add_task(
        f"{plan.policy.name} ({plan.policy.model_name})", total=len(plan.cases) * evaluation.samples
    )
    run = await judge_cases(
        client.check,
        plan.policy,
        list(enumerate(plan.cases)),
        samples=evaluation.samples,
        concurrency=evaluation.concurrency,
        patience=PATIENCE,
        on_progress=lambda done, total: progress.update(task, completed=done, total=total),
    )
    return run.results


def _report(plan: Plan, results: list[CaseResult]) -> PolicyReport:
    return build_report(
        name=plan.policy.name,
        judge_name=plan.policy.model_name,
        configuration=plan.policy.configuration,
        results=results,
        marks=plan.evaluation.marks(),
        baseline=(plan.baseline.digest, plan.baseline.results) if plan.baseline else None,
    )


def _save(
    path: Path, plans: Sequence[Plan], runs: list[list[CaseResult]], reports: list[PolicyReport], *, is_baseline: bool
) -> None:
    """A baseline that a dead judge or a regression replaced would let the next regression through."""
    if any(report.summary.outcome == "Inconclusive" or (is_baseline and not report.passed) for report in reports):
        click.echo(f"warning: {path} was not written, as this run is no fit baseline", err=True)
        return
    saved = [
        SavedRun(name=report.name, namespace=plan.namespace, digest=report.configuration.digest, results=results)
        for plan, results, report in zip(plans, runs, reports, strict=True)
    ]
    # After --policy, the others would otherwise lose their earlier runs, and maxRegressions with them.
    replaced = {(run.namespace, run.name) for run in saved}
    kept = [run for run in read_baseline(path) if (run.namespace, run.name) not in replaced] if is_baseline else []
    options.write_file(path, dump_runs([*saved, *kept]))
