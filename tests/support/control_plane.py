"""Fixtures around one real API server, which all the tests of a run share. Import those that you need."""

import contextlib
import secrets

import pytest

from judgeguard.api import names
from judgeguard.kube import kinds
from judgeguard.kube.client import connect
from tests.support.api_server import ApiServer, api_server

_SERVER = pytest.StashKey[ApiServer]()
ENABLED = {names.INJECTION_LABEL: "enabled"}
CLUSTER_SCOPED = ("JudgeModel", "JudgeMandate", "JudgeLedger")
KINDS = {
    "JudgeModel": kinds.MODELS,
    "JudgePolicy": kinds.POLICIES,
    "JudgeBinding": kinds.BINDINGS,
    "JudgeApproval": kinds.APPROVALS,
    "JudgeSuspension": kinds.SUSPENSIONS,
    "JudgeRevision": kinds.REVISIONS,
    "JudgeMandate": kinds.MANDATES,
    "JudgeLedger": kinds.LEDGERS,
    "ConfigMap": kinds.CONFIG_MAPS,
    "CronJob": kinds.CRON_JOBS,
    "Pod": kinds.PODS,
    "ServiceAccount": kinds.Kind("v1", "serviceaccounts"),
    "Role": kinds.Kind("rbac.authorization.k8s.io/v1", "roles"),
    "RoleBinding": kinds.Kind("rbac.authorization.k8s.io/v1", "rolebindings"),
    **kinds.WORKLOADS,
}


@pytest.fixture(name="server", scope="session")
def server_fixture(request, tools_path):
    # pytest makes a fixture anew for each module that imports it, and a server takes seconds to start.
    if _SERVER not in request.config.stash:
        stack = contextlib.ExitStack()
        request.config.add_cleanup(stack.close)
        request.config.stash[_SERVER] = stack.enter_context(api_server(tools_path))
    return request.config.stash[_SERVER]


@pytest.fixture(name="kube")
async def kube_fixture(server):
    async with connect(kubeconfig=server.kubeconfig) as kube:
        yield kube


@pytest.fixture(name="space")
async def space_fixture(kube):
    return await Space.create(kube)


class Space:
    """A new namespace that has opted in, reached through the client, which is much quicker than kubectl."""

    def __init__(self, kube, name):
        self.kube, self.name = kube, name

    @classmethod
    async def create(cls, kube, labels=ENABLED):
        space = cls(kube, f"test-{secrets.token_hex(4)}")
        await kube.create(kinds.NAMESPACES, {"metadata": {"name": space.name, "labels": labels}})
        await space.apply({"kind": "ServiceAccount", "apiVersion": "v1", "metadata": {"name": "default"}})
        return space

    async def apply(self, manifest):
        kind, namespace = KINDS[manifest["kind"]], "" if manifest["kind"] in CLUSTER_SCOPED else self.name
        metadata = manifest["metadata"] | {"namespace": namespace}
        if found := await self.kube.get(kind, namespace, metadata["name"]):
            return await self.kube.replace(kind, found | manifest | {"metadata": found["metadata"] | metadata})
        return await self.kube.create(kind, manifest | {"metadata": metadata})

    async def get(self, kind, name):
        return await self.kube.get(kind, self.name, name)

    async def all(self, kind):
        return [item async for item in self.kube.each(kind, self.name)]

    async def label(self, labels):
        await self.kube.patch(kinds.NAMESPACES, "", self.name, {"metadata": {"labels": labels}})

    async def set_status(self, kind, name, status):
        await self.kube.patch(kind, self.name, f"{name}/status", {"status": status})
