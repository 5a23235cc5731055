"""What the scheduler and the kubelet say of a pod."""

from collections.abc import Iterator

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.doctor.diagnosis import Diagnosis

PULLING = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
STARTING = (None, "PodInitializing", "ContainerCreating")
DESCRIBE = "Read its events with kubectl describe pod."


def check_containers(pod: Json) -> Iterator[Diagnosis]:
    status = pod.get("status", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions", [])}
    containers = [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
    if status.get("phase") in ("Succeeded", "Failed") or "deletionTimestamp" in pod["metadata"]:
        yield Diagnosis("ready", "warning", "It has ended, or is being deleted.")
    elif conditions.get("Ready", {}).get("status") == "True":
        yield Diagnosis("ready", "ok", "It is ready.")
    elif (scheduled := conditions.get("PodScheduled", {})).get("status") == "False":
        yield Diagnosis("ready", "problem", f"No node takes it: {scheduled.get('message', '')}", DESCRIBE)
    elif stuck := list(filter(None, map(_stuck, containers))):
        yield from stuck
    else:
        waiting = next((container["name"] for container in containers if not container.get("ready")), None)
        why = f"container {waiting} is not" if waiting else "no container has started"
        yield Diagnosis("ready", "problem", f"It is not ready: {why}.", f"Fix what is above, if anything. {DESCRIBE}")


def _stuck(container: Json) -> Diagnosis | None:
    name, waiting = container["name"], container.get("state", {}).get("waiting", {})
    if (reason := waiting.get("reason")) in STARTING:
        return None
    if reason in PULLING:
        fix = "Check the image's name, and the pod's imagePullSecrets."
        if name == names.CONTAINER:
            fix = "Check the chart's image, and copy each of its image.pullSecrets into this namespace."
        return Diagnosis("ready", "problem", f"The image {container['image']} cannot be pulled ({reason}).", fix)
    said = container.get("lastState", {}).get("terminated", {}).get("message") or waiting.get("message", "")
    fix = f"Read its log with kubectl logs -c {name} --previous." if reason == "CrashLoopBackOff" else DESCRIBE
    return Diagnosis("ready", "problem", f"Container {name} is in {reason}. {said[-300:]}".strip(), fix)
