"""Events about Judgeguard's resources."""

from judgeguard import clock
from judgeguard.api.base import Json
from judgeguard.api.names import API_VERSION
from judgeguard.api.resource import Resource

MAX_MESSAGE = 1024


def event_about(resource: Resource, reason: str, message: str, *, warning: bool, name: str = "") -> Json:
    about = {"apiVersion": API_VERSION, "kind": resource.kind, "name": resource.name, "uid": resource.metadata.uid}
    naming = {"name": name} if name else {"generateName": f"{resource.name}-"}
    now = clock.stamp(clock.now())
    return {
        "metadata": naming | {"namespace": resource.namespace or "default"},
        "involvedObject": about | {"namespace": resource.namespace},
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message[:MAX_MESSAGE],
        "source": {"component": "judgeguard"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
