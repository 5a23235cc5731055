"""A policy of detectors alone goes through the gates with no JudgeModel and no key."""

from judgeguard.api import names
from judgeguard.kube import kinds
from judgeguard.protocol import compatibility
from tests.support import manifests


async def published(operator):
    config_map = await operator.space.get(kinds.CONFIG_MAPS, names.config_map_name("agent"))
    (policy,) = compatibility.read(config_map["data"][names.CONFIG_FILE])[0].policies
    return policy


async def passes(operator):
    await operator.settle()
    await operator.finish(await operator.running_job())
    await operator.settle()
    return await published(operator)


async def test_it_is_evaluated_enforced_replaced_by_a_judged_one_and_pinned_again(operator):
    await operator.space.apply(manifests.detecting())
    await operator.apply_binding()
    free = await passes(operator)
    assert (free.configuration.judge, free.model_name, free.withdrawn) == (None, "", False)
    (state,) = (await operator.binding()).status.policies
    assert (state.active_digest, state.judge) == (free.configuration.digest, None)

    await operator.apply_model()
    await operator.apply_policy(detect={"words": ["forbidden"]})
    assert (await passes(operator)).model_name == operator.judge_name()

    await operator.apply_model(approved=False)
    await operator.apply_binding(policies=[{"name": "banking", "digest": free.configuration.digest}])
    await operator.settle()
    assert await published(operator) == free
