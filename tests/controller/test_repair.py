"""What the operator owns is deleted or altered, or its users' objects go away."""

import pytest

from judgeguard.api import names
from judgeguard.injection.pod import inject
from judgeguard.kube import kinds
from tests.support import objects

CONFIG_MAP = names.config_map_name("agent")


async def start_guarded_pod(operator):
    await operator.space.apply(inject(objects.pod(), await operator.binding(), objects.SETTINGS))


@pytest.mark.parametrize(
    "damage",
    [
        {"data": {names.CONFIG_FILE: "{}"}},
        {"data": {names.CONFIG_FILE: "not JSON"}, "immutable": True},
        {"metadata": {"labels": None, "annotations": None}},
        {"metadata": {"annotations": {names.UPDATED_ANNOTATION: "yesterday"}}},
    ],
)
async def test_an_altered_config_map_is_put_right(operator, damage):
    active = await operator.activate()
    await start_guarded_pod(operator)
    await operator.space.kube.patch(kinds.CONFIG_MAPS, operator.space.name, CONFIG_MAP, damage)
    await operator.settle()
    assert await operator.enforced() == [active]
    assert (await operator.binding()).status.pods.guarded == 1


async def test_the_active_revision_outlives_its_policy_its_own_deletion_and_a_restart(operator):
    active, space = await operator.activate(), operator.space
    await space.kube.delete(kinds.POLICIES, space.name, "banking")
    await space.kube.delete(kinds.REVISIONS, space.name, names.revision_name("banking", active))
    operator.restart()
    await operator.settle()
    assert await operator.enforced() == [active]
    assert [revision["spec"]["digest"] for revision in await space.all(kinds.REVISIONS)] == [active]


async def test_pods_that_outlive_their_binding_still_learn_of_a_withdrawn_judge(operator):
    await operator.activate()
    space = operator.space
    await start_guarded_pod(operator)
    await space.kube.delete(kinds.BINDINGS, space.name, "agent")
    await operator.apply_model(approved=False)
    operator.restart()
    await operator.settle()
    assert [policy.withdrawn for policy in (await operator.config()).policies] == [True]

    await space.kube.delete(kinds.PODS, space.name, "pod")
    await operator.settle()
    assert await operator.config() is None
