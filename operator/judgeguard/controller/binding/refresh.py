"""Gets a changed ConfigMap into running pods now, rather than at the kubelet's next sync a minute later.

Any change to a pod makes its kubelet sync its volumes. The kubelet may not have seen the new ConfigMap yet, so pods
that still report the old one are touched a few more times.
"""

import asyncio
from contextlib import suppress
from datetime import datetime

from judgeguard import clock
from judgeguard.api import names
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.views import ConfigMapView, PodView
from judgeguard.kube.client import KubeError

WAITS = (3, 3, 6)


def next_touch(
    pod: PodView, *, config_id: str, served: str | None, updated: str, now: datetime
) -> tuple[float, str] | None:
    """In how many seconds to annotate the pod, and with what."""
    started_with_it = served is None and clock.since(updated, datetime.fromisoformat(pod.created)) > 2
    if served == config_id or started_with_it or not pod.sidecar_running:
        return None
    touches = [f"{config_id} {updated} {number}" for number in range(len(WAITS) + 1)]
    last = pod.annotations.get(names.REFRESH_ANNOTATION)
    if last not in touches:
        return 0, touches[0]
    done = touches.index(last) + 1
    return (sum(WAITS[:done]) - clock.since(updated, now), touches[done]) if done < len(touches) else None


async def refresh(
    cluster: Cluster,
    key: Key,
    pods: list[PodView],
    *,
    config_map: ConfigMapView,
    config_id: str,
    served: dict[str, str],
) -> None:
    async def touch(pod: PodView, value: str) -> None:
        changes = {"metadata": {"annotations": {names.REFRESH_ANNOTATION: value}}}
        # A pod that cannot be annotated, as when some webhook is down, still gets the file at the kubelet's own pace.
        with suppress(KubeError):
            cluster.store.pods.put(await cluster.kube.patch(cluster.store.pods.kind, key.namespace, pod.name, changes))

    now, updated, due = clock.now(), config_map.annotations[names.UPDATED_ANNOTATION], []
    for pod in pods:
        if step := next_touch(pod, config_id=config_id, served=served.get(pod.uid), updated=updated, now=now):
            wait, value = step
            cluster.queue.add_after(key, wait if wait > 0 else WAITS[0])
            due += [touch(pod, value)] if wait <= 0 else []
    await asyncio.gather(*due)
