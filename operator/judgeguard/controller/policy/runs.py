"""The life of an evaluation run, as pure steps."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from judgeguard import clock
from judgeguard.api.base import content_hash
from judgeguard.api.revision import Run
from judgeguard.api.spec.evaluation import PassMarks
from judgeguard.api.status.evidence import Comparison, Summary
from judgeguard.api.status.usage import Counts, UsageRow
from judgeguard.controller import attempts
from judgeguard.controller.attempts import Setback
from judgeguard.controller.policy.eval_job import Task
from judgeguard.protocol.job_input import evaluation_rows
from judgeguard.protocol.results import CaseResult
from judgeguard.protocol.sidecar_config import ResolvedPolicy


def key_of(task: Task, occasion: str) -> str:
    """The revision's UID keeps a run apart from the leftovers of a revision that was deleted and made again."""
    measured = [task.revision.metadata.uid, task.revision.spec.digest, task.cases.hash, task.evaluation.samples]
    return content_hash([*measured, occasion])[-16:]


def begin(task: Task, *, key: str, rerun: str, last: Run | None, now: datetime) -> Run:
    new = attempts.following(last, key=key, owner=task.policy.name, purpose="eval")
    earlier = f" Attempt {new['attempt']}; before it: {last.message}" if last and last.key == key else ""
    return Run(
        **new,
        rerun=rerun,
        cases_hash=task.cases.hash,
        phase="Running",
        message=f"Job {new['job']} is evaluating it.{earlier}",
        shards=task.shards,
        started_at=clock.stamp(now),
    )


def wait_for(run: Run, namespace: str) -> Run:
    message = f"It waits for the result in namespace {namespace}, which is shared."
    return run.model_copy(update={"shared_from": namespace, "message": message})


def give_up(run: Run, cause: Setback, now: datetime) -> Run:
    run = attempts.ended(run, cause, now)
    outlook = "" if cause is attempts.CANCELLED else f" {attempts.outlook(run, 'JudgePolicy')}"
    what = (
        f"The result of namespace {run.shared_from} could not be used"
        if run.shared_from
        else f"Job {run.job} could not evaluate it"
    )
    message = f"{what}: {cause.why.rstrip('.')}.{outlook}"
    return run.model_copy(update={"phase": "CouldNotEvaluate", "message": message})


def conclude(run: Run, summary: Summary, now: datetime) -> Run:
    run = run.model_copy(update={"summary": summary})
    if summary.outcome == "Inconclusive":
        return give_up(run, Setback(summary.message), now)
    message = summary.message + (f" Measured in namespace {run.shared_from}." if run.shared_from else "")
    result = {"phase": summary.outcome, "message": message, "finished_at": run.finished_at or clock.stamp(now)}
    return run.model_copy(update=result)


def spoiled_by_outage(comparison: Comparison, marks: PassMarks) -> bool:
    """Only cases that the judge did not answer put it past maxRegressions."""
    limit = marks.max_regressions
    return limit is not None and comparison.regressions - comparison.unreached <= limit < comparison.regressions


def drift(run: Run, comparison: Comparison, marks: PassMarks) -> str | None:
    """The same configuration now gets cases wrong that it got right, and by more than the marks allow."""
    changed = comparison.regressions - comparison.unreached
    too_many = marks.max_regressions is not None and changed > marks.max_regressions
    if not (changed and (run.phase == "Failed" or too_many)):
        return None
    return (
        f"its judge now gets {changed} of {comparison.compared} cases wrong that it got right when it "
        f"was evaluated, so the provider's model may have changed. {run.message}"
    )


def cost_of(results: Sequence[CaseResult], policy: ResolvedPolicy) -> list[UsageRow]:
    samples = [sample for result in results for sample in result.samples]
    counts = Counts(
        checks=len(samples),
        violations=sum(sample.outcome == "violated" for sample in samples),
        errors=sum(sample.outcome == "error" for sample in samples),
        skipped=sum(sample.outcome == "skipped" for sample in samples),
        calls=sum(sample.calls for sample in samples),
        input_tokens=sum(sample.input_tokens for sample in samples),
        output_tokens=sum(sample.output_tokens for sample in samples),
        units=sum((sample.units for sample in samples), Decimal(0)),
    )
    # An older release's results count no embedder's calls, and their units were charged in the judge's row.
    embedded = [sample for sample in samples if sample.screen_calls]
    of_embedder = Counts(
        calls=sum(sample.screen_calls for sample in embedded),
        input_tokens=sum(sample.screen_tokens for sample in embedded),
        units=sum((sample.screen_units for sample in embedded), Decimal(0)),
    )
    return evaluation_rows(policy, counts, of_embedder)
