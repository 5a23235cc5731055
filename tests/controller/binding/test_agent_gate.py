"""The agent's own evaluation as a gate. The test plays its Jobs' pods."""

import json

import pytest

from judgeguard.api import names
from judgeguard.controller.binding import gates
from judgeguard.kube import kinds
from judgeguard.protocol.sidecar_config import SidecarConfig
from tests.support import objects

GATE = {"cronJobRef": {"name": "evaluate"}, "marks": [{"score": "accuracy", "min": 0.8}]}
ROLLOUT = {"requireEvaluation": False, "agentEvaluation": GATE}
TIME = objects.ago(0)


async def apply_template(space, image):
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "agent", "image": image}]}}
    spec = {"schedule": "@yearly", "suspend": True, "jobTemplate": {"spec": {"template": template}}}
    metadata = {"name": "evaluate", "labels": {names.AGENT_EVALUATION_LABEL: "true"}}
    await space.apply({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": spec})


@pytest.fixture(autouse=True)
async def first_runs(operator):
    await apply_template(operator.space, "agent:1")
    await operator.apply_model()
    await operator.apply_policy(evaluation=None)
    await operator.apply_binding(rollout=ROLLOUT)
    await operator.settle()


async def running(space):
    """The Job of each view that has not ended."""
    jobs = [job["metadata"]["name"] for job in await space.all(kinds.JOBS) if not job["status"]]
    return {name.split("-")[1]: name for name in jobs}


async def finish(operator, **accuracies):
    space = operator.space
    for view, job in (await running(space)).items():
        await space.apply(objects.pod(job, {names.JOB_LABEL: job}, restartPolicy="Never"))
        ended = {"terminated": {"exitCode": 0, "message": json.dumps({"accuracy": accuracies[view]})}}
        container = {"name": "agent", "image": "i", "imageID": "", "ready": False, "restartCount": 0, "state": ended}
        await space.set_status(kinds.PODS, job, {"phase": "Succeeded", "containerStatuses": [container]})
        conditions = [{"type": type, "status": "True"} for type in ("SuccessCriteriaMet", "Complete")]
        await space.set_status(kinds.JOBS, job, {"startTime": TIME, "completionTime": TIME, "conditions": conditions})
    await operator.settle()


async def test_the_baseline_has_no_judge_and_the_governed_run_exactly_the_candidate(operator):
    judged = {}
    for view, job in (await running(operator.space)).items():
        data = (await operator.space.get(kinds.CONFIG_MAPS, names.job_input_name(job)))["data"][names.CONFIG_FILE]
        judged[view] = [policy.configuration.digest for policy in SidecarConfig.model_validate_json(data).policies]
    assert judged == {"baseline": [], "governed": [(await operator.state()).candidate_digest]}
    assert await operator.enforced() == []

    await finish(operator, baseline=0.5, governed=0.9)
    assert await operator.enforced() == judged["governed"]
    assert (await operator.binding()).status.agent_evaluation.difference == {"accuracy": 0.4}


async def test_a_new_candidate_reuses_the_baseline_and_a_new_image_does_not(operator):
    await finish(operator, baseline=0.5, governed=0.9)
    active = await operator.enforced()
    await operator.apply_policy(rule="Reworded.", evaluation=None)
    await operator.settle()
    assert set(await running(operator.space)) == {"governed"}
    await finish(operator, governed=0.7)
    assert ((await operator.state()).gate, await operator.enforced()) == ("AgentEvaluation", active)

    await apply_template(operator.space, "agent:2")
    await operator.settle()
    assert set(await running(operator.space)) == {"baseline", "governed"}


async def test_a_withdrawn_judge_loses_its_governed_run(operator):
    assert "governed" in await running(operator.space)
    await operator.apply_model(approved=False)
    await operator.settle()
    assert "governed" not in await running(operator.space)


async def test_the_sidecar_of_a_running_job_learns_of_a_withdrawal_though_the_reconcile_fails(operator, monkeypatch):
    name = names.job_input_name((await running(operator.space))["governed"])
    await operator.apply_model(approved=False)
    await operator.relist()
    monkeypatch.setattr(gates, "first_hold", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await operator.reconcile("binding")
    data = (await operator.space.get(kinds.CONFIG_MAPS, name))["data"][names.CONFIG_FILE]
    assert [policy.withdrawn for policy in SidecarConfig.model_validate_json(data).policies] == [True]


async def test_it_also_learns_of_one_though_the_bindings_own_config_map_cannot_be_written(operator):
    name = names.job_input_name((await running(operator.space))["governed"])
    await operator.space.kube.delete(kinds.CONFIG_MAPS, operator.space.name, names.config_map_name("agent"))
    await operator.apply_model(approved=False)
    await operator.relist()
    operator.kube.failure = "configmaps", False
    await operator.reconcile("binding")
    data = (await operator.space.get(kinds.CONFIG_MAPS, name))["data"][names.CONFIG_FILE]
    assert [policy.withdrawn for policy in SidecarConfig.model_validate_json(data).policies] == [True]
