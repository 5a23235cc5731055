"""Adds the sidecar to a pod. Injecting twice gives the same pod as injecting once."""

import orjson

from judgeguard import __version__
from judgeguard.api import names
from judgeguard.api.base import Json, content_hash
from judgeguard.api.binding import JudgeBinding
from judgeguard.injection import meshes, probes
from judgeguard.injection.adjustments import carry_over
from judgeguard.injection.identity import share_identity
from judgeguard.injection.variables import agent_containers, agent_variables, sdk_variables, set_variables
from judgeguard.kube import pods
from judgeguard.kube.pods import PodSettings

IMAGE_USER = 65532
ACCOUNT_TOKEN_DIR = "/var/run/secrets/kubernetes.io/serviceaccount"


def fingerprint(binding: JudgeBinding) -> str:
    """Names what a running pod cannot pick up. The image is left out, so that an upgrade restarts no agent."""
    return content_hash([binding.name, sdk_variables(binding.spec), _secret_of(binding)])[-12:]


def inject(
    pod: Json, binding: JudgeBinding, settings: PodSettings, *, config_map: str | None = None, suit_mesh: bool = True
) -> Json:
    pod = _copy(pod)
    metadata, spec = pod.setdefault("metadata", {}), pod["spec"]
    metadata.setdefault("labels", {})[names.BINDING_LABEL] = binding.name
    metadata.setdefault("annotations", {})[names.INJECTED_ANNOTATION] = fingerprint(binding)
    metadata["annotations"][names.INJECTED_BY_ANNOTATION] = __version__

    volumes = pods.volumes(config_map=config_map or names.config_map_name(binding.name), secret=_secret_of(binding))
    spec["volumes"] = [volume for volume in spec.get("volumes", []) if volume["name"] not in pods.MOUNTS] + volumes
    variables = agent_variables(binding.spec)
    for container in agent_containers(spec):
        set_variables(container, variables)

    # Ahead of all but a mesh's own containers: no other then starts before there is a revision to enforce.
    found, health_port = sidecar_of(spec), binding.spec.sidecar.port + 1
    others = [container for container in spec.get("initContainers", []) if container["name"] != names.CONTAINER]
    meshed = suit_mesh and meshes.is_meshed(spec)
    earlier = meshes.leading(others) if meshed else []
    sidecar = carry_over(found, _sidecar(spec, binding, settings, volumes))
    sidecar = share_identity(pod, sidecar, [found, *spec.get("containers", []), *others])
    sidecar |= probes.in_mesh(health_port, found, earlier) if meshed else probes.over_network(health_port)
    spec["initContainers"] = [*earlier, sidecar, *others[len(earlier) :]]
    if missing := [secret for secret in settings.pull_secrets if secret not in spec.get("imagePullSecrets", [])]:
        spec["imagePullSecrets"] = spec.get("imagePullSecrets", []) + missing
    return pod


def strip(pod: Json) -> Json:
    """Takes the sidecar out of a copy of a guarded pod, such as one from a backup, that no binding selects."""
    pod = _copy(pod)
    spec = pod["spec"]
    pod["metadata"].get("labels", {}).pop(names.BINDING_LABEL, None)
    pod["metadata"].get("annotations", {}).pop(names.INJECTED_BY_ANNOTATION, None)
    if pod["metadata"].get("annotations", {}).pop(names.INJECTED_ANNOTATION, None):
        spec["initContainers"] = [c for c in spec.get("initContainers", []) if c["name"] != names.CONTAINER]
        spec["volumes"] = [volume for volume in spec.get("volumes", []) if volume["name"] not in pods.MOUNTS]
    return pod


def sidecar_of(spec: Json) -> Json:
    """Empty if there is none."""
    return next((container for container in spec.get("initContainers", []) if container["name"] == names.CONTAINER), {})


def _copy(pod: Json) -> Json:
    # Several times as fast as deepcopy.
    return dict(orjson.loads(orjson.dumps(pod)))


def _secret_of(binding: JudgeBinding) -> str | None:
    return binding.spec.credentials_secret_ref.name if binding.spec.credentials_secret_ref else None


def _sidecar(spec: Json, binding: JudgeBinding, settings: PodSettings, volumes: list[Json]) -> Json:
    port = binding.spec.sidecar.port
    sidecar = pods.container(
        settings, module="judgeguard.sidecar", mounted=volumes, resources=settings.sidecar_resources
    )
    if spec.get("securityContext", {}).get("runAsUser") == 0:
        # Otherwise the user is left open, for platforms that assign their own.
        sidecar["securityContext"]["runAsUser"] = IMAGE_USER
    # The API server mounts the pod's own token wherever this path is free, and then calls the webhook a second time.
    sidecar["volumeMounts"].append({"name": pods.CONFIG_VOLUME, "mountPath": ACCOUNT_TOKEN_DIR, "readOnly": True})
    return sidecar | {
        "args": ["--port", str(port)],
        "restartPolicy": "Always",
        "ports": [{"name": "judgeguard", "containerPort": port + 1, "protocol": "TCP"}],
    }
