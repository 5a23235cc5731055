"""The sidecar's probes. The startup probe holds every later container until there is a revision to enforce."""

from judgeguard.api.base import Json
from judgeguard.injection import meshes

# With only `socket`, since it may run every second for days. What it prints shows in the pod's events.
_ASK = """\
import socket, sys
link = socket.socket()
if link.connect_ex(("127.0.0.1", int(sys.argv[1]))):
    sys.exit("the sidecar is not listening")
link.sendall(f"GET {sys.argv[2]} HTTP/1.0\\r\\n\\r\\n".encode())
head, _, body = link.makefile().read().partition("\\n\\n")
sys.exit(0 if head.split()[1] == "200" else body)
"""


def over_network(port: int) -> dict[str, Json]:
    return {
        # A gate may take days, as when it waits for a person.
        "startupProbe": {
            "httpGet": {"path": "/readyz", "port": port},
            "periodSeconds": 1,
            "timeoutSeconds": 3,
            "failureThreshold": 30 * 86400,
        },
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": port}, "periodSeconds": 20, "timeoutSeconds": 10},
    }


def in_mesh(port: int, found: Json, earlier: list[Json]) -> dict[str, Json]:
    """A mesh takes the kubelet's requests, and its proxy may refuse them or be among the containers that we hold.

    So the probes run inside the container, unless Istio has rewritten them for a proxy that starts earlier.
    """
    probes = {}
    for kind, probe in over_network(port).items():
        if meshes.relays(earlier, kind, found.get(kind, {}), probe):
            probes[kind] = probe | {"httpGet": found[kind]["httpGet"]}
        else:
            request = probe.pop("httpGet")
            probes[kind] = probe | {"exec": _command(port, request["path"])}
    return probes


def waits_for_revision(sidecar: Json, port: int, earlier: list[Json]) -> bool:
    probe, original = sidecar.get("startupProbe", {}), over_network(port)["startupProbe"]
    path = original["httpGet"]["path"]
    return (
        probe.get("httpGet", {}).get("path") == path
        # Not the script, on which replicas may differ during an upgrade.
        or probe.get("exec", {}).get("command", [])[-2:] == [str(port), path]
        or meshes.relays(earlier, "startupProbe", probe, original)
    )


def _command(port: int, path: str) -> Json:
    return {"command": ["python", "-I", "-S", "-c", _ASK, str(port), path]}
