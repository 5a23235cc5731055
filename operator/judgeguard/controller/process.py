"""Puts the controller together. It runs while this replica holds the Lease."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from judgeguard import clock
from judgeguard.controller.binding.reconciler import BindingReconciler
from judgeguard.controller.books.books import Books
from judgeguard.controller.mandate.reconciler import reconcile_mandate
from judgeguard.controller.metrics import RECONCILE_SECONDS, RECONCILES, collecting
from judgeguard.controller.model import reconcile_model
from judgeguard.controller.policy.reconciler import PolicyReconciler
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.loop import run_loop
from judgeguard.controller.runtime.queue import Key


async def run_controller(cluster: Cluster, books: Books) -> None:
    policies, bindings = PolicyReconciler(cluster), BindingReconciler(cluster, books)

    async def reconcile(key: Key) -> None:
        result = "error"
        try:
            with RECONCILE_SECONDS.labels(key.kind).time():
                if key.kind == "model":
                    await reconcile_model(cluster, key)
                elif key.kind == "mandate":
                    await reconcile_mandate(cluster, key)
                elif (namespace := cluster.store.namespaces.get("", key.namespace)) and not namespace.terminating:
                    await (policies if key.kind == "policy" else bindings).reconcile(key)
                elif key.kind == "binding" and not books.defer(key):
                    await books.close(key, clock.now(), with_namespace=True)
            result = "success"
        finally:
            RECONCILES.labels(key.kind, result).inc()

    @contextmanager
    def once_listed() -> Iterator[None]:
        tasks.create_task(books.run())
        with collecting(cluster.store):
            yield

    async with asyncio.TaskGroup() as tasks:
        await run_loop(cluster, reconcile, once_listed())
