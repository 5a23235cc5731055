"""Evaluations that cannot finish: how often they are tried, what they cost, and how to try again."""

from decimal import Decimal

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from judgeguard.api import names
from judgeguard.intake.routes import Intake
from judgeguard.kube import kinds
from tests.controller.binding.test_agent_gate import ROLLOUT, apply_template
from tests.intake.test_routes import token_of
from tests.support import objects

ATTEMPTS = 5
AGAIN = {names.RERUN_ANNOTATION: "1"}


class Candidate:
    """The evaluation that gates a revision."""

    def __init__(self, operator, pass_time):
        self.operator, self.space, self.pass_time = operator, operator.space, pass_time

    async def start(self):
        await self.operator.apply_model()
        await self.operator.apply_policy()
        await self.operator.apply_binding()

    async def rerun(self):
        await self.operator.apply_policy(annotations=AGAIN)

    async def jobs(self, after=0):
        self.pass_time(after)
        await self.operator.settle()
        return list(await self.operator.unfinished_jobs())

    async def running(self, after=0):
        jobs = await self.jobs(after)
        return [job for job in jobs if not (await self.space.get(kinds.JOBS, job))["status"]]

    async def fail(self, job, status=1):
        await self.space.apply(objects.pod(job, {names.JOB_LABEL: job}, restartPolicy="Never"))
        ended = {"terminated": {"exitCode": status, "message": "the cause"}}
        container = {"name": "agent", "image": "i", "imageID": "", "ready": False, "restartCount": 0, "state": ended}
        await self.space.set_status(kinds.PODS, job, {"phase": "Failed", "containerStatuses": [container]})
        failed = [{"type": t, "status": "True", "reason": "BackoffLimitExceeded"} for t in ("FailureTarget", "Failed")]
        await self.space.set_status(kinds.JOBS, job, {"startTime": objects.ago(0), "conditions": failed})
        await self.operator.settle()

    async def stalled(self):
        condition = (await self.operator.binding()).status.condition("Stalled")
        return condition and condition.message


class Recheck(Candidate):
    MARKS = {"schedule": {"every": "24h"}}  # noqa: RUF012

    async def start(self):
        await self.operator.activate(self.MARKS)
        self.pass_time(86_401)

    async def rerun(self):
        await self.operator.apply_policy(annotations=AGAIN, marks=self.MARKS)


class Agent(Candidate):
    async def start(self):
        await apply_template(self.space, "agent:1")
        await self.operator.apply_model()
        await self.operator.apply_policy(evaluation=None)
        await self.operator.apply_binding(rollout=ROLLOUT)

    async def rerun(self):
        await self.space.kube.patch(kinds.BINDINGS, self.space.name, "agent", {"metadata": {"annotations": AGAIN}})

    async def jobs(self, after=0):
        await super().jobs(after)
        return [name for job in await self.space.all(kinds.JOBS) if "governed" in (name := job["metadata"]["name"])]


@pytest.fixture
async def evaluation(request, operator, pass_time):
    evaluation = getattr(request, "param", Candidate)(operator, pass_time)
    await evaluation.start()
    return evaluation


each_kind = pytest.mark.parametrize("evaluation", [Candidate, Recheck, Agent], indirect=True)


@each_kind
@pytest.mark.parametrize(("status", "attempts"), [(1, ATTEMPTS), (2, 1)])
async def test_attempts_end_in_stalled_until_the_rerun_annotation(evaluation, status, attempts):
    for _ in range(attempts):
        (job,) = await evaluation.running(after=100)
        assert not await evaluation.stalled()
        await evaluation.fail(job, status)
    evaluation.operator.restart()
    assert await evaluation.running(after=7200) == []
    assert "the cause" in await evaluation.stalled() and names.RERUN_ANNOTATION in await evaluation.stalled()

    await evaluation.rerun()
    (job,) = await evaluation.running()
    await evaluation.fail(job)
    assert len(await evaluation.running(after=11)) == 1


@each_kind
async def test_a_cancelled_job_uses_up_no_attempt(evaluation):
    for _ in range(ATTEMPTS + 1):
        await evaluation.jobs()
        assert len(await evaluation.running(after=1800)) == 1
        await evaluation.operator.apply_model(approved=False)
        assert await evaluation.running() == []
        await evaluation.operator.apply_model()


