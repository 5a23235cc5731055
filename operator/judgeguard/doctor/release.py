"""Where the chart put the operator."""

from judgeguard.api.base import Json
from judgeguard.kube import kinds
from judgeguard.kube.connection import Connection

# The chart's names are fixed, since a cluster has one release.
RELEASE = "judgeguard"
REINSTALL = "Install the Helm chart, or apply it again with helm upgrade."


def find_operator(cluster: Connection) -> Json | None:
    labels = f"app.kubernetes.io/name={RELEASE},app.kubernetes.io/component=operator"
    return next(iter(cluster.items(kinds.WORKLOADS["Deployment"], labels=labels)), None)


def version_of(operator: Json | None) -> str | None:
    return operator["metadata"]["labels"].get("app.kubernetes.io/version") if operator else None
