"""Keeps the store up to date, and hands what changes to a reconciler."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any

from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.store import Table
from judgeguard.controller.runtime.triggers import Triggers
from judgeguard.controller.runtime.watches import watch
from judgeguard.kube.client import Kube, KubeError
from judgeguard.protocol.sidecar_config import OperatorLink

log = logging.getLogger(__name__)
WORKERS = 16
RESYNC_SECONDS = 300


async def run_loop(
    cluster: Cluster, reconcile: Callable[[Key], Awaitable[None]], once_listed: AbstractContextManager[None]
) -> None:
    kube, store, queue = cluster.kube, cluster.store, cluster.queue
    triggers = Triggers(store, queue)
    async with asyncio.TaskGroup() as tasks:
        # No decision is taken on half a view: an object that has not been listed yet would look deleted.
        for table in store.tables():
            await _relist(kube, table)
            tasks.create_task(_keep_relisting(kube, table))
        tasks.create_task(watch(store))
        for _ in range(WORKERS):
            tasks.create_task(queue.work(reconcile))
        with once_listed:
            await _resync(triggers, cluster.link)


async def _resync(triggers: Triggers, link: Callable[[], OperatorLink]) -> None:
    """Looks at everything now and then, and at once when sidecars need a new certificate authority."""
    while True:
        known = link()
        for _ in range(RESYNC_SECONDS):
            await asyncio.sleep(1)
            if link() != known:
                break
        triggers.everything()


async def _keep_relisting(kube: Kube, table: Table[Any]) -> None:
    while True:
        await asyncio.sleep(table.relist_seconds)
        await _relist(kube, table)


async def _relist(kube: Kube, table: Table[Any]) -> None:
    while True:
        try:
            return await table.relist(kube)
        except KubeError as error:
            log.warning("could not list %s: %s", table.kind.plural, error)
            await asyncio.sleep(2)
