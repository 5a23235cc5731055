"""Admission while its watches stand still."""

import asyncio
import re

import pytest

from judgeguard.admission.denial import Denied
from judgeguard.admission.lookup import Lookup
from judgeguard.admission.selector_edits import SelectorEdits
from judgeguard.admission.webhooks import Webhooks
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube
from tests.support import manifests
from tests.support.control_plane import kube_fixture, server_fixture, space_fixture  # noqa: F401
from tests.support.objects import SETTINGS, pod

LABELS = pod()["metadata"]["labels"]
ADMIN = {"username": "admin", "groups": ["system:masters"]}


class Frozen(Kube):
    """Its watches deliver nothing."""

    def __init__(self, space):
        super().__init__(space.kube._api)
        self.reads, self.watching = [], asyncio.Semaphore(0)

    async def changes(self, *_, **__):
        self.watching.release()
        yield await asyncio.Future()

    async def _call(self, method, path, *arguments, **options):
        self.reads.append(path)
        return await super()._call(method, path, *arguments, **options)


def review(space, operation, new, old=None):
    about = {"namespace": space.name, "name": "agent", "userInfo": ADMIN, "kind": {"kind": "JudgeBinding"}}
    return about | {"operation": operation, "object": new, "oldObject": old}


@pytest.fixture
async def frozen(space):
    """Gives a function that starts the watches, which then know the cluster as it is at that moment."""
    tasks = []

    async def start():
        lookup = Lookup(kube := Frozen(space), SelectorEdits(kube, space.name, "judgeguard"))
        tasks.append(asyncio.create_task(lookup.watch()))
        await kube.watching.acquire()
        kube.reads.clear()
        return lookup, Webhooks(lookup, SETTINGS, [])

    yield start
    for task in tasks:
        task.cancel()


async def test_a_lagging_watch_hides_no_new_binding_whichever_replica_reviewed_it(space, frozen, monkeypatch):
    # Long enough that an edit which did not wait it out would be missed.
    monkeypatch.setattr("judgeguard.admission.selector_edits.READ_SECONDS", 1)
    (lookup, webhooks), (_, other_replica) = await frozen(), await frozen()
    with monkeypatch.context() as patched:
        patched.setattr("judgeguard.admission.selector_edits.SETTLE_SECONDS", 0)
        assert await lookup.bindings_for(space.name, LABELS) == []
    new = manifests.binding() | {"metadata": {"namespace": space.name, "name": "agent"}}
    await other_replica.validate_resource(review(space, "CREATE", new))
    assert await lookup.bindings_for(space.name, LABELS) == []
    await space.apply(new)
    request = {"namespace": space.name, "object": pod()}
    assert "patch" in await webhooks.mutate_pod(request)
    with pytest.raises(Denied, match="unguarded"):
        await Webhooks(Lookup(space.kube), SETTINGS, []).validate_pod(request)


async def test_a_lagging_watch_hides_no_edit_or_deletion_that_this_replica_reviewed(space, frozen):
    old = await space.apply(manifests.binding())
    lookup, webhooks = await frozen()
    new = await space.apply(manifests.binding(sidecar={"port": 9000}))
    await webhooks.validate_resource(review(space, "UPDATE", new, old))
    assert [binding.spec.sidecar.port for binding in await lookup.bindings_for(space.name, LABELS)] == [9000]

    await space.kube.delete(kinds.BINDINGS, space.name, "agent")
    assert await lookup.bindings_for(space.name, LABELS) == []


async def test_a_mandate_that_another_replica_reviewed_refuses_the_next_unbound_pod(space, frozen, monkeypatch):
    (_, webhooks), (_, other_replica) = await frozen(), await frozen()
    request = {"namespace": space.name, "object": pod(labels={"app": space.name})}
    with monkeypatch.context() as patched:
        patched.setattr("judgeguard.admission.selector_edits.SETTLE_SECONDS", 0)
        assert await webhooks.validate_pod(request) == {}
    here = {"matchLabels": {"kubernetes.io/metadata.name": space.name}}
    mandate = manifests.mandate(
        space.name, "security/banking", namespaceSelector=here, podSelector={"matchLabels": {"app": space.name}}
    )
    await other_replica.validate_resource({"operation": "CREATE", "object": mandate, "userInfo": ADMIN})
    await space.apply(mandate)
    try:
        with pytest.raises(Denied, match="requires this pod to be guarded"):
            await webhooks.validate_pod(request)
    finally:
        await space.kube.delete(kinds.MANDATES, "", space.name)


async def test_a_selected_pod_costs_no_read_and_another_pod_no_list(space, frozen, monkeypatch):
    monkeypatch.setattr("judgeguard.admission.selector_edits.SETTLE_SECONDS", 0)
    await space.apply(manifests.binding())
    lookup, webhooks = await frozen()
    assert "patch" in await webhooks.mutate_pod({"namespace": space.name, "object": pod()})
    assert lookup.kube.reads == []

    request = {"namespace": space.name, "object": pod(labels={"app": "unrelated"})}
    for stands, reads in ((60, ["leases", "judgebindings", "judgemandates"]), (60, []), (0, ["leases", "leases"])):
        monkeypatch.setattr("judgeguard.admission.selector_edits.READ_SECONDS", stands)
        lookup.kube.reads.clear()
        assert (await webhooks.mutate_pod(request), await webhooks.validate_pod(request)) == ({}, {})
        assert [re.search("leases|judgebindings|judgemandates", path)[0] for path in lookup.kube.reads] == reads


async def test_only_the_namespaces_that_were_read_last_are_remembered(space, monkeypatch):
    monkeypatch.setattr("judgeguard.admission.lookup.MAX_NAMESPACES", 3)
    lookup = Lookup(space.kube)
    await space.apply(manifests.binding())
    assert await lookup.bindings(space.name) == lookup.last_read(space.name) != []
    for number in range(3):
        await lookup.bindings(f"gone-{number}")
    assert lookup.last_read(space.name) == []
    assert [binding.name for binding in await lookup.bindings_for(space.name, LABELS)] == ["agent"]
