"""Keeps the store up to date, and hands what changes to a reconciler."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager

from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.triggers import Triggers
from judgeguard.controller.runtime.watches import Watches

WORKERS = 16
# Between two looks at everything. A large fleet gets longer, so that they never take much of the time.
RESYNC_SECONDS, RESYNC_SECONDS_A_BINDING = 300, 0.2


async def run_loop(
    cluster: Cluster, reconcile: Callable[[Key], Awaitable[None]], once_listed: AbstractContextManager[None]
) -> None:
    store, queue = cluster.store, cluster.queue
    triggers, watches = Triggers(store, queue), Watches(cluster.kube, store)

    async def with_its_namespace(key: Key) -> None:
        if key.namespace and not store.namespaces.get("", key.namespace):
            watches.forget(key.namespace)
        elif key.namespace and (key.kind != "namespace" or watches.has_work_in(key.namespace)):
            await watches.follow(key.namespace)
        if key.kind != "namespace":
            await reconcile(key)

    async with asyncio.TaskGroup() as tasks:
        await watches.start(tasks)
        with once_listed:
            for _ in range(WORKERS):
                tasks.create_task(queue.work(with_its_namespace))
            await _resync(triggers, cluster)


async def _resync(triggers: Triggers, cluster: Cluster) -> None:
    """Looks at everything now and then, and at once when sidecars need a new certificate authority."""
    while True:
        known = cluster.link()
        for _ in range(max(RESYNC_SECONDS, int(RESYNC_SECONDS_A_BINDING * len(cluster.store.bindings)))):
            await asyncio.sleep(1)
            if cluster.link() != known:
                break
        triggers.everything()
