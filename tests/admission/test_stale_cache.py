"""Admission while the API server's cache stands still."""

import pytest

from judgeguard.admission.denial import Denied
from judgeguard.admission.lookup import Lookup
from judgeguard.admission.webhooks import Webhooks
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube
from tests.support import manifests
from tests.support.control_plane import kube_fixture, server_fixture, space_fixture  # noqa: F401
from tests.support.objects import SETTINGS, pod


class FrozenCache(Kube):
    frozen = ()

    async def each(self, *arguments, cached=False, **options):
        for item in self.frozen if cached else [item async for item in super().each(*arguments, **options)]:
            yield item


async def test_a_lagging_cache_hides_no_new_edited_or_deleted_binding(space):
    kube = FrozenCache(space.kube._api)
    lookup, labels = Lookup(kube), pod()["metadata"]["labels"]
    assert await lookup.bindings_for(space.name, labels) == []

    created = await space.apply(manifests.binding())
    with pytest.raises(Denied, match="unguarded"):
        await Webhooks(lookup, SETTINGS, []).validate_pod({"namespace": space.name, "object": pod()})
    assert [binding.name for binding in await lookup.bindings_for(space.name, labels)] == ["agent"]

    kube.frozen = [created]
    await space.apply(manifests.binding(sidecar={"port": 9000}))
    assert [binding.spec.sidecar.port for binding in await lookup.bindings_for(space.name, labels)] == [9000]

    await space.kube.delete(kinds.BINDINGS, space.name, "agent")
    assert await lookup.bindings_for(space.name, labels) == []


async def test_only_the_namespaces_that_were_read_last_are_remembered(space, monkeypatch):
    monkeypatch.setattr("judgeguard.admission.lookup.MAX_NAMESPACES", 3)
    lookup = Lookup(space.kube)
    await space.apply(manifests.binding())
    assert await lookup.bindings(space.name) == lookup.last_read(space.name) != []
    for number in range(3):
        await lookup.bindings(f"gone-{number}")
    assert lookup.last_read(space.name) == []
    assert [binding.name for binding in await lookup.bindings_for(space.name, pod()["metadata"]["labels"])] == ["agent"]
