"""Where Istio's and Linkerd's containers stand in a pod, and what Istio has made of the sidecar's probes."""

import orjson

from judgeguard.api import names
from judgeguard.api.base import Json

ISTIO_PROXY = "istio-proxy"
PROXIES = {ISTIO_PROXY, "linkerd-proxy"}
NETWORK_SETUP = {"istio-init", "istio-validation", "enable-core-dump", "linkerd-init", "linkerd-network-validator"}
# Istio's proxy answers a rewritten probe by making the one that this variable lists under its path.
ISTIO_PROBES = "ISTIO_KUBE_APP_PROBERS"
ISTIO_PATHS = {
    "startupProbe": f"/app-health/{names.CONTAINER}/startupz",
    "livenessProbe": f"/app-health/{names.CONTAINER}/livez",
}


def is_meshed(spec: Json) -> bool:
    return any(c["name"] in PROXIES for c in [*spec.get("initContainers", []), *spec.get("containers", [])])


def leading(init_containers: list[Json]) -> list[Json]:
    """The mesh's own containers at the front. Behind a native proxy, the sidecar has a network from start to end."""
    others = (at for at, container in enumerate(init_containers) if container["name"] not in PROXIES | NETWORK_SETUP)
    return init_containers[: next(others, None)]


def relays(earlier: list[Json], kind: str, probe: Json, original: Json) -> bool:
    """Whether `probe` goes to an Istio proxy among the containers that start earlier, which then makes `original`."""
    request = probe.get("httpGet", {})
    if request.get("path") != ISTIO_PATHS[kind] or request.get("host"):
        return False
    proxy = next((c for c in earlier if c["name"] == ISTIO_PROXY and c.get("restartPolicy") == "Always"), {})
    table = {variable["name"]: variable.get("value", "") for variable in proxy.get("env", [])}.get(ISTIO_PROBES, "")
    try:
        made = orjson.loads(table)[ISTIO_PATHS[kind]]["httpGet"]
        return all(made[field] == value for field, value in original["httpGet"].items())
    except (ValueError, KeyError, TypeError):
        return False
