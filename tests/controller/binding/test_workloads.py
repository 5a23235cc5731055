import pytest

from judgeguard.api import names
from judgeguard.controller.binding.workloads import needs_roll
from judgeguard.injection.pod import inject
from judgeguard.kube import kinds
from tests.support import objects
from tests.support.objects import NOW, ago, pod_view


@pytest.mark.parametrize(
    ("annotation", "wanted"),
    [
        ("", True),
        ("into b yesterday", True),
        (f"into a {ago(60)}", True),
        (f"into b {ago(60)}", False),
        (f"into b {ago(700)}", True),
    ],
)
def test_a_roll_is_repeated_only_slowly_and_only_for_pods_of_the_present_template(annotation, wanted):
    present, older = (pod_view(annotations={names.RESTART_ANNOTATION: value}) for value in (annotation, "older"))
    assert needs_roll(annotation, purpose="into b", pods=[older, present], now=NOW) is wanted
    assert not needs_roll(annotation, purpose="into b", pods=[older], now=NOW)


async def last_roll(space):
    template = (await space.get(kinds.WORKLOADS["StatefulSet"], "agent"))["spec"]["template"]
    return template["metadata"].get("annotations", {}).get(names.RESTART_ANNOTATION, "")


async def test_a_workload_is_rolled_in_once_a_revision_is_active_and_not_before(operator):
    space = operator.space
    await space.apply(objects.owned_by(await space.apply(objects.stateful_set()), objects.pod()))
    await operator.apply_binding()
    await operator.settle()
    assert await last_roll(space) == ""
    await operator.activate(rollout={"restartWorkloads": False})
    assert await last_roll(space) == ""
    await operator.apply_binding()
    await operator.settle()
    assert (await last_roll(space)).startswith("into ")


async def test_deleting_the_binding_rolls_its_workloads_out(operator):
    await operator.activate()
    space, guarded = operator.space, inject(objects.pod(), await operator.binding(), objects.SETTINGS)
    await space.apply(objects.owned_by(await space.apply(objects.stateful_set()), guarded))
    await operator.settle()
    assert await last_roll(space) == ""
    await space.kube.delete(kinds.BINDINGS, space.name, "agent")
    await operator.settle()
    assert (await last_roll(space)).startswith("out of agent")


async def test_a_workload_with_pods_on_both_sides_of_the_selector_is_not_rolled_for_ever(operator):
    await operator.activate()
    space = operator.space
    workload = await space.apply(objects.stateful_set())
    stray = inject(objects.pod("stray", {"app": "other"}), await operator.binding(), objects.SETTINGS)
    for pod in (stray, objects.pod("unguarded")):
        await space.apply(objects.owned_by(workload, pod))
    await operator.settle()
    assert await last_roll(space)
