"""What became of a Job, and whether and when to try again. Only an explicit result is ever a success."""

from datetime import datetime
from typing import NamedTuple, TypeVar

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import Json, content_hash
from judgeguard.api.status.attempt import Attempt
from judgeguard.controller.runtime.views import JobView, PodView
from judgeguard.protocol.job_input import BAD_INPUT

A = TypeVar("A", bound=Attempt)
# With the pauses between them, these outlast an outage of about three minutes.
MAX_FAILURES = 5
FIRST_RETRY = 10
# Long enough to read the logs of a Job that has ended. Its results are kept elsewhere.
JOB_TTL = 3600


class Setback(NamedTuple):
    why: str
    # Another attempt would end the same way.
    final: bool = False


CANCELLED = Setback("it was cancelled, as the policy or its judge changed")


def setback(job: JobView | None, pods: list[PodView]) -> Setback | None:
    """Why the Job will give no result, or None while it still may."""
    if stuck := next((pod.stuck for pod in pods if pod.stuck), None):
        return Setback(f"its pod cannot start: {stuck}")
    if job is None:
        return Setback("it was deleted")
    trouble = next((pod.trouble for pod in pods if pod.trouble), None)
    if job.past_deadline:
        return Setback("it ran past its deadline" + (f": {trouble}" if trouble else ""))
    if not job.failed:
        return None
    # The status of a process that was told to stop says nothing of its input.
    final = next((pod.trouble for pod in pods if pod.exit_status == BAD_INPUT and not pod.terminating), None)
    return Setback(final or trouble or "its pod was evicted, deleted or killed", final is not None)


def following(last: Attempt | None, *, key: str, owner: str, purpose: str) -> Json:
    """The fields of the attempt that comes after `last`."""
    attempt, failures = (last.attempt + 1, last.failures) if last and last.key == key else (1, 0)
    # Chained to the last name, so that a key which comes back does not meet its old Job.
    job = names.job_name(owner, purpose, content_hash([key, last.job if last else ""])[-8:], attempt)
    return {"key": key, "job": job, "attempt": attempt, "failures": failures}


def ended(run: A, cause: Setback, now: datetime) -> A:
    failures = run.failures + (cause is not CANCELLED)
    stalled = cause.final or failures >= MAX_FAILURES
    return run.model_copy(update={"failures": failures, "stalled": stalled, "finished_at": clock.stamp(now)})


def retry_in(run: Attempt, now: datetime) -> float | None:
    """For an attempt that gave no result: the seconds until the next, or None if there is to be none."""
    return None if run.stalled else _pause(run) - clock.since(run.finished_at or clock.stamp(now), now)


def outlook(run: Attempt, kind: str) -> str:
    """`kind` is that of the object which takes the rerun annotation."""
    if not run.stalled:
        return f"It is tried again after {_pause(run)}s."
    why = f"It has failed {run.failures} times" if run.failures >= MAX_FAILURES else "It would only fail again"
    return f"{why}. Fix the cause, then set the {kind}'s annotation {names.RERUN_ANNOTATION} to a new value."


def _pause(run: Attempt) -> int:
    return FIRST_RETRY << max(run.failures - 1, 0)
