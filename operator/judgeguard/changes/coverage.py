"""Reads what `coverage` surveys. A list that is refused is an error, since the answer would look better than it is."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from judgeguard import clock
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.api.mandate import JudgeMandate
from judgeguard.controller.runtime.views import NamespaceView, PodView, model_variable
from judgeguard.coverage.lines import CoverageLine, PodTemplate, Site
from judgeguard.coverage.survey import survey
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError, tolerate
from judgeguard.kube.connection import Connection
from judgeguard.kube.kinds import Kind
from judgeguard.manifests.writing import check_namespace

T = TypeVar("T")
_LIVE = "status.phase!=Succeeded,status.phase!=Failed"


class CoverageReport(NamedTuple):
    lines: list[CoverageLine]
    warnings: list[str]

    @property
    def has_gaps(self) -> bool:
        return any(line.is_gap for line in self.lines)


def read_coverage(cluster: Connection, namespace: str) -> CoverageReport:
    """With no namespace, of all of them."""
    try:
        return _read(cluster, namespace)
    except KubeError as error:
        if error.status != 403:
            raise
        where = f"in {namespace}" if namespace else "cluster-wide, or name a namespace with -n"
        raise InputError(f"{error}. Have the ClusterRole view bound to you {where}") from error


def _read(cluster: Connection, namespace: str) -> CoverageReport:
    views = _namespaces(cluster, namespace)
    bindings = defaultdict(list)
    for binding in cluster.all(JudgeBinding, namespace):
        bindings[binding.namespace].append(binding)
    pods = _by_namespace(cluster, kinds.PODS, namespace, PodView.of, fields=_LIVE)
    templates = [
        _by_namespace(cluster, api, namespace, _template_reader(kind))
        for kind, api in (kinds.WORKLOADS | {"CronJob": kinds.CRON_JOBS}).items()
    ]
    mandates, warnings = _mandates(cluster, namespace)
    now = clock.now()
    sites = (
        Site(
            name=name,
            labels=view.labels,
            bindings=bindings[name],
            pods=pods[name],
            templates=[template for of_kind in templates for template in of_kind[name] if template],
            mandates=[mandate for mandate in mandates if mandate.spec.namespace_selector.matches(view.labels)],
            now=now,
        )
        for name, view in sorted(views.items())
        if not view.terminating
    )
    return CoverageReport([line for site in sites for line in survey(site)], warnings)


def _namespaces(cluster: Connection, namespace: str) -> dict[str, NamespaceView]:
    if not namespace:
        return {raw["metadata"]["name"]: NamespaceView.of(raw) for raw in cluster.items(kinds.NAMESPACES)}
    check_namespace("--namespace", namespace)
    if raw := cluster.get(kinds.NAMESPACES, "", namespace):
        return {namespace: NamespaceView.of(raw)}
    raise InputError(f"there is no namespace {namespace}; check -n")


def _mandates(cluster: Connection, namespace: str) -> tuple[list[JudgeMandate], list[str]]:
    """A team's role in its own namespace cannot show them. Its bindings' status still tells of them."""
    with tolerate(*([403] if namespace else [])):
        # An operator that is older than this command has none.
        with tolerate(404):
            return list(map(JudgeMandate.from_stored, cluster.items(kinds.MANDATES))), []
        return [], []
    return [], [
        "warning: you may not list JudgeMandates, so workloads that only a mandate requires to be guarded are left "
        "out. The ClusterRole judgeguard-model-viewer allows it."
    ]


def _by_namespace(
    cluster: Connection, kind: Kind, namespace: str, view: Callable[[Json], T], *, fields: str = ""
) -> defaultdict[str, list[T]]:
    """A page at a time, so that a large cluster's pods are never held whole."""

    async def collect(kube: Kube) -> defaultdict[str, list[T]]:
        found = defaultdict(list)
        async for raw in kube.each(kind, namespace, fields=fields):
            found[raw["metadata"]["namespace"]].append(view(raw))
        return found

    return cluster.run(collect)


def _template_reader(kind: str) -> Callable[[Json], PodTemplate | None]:
    def read(raw: Json) -> PodTemplate | None:
        spec = raw["spec"]
        if spec.get("replicas") == 0 or spec.get("suspend") or "deletionTimestamp" in raw["metadata"]:
            return None
        pod = spec.get("jobTemplate", raw)["spec"]["template"]
        labels = pod.get("metadata", {}).get("labels", {})
        return PodTemplate(kind, raw["metadata"]["name"], labels, model_variable(pod["spec"]))

    return read
