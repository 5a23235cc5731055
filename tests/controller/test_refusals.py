"""The cluster's own admission policies refuse something that the operator asks for."""

import asyncio

import pytest

from judgeguard.injection.pod import inject
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError
from tests.support import objects

GROUP = "admissionregistration.k8s.io/v1"


@pytest.fixture(scope="module", autouse=True)
def refusing_policy(server):
    rules = [
        {"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["jobs"]},
        {
            "apiGroups": ["", "apps"],
            "apiVersions": ["v1"],
            "operations": ["UPDATE"],
            "resources": ["pods", "statefulsets", "serviceaccounts"],
        },
    ]
    policy = {
        "matchConstraints": {"resourceRules": rules, "namespaceSelector": {"matchLabels": {"frozen": "true"}}},
        "validations": [{"expression": "false", "reason": "Forbidden", "message": "frozen"}],
    }
    specs = {"Policy": policy, "PolicyBinding": {"policyName": "frozen", "validationActions": ["Deny"]}}
    server.default.apply(
        *(
            {"apiVersion": GROUP, "kind": f"ValidatingAdmission{kind}", "metadata": {"name": "frozen"}, "spec": spec}
            for kind, spec in specs.items()
        )
    )


async def freeze(space):
    await space.label({"frozen": "true"})
    while True:
        try:
            await space.kube.patch(kinds.Kind("v1", "serviceaccounts"), space.name, "default", {})
        except KubeError:
            return
        await asyncio.sleep(0.05)


async def test_a_withdrawn_judge_loses_its_job_even_if_the_next_job_is_refused(operator):
    await operator.apply_model()
    await operator.apply_model("other", model="other")
    await operator.apply_policy()
    await operator.settle()
    assert await operator.running_job()

    await freeze(operator.space)
    await operator.apply_policy("other")
    await operator.apply_model(approved=False)
    await operator.relist()
    await operator.reconcile("policy")
    assert "frozen" in (await operator.policy()).status.condition("Ready").message
    assert await operator.unfinished_jobs() == {}
    await operator.settle()


async def test_a_workload_that_cannot_be_rolled_does_not_keep_status_churning(operator):
    await operator.activate()
    workload = await operator.space.apply(objects.stateful_set())
    await operator.space.apply(objects.owned_by(workload, objects.pod()))
    await freeze(operator.space)
    await operator.settle()
    assert (await operator.binding()).status.condition("PodsGuarded").status == "False"


async def test_status_names_what_is_enforced_even_if_pods_cannot_be_annotated(operator):
    first, space = await operator.activate(rollout={"requireEvaluation": False}), operator.space
    await space.apply(inject(objects.pod(), await operator.binding(), objects.SETTINGS))
    sidecar = {"name": "judgeguard", "image": "i", "imageID": "", "ready": True, "restartCount": 0}
    await space.set_status(kinds.PODS, "pod", {"initContainerStatuses": [sidecar | {"state": {"running": {}}}]})
    await freeze(space)
    await operator.apply_policy(rule="Reworded.", evaluation=None)
    await operator.settle()
    assert await operator.enforced() == [(await operator.state()).active_digest] != [first]
