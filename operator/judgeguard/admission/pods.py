"""Whether a pod may start, and under which binding."""

from collections.abc import Iterable
from itertools import takewhile

from judgeguard.admission.denial import Denied
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.injection import probes
from judgeguard.injection.pod import inject, sidecar_of
from judgeguard.injection.variables import agent_containers, bypassing_variables, sdk_variables
from judgeguard.kube.pods import MOUNTS, PodSettings


def binding_for(pod: Json, bindings: Iterable[JudgeBinding]) -> JudgeBinding | None:
    labels = pod["metadata"].get("labels", {})
    selecting = [binding for binding in bindings if binding.spec.pod_selector.matches(labels)]
    if len(selecting) > 1:
        listed = " and ".join(sorted(binding.name for binding in selecting))
        raise Denied(
            f"JudgeBindings {listed} each select this pod, and a pod can have only one binding. "
            "Narrow a podSelector, or list all the policies in one binding."
        )
    if not selecting and labels.get(names.REQUIRED_LABEL) == "true":
        raise Denied(
            f"this pod is labelled {names.REQUIRED_LABEL}=true, but no JudgeBinding selects it. "
            "Apply a binding whose podSelector matches it."
        )
    return selecting[0] if selecting else None


def check_injectable(pod: Json, binding: JudgeBinding) -> None:
    spec, port = pod["spec"], binding.spec.sidecar.port
    if spec.get("hostNetwork"):
        raise Denied(
            f"JudgeBinding {binding.name} selects this pod, but with hostNetwork its sidecar would offer the "
            "provider's key to the whole node. Turn hostNetwork off."
        )
    injected = names.INJECTED_ANNOTATION in pod["metadata"].get("annotations", {})
    own = spec.get("containers", []) + ([] if injected else spec.get("initContainers", []))
    if any(container["name"] == names.CONTAINER for container in own):
        raise Denied(f"the container name {names.CONTAINER} is kept for the sidecar. Rename that container.")
    for container in agent_containers(spec):
        if clash := {declared["containerPort"] for declared in container.get("ports", [])} & {port, port + 1}:
            raise Denied(
                f"container {container['name']} uses port {min(clash)}, and the sidecar needs {port} and {port + 1}. "
                f"Set spec.sidecar.port in JudgeBinding {binding.name} to a free pair."
            )
        if mounted := {mount["name"] for mount in container.get("volumeMounts", [])} & set(MOUNTS):
            raise Denied(
                f"container {container['name']} mounts {min(mounted)}, which is the sidecar's. Remove that mount."
            )


def check_final(pod: Json, binding: JudgeBinding, settings: PodSettings) -> None:
    """Other webhooks run after ours. The image is not compared: during an upgrade, replicas differ on it."""
    check_injectable(pod, binding)
    wanted = _essentials(inject(pod, binding, settings), binding)
    if changed := [part for part, value in _essentials(pod, binding).items() if value != wanted[part]]:
        raise Denied(
            f"JudgeBinding {binding.name} selects this pod, but its {', '.join(changed)} would leave it unguarded. "
            "If the binding has just changed, try again; otherwise look for another webhook that alters the pod."
        )


def is_guarded(pod: Json, bindings: Iterable[JudgeBinding], settings: PodSettings) -> bool:
    try:
        if binding := binding_for(pod, bindings):
            check_final(pod, binding, settings)
    except Denied:
        return False
    return binding is not None


def _essentials(pod: Json, binding: JudgeBinding) -> Json:
    spec, variables = pod["spec"], sdk_variables(binding.spec)
    sidecar = sidecar_of(spec)
    earlier = list(takewhile(lambda container: container is not sidecar, spec.get("initContainers", [])))
    # A replica of 0.1.0 leaves the frameworks' variables alone. Its pods are let in, and rolled if they set one.
    by_this_release = names.INJECTED_BY_ANNOTATION in pod["metadata"].get("annotations", {})
    ours = [mount for mount in sidecar.get("volumeMounts", []) if mount["mountPath"].startswith("/etc/judgeguard")]
    return {
        "labels": pod["metadata"].get("labels", {}).get(names.BINDING_LABEL),
        "sidecar": [sidecar.get(field) for field in ("command", "args", "restartPolicy")],
        "startup probe": probes.waits_for_revision(sidecar, binding.spec.sidecar.port + 1, earlier),
        "mounts": {mount["mountPath"]: (mount["name"], mount.get("subPath")) for mount in ours},
        "volumes": {
            volume["name"]: (volume.get("configMap", {}).get("name"), volume.get("secret", {}).get("secretName"))
            for volume in spec.get("volumes", [])
            if volume["name"] in MOUNTS
        },
        "base-URL variables": [
            {variable["name"]: variable.get("value") for variable in c.get("env", []) if variable["name"] in variables}
            for c in agent_containers(spec)
        ],
        "frameworks' base-URL or proxy variables": bypassing_variables(spec) if by_this_release else (),
    }
