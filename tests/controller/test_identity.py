"""An evaluation Job gets a service account only to call a judge that has an identity."""

import pytest

from judgeguard.api import names
from judgeguard.kube import kinds
from judgeguard.protocol import compatibility

AZURE_LABEL = "azure.workload.identity/use"


async def running(operator):
    await operator.settle()
    name, job_input = await operator.running_job()
    template = (await operator.space.get(kinds.JOBS, name))["spec"]["template"]
    return (name, job_input), template, job_input.policy


@pytest.mark.parametrize(("provider", "label"), [("Azure", "true"), ("AWS", None)])
async def test_it_waits_for_an_account_runs_as_it_and_reaches_only_sidecars_that_can_use_it(operator, provider, label):
    await operator.apply_model(identity={"provider": provider})
    await operator.apply_policy()
    await operator.apply_binding()
    await operator.settle()
    health = (await operator.policy()).status.health()
    assert (health.reason, "evaluationServiceAccountName" in health.message) == ("NoCredentials", True)
    assert not await operator.unfinished_jobs()

    await operator.apply_binding(evaluationServiceAccountName="judge")
    job, template, policy = await running(operator)
    assert (template["spec"]["serviceAccountName"], template["spec"]["automountServiceAccountToken"]) == (
        "judge",
        False,
    )
    assert (template["metadata"]["labels"].get(AZURE_LABEL), policy.workload_identity.provider) == (label, provider)

    await operator.finish(job)
    await operator.settle()
    text = (await operator.space.get(kinds.CONFIG_MAPS, names.config_map_name("agent")))["data"][names.CONFIG_FILE]
    config = compatibility.read(text)[0]
    assert config.policies[0].workload_identity == policy.workload_identity
    assert not compatibility.oldest_reads(config.content())


async def test_a_judge_without_an_identity_gets_no_account(operator):
    await operator.apply_model()
    await operator.apply_policy()
    await operator.apply_binding(evaluationServiceAccountName="judge")
    _, template, _ = await running(operator)
    assert "serviceAccountName" not in template["spec"]
