"""Keeps the ConfigMap that sidecars read as it should be."""

from datetime import datetime
from functools import lru_cache

from pydantic import ValidationError

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.controller.binding import mandated, suspensions
from judgeguard.controller.judges import callable_policy
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.store import Store
from judgeguard.controller.runtime.views import ConfigMapView
from judgeguard.protocol import compatibility
from judgeguard.protocol.sidecar_config import ResolvedPolicy, SidecarConfig


def text_of(view: ConfigMapView | None) -> str:
    return (view.data or {}).get(names.CONFIG_FILE, "") if view else ""


# A reconcile reads one file several times, and each worker has one in hand.
@lru_cache(maxsize=32)
def read(text: str) -> SidecarConfig | None:
    try:
        return compatibility.read(text)[0]
    except ValidationError:
        return None


def render(
    store: Store, namespace: str, config: SidecarConfig, last: str = "", *, suspends: bool = False
) -> tuple[SidecarConfig, str]:
    """What can be served of it, and the file that follows `last`.

    Every file for a sidecar is made here. It fits, parses, calls only approved judges, and obeys every mandate.
    Without `suspends`, as for an agent's evaluation, suspended policies are enforced too.
    """

    def resolve(policy: ResolvedPolicy) -> ResolvedPolicy:
        models = {"judge": policy.model_name, "embedder": policy.embedder_name}
        return callable_policy(store, namespace, policy.name, policy.configuration, **models)[0]

    before, mandates = read(last), mandated.applying(store, namespace, clock.now())
    whole = mandated.impose(store, mandates, config, before).resolved(resolve).with_usable_upstreams(before)
    whole = suspensions.told(store, namespace, whole, clock.now()) if suspends else whole
    cuts: list[Json] = [{}, {"shadows": []}, {"upstreams": before.upstreams if before else []}, {"upstreams": []}]
    for cut in cuts:
        whole = mandated.tighten(mandates, whole.model_copy(update=cut)).stamped()
        text = compatibility.render(whole.content(), last, resolve)
        if len(text.encode()) <= compatibility.MAX_FILE_BYTES and read(text):
            return whole, text
    whole = whole.refusing(f"JudgeBinding {config.binding} cannot be served; see: judgeguard status").stamped()
    return whole, compatibility.render(whole.content(), last, resolve)


async def write(cluster: Cluster, metadata: Json, text: str, now: datetime) -> None:
    table, namespace, name = cluster.store.config_maps, metadata["namespace"], metadata["name"]
    view, data = table.get(namespace, name), {names.CONFIG_FILE: text}
    labels = {names.MANAGED_LABEL: "true"} | metadata["labels"]
    annotations = metadata.get("annotations", {})
    if view and view.immutable:
        await cluster.delete(table, namespace, name)
        view = None
    described = (
        view
        and annotations.items() <= view.annotations.items()
        and clock.is_stamp(view.annotations.get(names.UPDATED_ANNOTATION, ""))
    )
    if view and described and (view.data, view.labels) == (data, labels):
        return
    metadata = metadata | {"labels": labels, "annotations": annotations | {names.UPDATED_ANNOTATION: clock.stamp(now)}}
    send = cluster.kube.replace if view else cluster.kube.create
    table.put(await send(table.kind, {"metadata": metadata, "data": data}))


def metadata_of(namespace: str, binding: str, *, restart_workloads: bool) -> Json:
    """It has no owner. Pods that outlive their binding still mount it, and must still learn of a withdrawn judge."""
    return {
        "name": names.config_map_name(binding),
        "namespace": namespace,
        "labels": {names.BINDING_LABEL: binding},
        "annotations": {names.RESTART_WORKLOADS_ANNOTATION: str(restart_workloads).lower()},
    }
