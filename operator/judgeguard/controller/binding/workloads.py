"""Rolls the workloads whose pods lack the sidecar, or should no longer have it, as `kubectl rollout restart` would."""

import logging
from datetime import datetime

from judgeguard import clock
from judgeguard.api import names
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.views import PodView
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError

log = logging.getLogger(__name__)
# If pods keep coming back wrong, as when the webhook is missing, rolling them without end would help nobody.
REPEAT_SECONDS = 600


def needs_roll(annotation: str, *, purpose: str, pods: list[PodView], now: datetime) -> bool:
    """`annotation` is the template's record of our last roll, and `pods` are those that are still wrong."""
    # Pods of an older template are being replaced already.
    if not any(pod.annotations.get(names.RESTART_ANNOTATION, "") == annotation for pod in pods):
        return False
    last_purpose, _, time = annotation.rpartition(" ")
    return last_purpose != purpose or not clock.is_stamp(time) or clock.since(time, now) > REPEAT_SECONDS


async def roll(cluster: Cluster, namespace: str, pods: list[PodView], *, purpose: str, now: datetime) -> list[str]:
    """Returns the workloads that it rolled. One that refuses is left, and its pods stay in the binding's status."""
    rolled = []
    for (kind, name), wrong in (await _by_workload(cluster, namespace, pods)).items():
        workload = await cluster.kube.get(kinds.WORKLOADS[kind], namespace, name)
        if workload is None:
            continue
        last = workload["spec"]["template"]["metadata"].get("annotations", {}).get(names.RESTART_ANNOTATION, "")
        if needs_roll(last, purpose=purpose, pods=wrong, now=now):
            template = {"metadata": {"annotations": {names.RESTART_ANNOTATION: f"{purpose} {clock.stamp(now)}"}}}
            try:
                await cluster.kube.patch(kinds.WORKLOADS[kind], namespace, name, {"spec": {"template": template}})
                rolled.append(f"{kind}/{name}")
            except KubeError as error:
                if not error.refused:
                    raise
                log.warning("could not roll %s %s/%s: %s", kind, namespace, name, error)
    return rolled


async def _by_workload(cluster: Cluster, namespace: str, pods: list[PodView]) -> dict[tuple[str, str], list[PodView]]:
    workloads: dict[tuple[str, str], list[PodView]] = {}
    for owner in {pod.owner for pod in pods if pod.owner}:
        workload = await _deployment_of(cluster, namespace, owner[1]) if owner[0] == "ReplicaSet" else owner
        if workload and workload[0] in kinds.WORKLOADS:
            workloads.setdefault(workload, []).extend(pod for pod in pods if pod.owner == owner)
    return workloads


async def _deployment_of(cluster: Cluster, namespace: str, replica_set: str) -> tuple[str, str] | None:
    found = await cluster.kube.get(kinds.REPLICA_SETS, namespace, replica_set)
    owners = found["metadata"].get("ownerReferences", []) if found else []
    return next(((owner["kind"], owner["name"]) for owner in owners if owner.get("controller")), None)
