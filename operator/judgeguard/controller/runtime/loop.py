"""Puts the controller together. It runs while this replica holds the Lease."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from judgeguard.controller.binding.reconciler import BindingReconciler
from judgeguard.controller.metrics import RECONCILE_SECONDS, RECONCILES, collecting
from judgeguard.controller.model import reconcile_model
from judgeguard.controller.policy.reconciler import PolicyReconciler
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key, Queue
from judgeguard.controller.runtime.store import Store, Table
from judgeguard.controller.runtime.triggers import Triggers
from judgeguard.controller.runtime.watches import watch
from judgeguard.kube.client import Kube, KubeError
from judgeguard.kube.pods import PodSettings
from judgeguard.protocol.sidecar_config import OperatorLink

log = logging.getLogger(__name__)
WORKERS = 16
RESYNC_SECONDS = 300


async def run_controller(kube: Kube, pods: PodSettings, link: Callable[[], OperatorLink]) -> None:
    store, queue = Store(), Queue()
    triggers = Triggers(store, queue)
    cluster = Cluster(kube=kube, store=store, queue=queue, pods=pods, link=link)
    policies, bindings = PolicyReconciler(cluster), BindingReconciler(cluster)

    async def measured(key: Key) -> None:
        result = "error"
        try:
            with RECONCILE_SECONDS.labels(key.kind).time():
                await reconcile(key)
            result = "success"
        finally:
            RECONCILES.labels(key.kind, result).inc()

    async def reconcile(key: Key) -> None:
        if key.kind == "model":
            await reconcile_model(cluster, key)
        elif (namespace := store.namespaces.get("", key.namespace)) and not namespace.terminating:
            await (policies if key.kind == "policy" else bindings).reconcile(key)

    async with asyncio.TaskGroup() as tasks:
        # No decision is taken on half a view: an object that has not been listed yet would look deleted.
        for table in store.tables():
            await _relist(kube, table)
            tasks.create_task(_keep_relisting(kube, table))
        tasks.create_task(watch(store))
        for _ in range(WORKERS):
            tasks.create_task(queue.work(measured))
        with collecting(store):
            await _resync(triggers, link)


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
