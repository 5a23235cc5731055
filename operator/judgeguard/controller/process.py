"""Puts the controller together. It runs while this replica holds the Lease."""

from collections.abc import Callable

from judgeguard.controller.binding.reconciler import BindingReconciler
from judgeguard.controller.mandate.reconciler import reconcile_mandate
from judgeguard.controller.metrics import RECONCILE_SECONDS, RECONCILES, collecting
from judgeguard.controller.model import reconcile_model
from judgeguard.controller.policy.reconciler import PolicyReconciler
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.loop import run_loop
from judgeguard.controller.runtime.queue import Key, Queue
from judgeguard.controller.runtime.store import Store
from judgeguard.kube.client import Kube
from judgeguard.kube.pods import PodSettings
from judgeguard.protocol.sidecar_config import OperatorLink


async def run_controller(
    kube: Kube, pods: PodSettings, link: Callable[[], OperatorLink], shared_from: frozenset[str] = frozenset()
) -> None:
    cluster = Cluster(kube=kube, store=Store(), queue=Queue(), pods=pods, link=link, shared_from=shared_from)
    policies, bindings = PolicyReconciler(cluster), BindingReconciler(cluster)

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
            result = "success"
        finally:
            RECONCILES.labels(key.kind, result).inc()

    await run_loop(cluster, reconcile, collecting(cluster.store))
