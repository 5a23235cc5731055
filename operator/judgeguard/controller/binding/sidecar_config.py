"""Builds what sidecars read, and keeps its ConfigMap as it should be."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import ValidationError

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.views import ConfigMapView
from judgeguard.protocol.sidecar_config import OperatorLink, ResolvedPolicy, ShadowTrial, SidecarConfig


def build(
    binding: JudgeBinding,
    policies: list[ResolvedPolicy],
    link: OperatorLink,
    *,
    waiting: str | None = None,
    shadows: Sequence[ShadowTrial] = (),
    spent_period: str | None = None,
) -> SidecarConfig:
    return SidecarConfig(
        binding=binding.name,
        namespace=binding.namespace,
        waiting=waiting,
        policies=[] if waiting else policies,
        upstreams=binding.spec.upstreams,
        shadows=list(shadows),
        budget=binding.spec.budget,
        spent_period=spent_period,
        audit=binding.spec.audit,
        traffic=binding.spec.traffic,
        operator=link,
    ).stamped()


def read(view: ConfigMapView | None) -> SidecarConfig | None:
    try:
        return SidecarConfig.model_validate_json((view.data or {}).get(names.CONFIG_FILE, "")) if view else None
    except ValidationError:
        return None


async def write(cluster: Cluster, metadata: Json, config: SidecarConfig, now: datetime) -> None:
    table, namespace, name = cluster.store.config_maps, metadata["namespace"], metadata["name"]
    view, data = table.get(namespace, name), {names.CONFIG_FILE: config.render()}
    labels = {names.MANAGED_LABEL: "true", names.BINDING_LABEL: config.binding} | metadata.get("labels", {})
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
    annotations = {names.RESTART_WORKLOADS_ANNOTATION: str(restart_workloads).lower()}
    return {"name": names.config_map_name(binding), "namespace": namespace, "annotations": annotations}
