import asyncio
import base64

from judgeguard.kube import kinds
from judgeguard.manager.certificates import Certificates
from judgeguard.manager.settings import OperatorSettings
from tests.support.objects import SETTINGS

CONFIGURATIONS = (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)


async def test_replicas_that_start_together_agree_on_one_authority_and_publish_it(space):
    # With no rules, the API server never calls it.
    webhook = {"name": "a.judgeguard.dev", "clientConfig": {"url": "https://127.0.0.1:9"}, "sideEffects": "None"}
    for kind in CONFIGURATIONS:
        webhooks = [webhook | {"admissionReviewVersions": ["v1"]}]
        await space.kube.create(kind, {"metadata": {"name": space.name}, "webhooks": webhooks})
    settings = OperatorSettings(name=space.name, namespace=space.name, pods=SETTINGS)
    replicas = [Certificates(space.kube, settings) for _ in range(3)]
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(replica.run()) for replica in replicas]
        await asyncio.gather(*(replica.ready.wait() for replica in replicas))
        for task in tasks:
            task.cancel()

    authority = (await space.get(kinds.SECRETS, f"{space.name}-tls"))["data"]["ca.crt"]
    assert {replica.authority for replica in replicas} == {base64.b64decode(authority).decode()}
    for kind in CONFIGURATIONS:
        assert (await space.kube.get(kind, "", space.name))["webhooks"][0]["clientConfig"]["caBundle"] == authority
