from dataclasses import replace

import pytest

from judgeguard.controller import attempts
from judgeguard.controller.policy import runs
from judgeguard.controller.policy.eval_job import CaseSet, Task
from judgeguard.controller.runtime.views import JobView, PodView
from judgeguard.protocol.sidecar_config import ResolvedPolicy
from tests.support import objects
from tests.support.objects import NOW


def task(name="banking", **marks):
    revision = objects.revision()
    policy = ResolvedPolicy.of(name, revision.spec.configuration, objects.model())
    evaluation = objects.policy(marks=marks).spec.evaluation
    return Task(revision=revision, policy=policy, evaluation=evaluation, cases=CaseSet("hash", 4), secret=None)


def test_a_run_is_keyed_by_what_it_measures_and_not_by_its_marks():
    assert runs.key_of(task(minRecall=0.1, shards=2, concurrency=9), "") == runs.key_of(task(), "")
    others = [
        task(samples=2),
        replace(task(), cases=CaseSet("b")),
        replace(task(), revision=objects.revision(rule="B")),
    ]
    assert len({runs.key_of(task(), ""), runs.key_of(task(), "again"), *(runs.key_of(t, "") for t in others)}) == 5


def test_every_attempt_has_a_job_of_its_own_that_fits_a_host_name():
    run, seen = None, []
    for key in "aaba":
        run = runs.begin(
            task("a.b" * 21), key=key, rerun="", last=run and runs.give_up(run, attempts.Setback("why"), NOW), now=NOW
        )
        seen.append(run)
    assert [run.attempt for run in seen] == [1, 2, 1, 1]
    assert len({run.job for run in seen}) == 4
    assert all(len(f"{run.job}-99") <= 63 and "." not in run.job for run in seen)


def test_retries_slow_down_and_then_stop_even_for_a_run_that_an_earlier_release_kept_trying():
    run, waits = objects.run("CouldNotEvaluate", attempt=40), []
    for _ in range(5):
        run = runs.give_up(run, attempts.Setback("why"), NOW)
        waits.append(attempts.retry_in(run, NOW))
    assert waits == [10, 20, 40, 80, None]


@pytest.mark.parametrize(
    ("failure", "state", "words"),
    [
        (None, {"waiting": {"reason": "ContainerCreating"}}, None),
        (None, {"waiting": {"reason": "ImagePullBackOff"}}, "its pod cannot start: ImagePullBackOff"),
        ("DeadlineExceeded", {}, "it ran past its deadline"),
        ("BackoffLimitExceeded", {"terminated": {"reason": "OOMKilled", "exitCode": 137}}, "OOMKilled, exit code 137"),
        ("DeadlineExceeded", {"terminated": {"exitCode": 2}}, "it ran past its deadline: Error, exit code 2"),
        ("BackoffLimitExceeded", {}, "its pod was evicted, deleted or killed"),
    ],
)
def test_a_job_that_will_give_no_result_is_told_from_one_that_still_may(failure, state, words):
    raw = objects.pod(labels={"judgeguard.dev/job": "j"}) | {"status": {"containerStatuses": [{"state": state}]}}
    raw["metadata"] |= {"uid": "u", "creationTimestamp": objects.ago(5)}
    conditions = [{"type": "Failed", "status": "True", "reason": failure}] if failure else []
    job = JobView.of({"metadata": {"name": "j", "labels": {}}, "status": {"conditions": conditions}})
    assert attempts.setback(job, [PodView.of(raw)]) == (words and attempts.Setback(words))
