"""What the controller hears of, from the real API server."""

import asyncio
import contextlib

import pytest

from judgeguard.api import names
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.store import Store
from judgeguard.controller.runtime.triggers import Triggers
from judgeguard.controller.runtime.watches import Watches
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError
from judgeguard.kube.watch import Watch
from tests.support import manifests, objects
from tests.support.company import SteppedQueue
from tests.support.control_plane import Space


class Listening(Kube):
    def __init__(self, kube):
        super().__init__(kube._api)
        self.heard, self.lists, self.failure = set(), 0, None

    async def each(self, *arguments, **options):
        self.lists += 1
        async for raw in super().each(*arguments, **options):
            self.heard.add(raw["metadata"].get("namespace"))
            yield raw

    async def changes(self, *arguments, **options):
        async with contextlib.aclosing(super().changes(*arguments, **options)) as changes:
            async for change, raw in changes:
                if failure := self.failure:
                    self.failure = None
                    raise failure
                self.heard.add(raw["metadata"].get("namespace"))
                yield change, raw


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


@contextlib.asynccontextmanager
async def running(start):
    """Gives way once `start`, which is given a task group, has returned."""
    started = asyncio.Event()

    async def run():
        async with asyncio.TaskGroup() as tasks:
            await start(tasks)
            started.set()

    task = asyncio.create_task(run())
    try:
        await started.wait()
        yield
    finally:
        task.cancel()


async def test_a_namespace_is_not_heard_of_until_it_is_followed_and_then_nothing_is_missed(space):
    other, kube, store = await Space.create(space.kube, {}), Listening(space.kube), Store()
    watches = Watches(kube, store)
    await other.apply(objects.pod("before"))
    async with running(watches.start):
        await other.apply(objects.pod("meanwhile"))
        await space.apply(objects.pod("ours"))
        await until(lambda: store.pods.get(space.name, "ours"))
        assert other.name not in kube.heard

        await asyncio.gather(watches.follow(other.name), other.apply(objects.pod("during")))
        await other.apply(objects.pod("later"))
        await space.kube.delete(kinds.PODS, other.name, "before")
        await until(lambda: {pod.name for pod in store.pods.within(other.name)} == {"meanwhile", "during", "later"})


@pytest.mark.parametrize(
    "manifest",
    [
        manifests.binding(),
        manifests.policy(),
        objects.pod(labels={names.REQUIRED_LABEL: "true"}),
        {"kind": "ConfigMap", "metadata": {"name": "left", "labels": {names.MANAGED_LABEL: "true"}}},
    ],
    ids=["binding", "policy", "required", "left-behind"],
)
async def test_a_namespace_that_has_not_opted_in_is_followed_if_it_holds_something_of_ours(kube, manifest):
    other, store = await Space.create(kube, {}), Store()
    await other.apply(manifest)
    await other.apply(objects.pod("plain"))
    async with running(Watches(kube, store).start):
        assert store.pods.get(other.name, "plain")


@pytest.mark.parametrize(("status", "lists"), [(0, 1), (410, 2)])
async def test_a_broken_watch_misses_nothing_and_lists_again_only_if_its_place_is_lost(space, status, lists):
    kube, table = Listening(space.kube), Store().policies
    watch = Watch(kube, table)
    await space.apply(manifests.policy("deleted"))

    async def start(tasks):
        tasks.create_task(watch.run())
        await watch.listed.wait()

    async with running(start):
        kube.failure = KubeError(status, "broken by the test")
        await space.kube.delete(kinds.POLICIES, space.name, "deleted")
        await space.apply(manifests.policy("created"))
        await until(lambda: [policy.name for policy in table.within(space.name)] == ["created"])
    assert kube.lists == lists


async def test_a_withdrawal_is_urgent_for_the_bindings_and_jobs_that_call_the_judge_and_no_other(operator):
    await operator.activate()
    await operator.apply_model("unused")
    await operator.relist()
    Triggers(operator.store, queue := SteppedQueue())
    await operator.apply_model("unused", approved=False)
    await operator.relist()
    assert queue.urgent == set()

    await operator.apply_model(approved=False)
    await operator.relist()
    assert queue.urgent == {Key("binding", operator.space.name, "agent"), Key("policy", operator.space.name, "banking")}
