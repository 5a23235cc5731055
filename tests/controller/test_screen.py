"""A screen's embedder is approved, keyed and withdrawn apart from the judge."""

import pytest

from judgeguard.api import names
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError
from judgeguard.protocol import compatibility
from tests.support import manifests
from tests.support.scripted_embedder import screened


async def published(operator):
    await operator.settle()
    config_map = await operator.space.get(kinds.CONFIG_MAPS, names.config_map_name("agent"))
    (policy,) = compatibility.read(config_map["data"][names.CONFIG_FILE])[0].policies
    return policy


async def test_it_is_evaluated_with_its_key_enforced_withdrawn_and_restored(operator):
    async def apply_policy(**head):
        policy = manifests.policy(model=operator.judge_name())
        await operator.space.apply(screened(policy, operator.judge_name("embedder"), **head))
        await operator.settle()

    async def apply_embedder(name="embedder", **spec):
        await operator.apply_model(name, task="Embeddings", model="mini", credentialKey="EMBED", **spec)

    await operator.apply_model()
    await apply_embedder()
    await apply_embedder("twin")
    await apply_policy()
    assert "embedder needs the key EMBED" in (await operator.policy()).status.health().message
    await operator.apply_binding(credentialsSecretRef={"name": "keys"})
    await operator.settle()
    await operator.finish(await operator.running_job())
    live = await published(operator)
    assert (live.embedder.credential_key, live.configuration.screen.embedder.model) == ("EMBED", "mini")

    await apply_policy(bias=1)
    await operator.running_job()
    await apply_embedder(approved=False)
    without = await published(operator)
    assert not await operator.unfinished_jobs()
    assert (without.configuration, without.withdrawn, without.embedder.withdrawn) == (live.configuration, False, True)
    assert (await operator.binding()).status.health().reason == "ModelNotApproved"

    await apply_embedder()
    assert await published(operator) == live
    with pytest.raises(KubeError, match="task is immutable"):
        await operator.apply_model(task="Embeddings")
    with pytest.raises(KubeError, match="cannot hold it against sources"):
        policy = screened(manifests.policy())
        policy["spec"]["judge"]["sources"] = ["ToolResults"]
        await operator.space.apply(policy)