@pytest.mark.parametrize("evaluation", [Recheck], indirect=True)
async def test_a_stalled_recheck_starts_afresh_on_schedule_and_holds_back_no_successor(evaluation, operator):
    first = (await operator.state()).active_digest
    await evaluation.fail(*await evaluation.running(), status=2)
    assert await evaluation.running(after=86_000) == []
    await evaluation.fail(*await evaluation.running(after=500), status=2)
    assert await operator.enforced() == [first]

    await operator.apply_policy(rule="Reworded.", marks=Recheck.MARKS)
    (job,) = await evaluation.running()
    await operator.finish((job, (await operator.unfinished_jobs())[job]))
    await operator.settle()
    assert await operator.enforced() != [first]
    assert not await evaluation.stalled()


@pytest.fixture
async def pod_of(space):
    """Gives a function with which a new pod of that Job reports all that it has spent."""
    app = web.Application()
    app.add_routes(Intake(space.kube, relay=None).routes())
    async with TestClient(TestServer(app)) as client:

        async def start(job, shard=0):
            labels = (await space.get(kinds.JOBS, job))["metadata"]["labels"]
            headers = {"Authorization": f"Bearer {await token_of(space, f'{job}-{shard}', labels)}"}

            async def report(calls, path="/v1/spend", **fields):
                row = objects.row(calls=calls, units=Decimal("0.2") * calls, **fields)
                assert (await client.post(path, json=row.to_json(), headers=headers)).status == 204

            return report

        yield start


async def much_later(evaluation):
    for pod in await evaluation.space.all(kinds.PODS):
        await evaluation.space.kube.delete(kinds.PODS, evaluation.space.name, pod["metadata"]["name"])
    evaluation.pass_time(7200)


async def charged(operator):
    await operator.settle()
    await operator.write_books()
    usage = (await operator.binding()).status.usage
    rows = [row for period in (usage, *usage.history) for row in period.breakdown]
    assert all((row.source, row.purpose) == ("Jobs", "evaluation") for row in rows)
    assert sum(row.units for row in rows) == Decimal("0.2") * sum(row.calls for row in rows)
    return sum(row.calls for row in rows)


async def test_every_attempt_is_charged_once_however_its_reports_arrive(evaluation, operator, pod_of):
    (job,) = await evaluation.running()
    one, other = await pod_of(job), await pod_of(job, shard=1)
    await one(1)
    assert await charged(operator) == 1
    for report, calls in ((one, 3), (one, 3), (one, 2), (other, 2)):
        await report(calls)
    await evaluation.fail(job)
    assert await charged(operator) == 5

    (job,) = await evaluation.running(after=11)
    await (await pod_of(job))(3)
    assert await charged(operator) == 8
    await operator.finish(await operator.running_job())
    operator.restart()
    assert await charged(operator) == 9

    await much_later(evaluation)
    assert await charged(operator) == 9
    assert list((await operator.binding()).status.counted_jobs) == [job]


async def test_an_embedder_is_charged_once_in_its_own_row(evaluation, operator, pod_of):
    report = await pod_of(*await evaluation.running())
    await report(1)
    await report(2, "/v1/spend/embedder", judge="mini")
    assert await charged(operator) == 3
    (revision,) = operator.store.revisions
    rows = [
        objects.row(judge=judge, calls=calls, units=Decimal("0.2") * calls)
        for judge, calls in (("judge", 1), ("mini", 5))
    ]
    usage = [row.to_json() | {"source": "Jobs", "purpose": "evaluation"} for row in rows]
    await operator.space.set_status(kinds.REVISIONS, revision.name, {"evaluation": {"usage": usage}})
    assert await charged(operator) == await charged(operator) == 6
    assert {row.judge: row.calls for row in (await operator.binding()).status.usage.breakdown} == {
        "judge": 1,
        "mini": 5,
    }


async def test_spend_outlives_its_cancelled_job_and_pruned_revision_until_it_is_charged(evaluation, operator, pod_of):
    report = await pod_of(*await evaluation.running())
    await operator.apply_policy(rule="Reworded.", revisionHistoryLimit=0)
    await operator.settle()
    assert [revision.spec.configuration.rule for revision in operator.store.revisions] == ["Reworded."]
    await report(2)
    await much_later(evaluation)
    assert await charged(operator) == 2
    assert not [item for item in await operator.space.all(kinds.CONFIG_MAPS) if "-spend-" in item["metadata"]["name"]]


async def test_a_run_that_an_earlier_release_charged_is_not_charged_again(operator):
    await operator.activate()
    await operator.space.kube.patch(
        kinds.BINDINGS, operator.space.name, "agent/status", {"status": {"countedSpend": None}}
    )
    assert await charged(operator) == 4
