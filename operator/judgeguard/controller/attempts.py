"""What became of a Job, and when to try again. Only an explicit result is ever a success."""

from datetime import datetime

from judgeguard import clock
from judgeguard.controller.runtime.views import JobView, PodView

FIRST_RETRY = 10
MAX_RETRY = 1800
# Long enough to read the logs of a Job that has ended. Its results are kept elsewhere.
JOB_TTL = 3600


def retry_delay(attempt: int) -> int:
    return int(min(FIRST_RETRY * 2 ** min(attempt - 1, 20), MAX_RETRY))


def retry_in(attempt: int, finished_at: str, now: datetime) -> float:
    return retry_delay(attempt) - clock.since(finished_at, now)


def failure(job: JobView | None, pods: list[PodView]) -> str | None:
    """Why the Job will give no result, or None while it still may."""
    if stuck := next((pod.stuck for pod in pods if pod.stuck), None):
        return f"its pod cannot start: {stuck}"
    if job is None:
        return "it was deleted"
    if job.failure is None:
        return None
    trouble = next((pod.trouble for pod in pods if pod.trouble), None)
    if "DeadlineExceeded" in job.failure:
        return "it ran past its deadline" + (f": {trouble}" if trouble else "")
    return trouble or "its pod was evicted, deleted or killed"
