"""Adds the sidecar to a pod. Injecting twice gives the same pod as injecting once."""

import orjson

from judgeguard.api import names
from judgeguard.api.base import Json, content_hash
from judgeguard.api.binding import JudgeBinding, JudgeBindingSpec
from judgeguard.kube import pods
from judgeguard.kube.pods import PodSettings

PLACEHOLDER_KEY = "held-by-judgeguard"
IMAGE_USER = 65532
ACCOUNT_TOKEN_DIR = "/var/run/secrets/kubernetes.io/serviceaccount"
# The variables that each SDK reads: its base URL, and its key.
SDK_VARIABLES = {
    "OpenAI": ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "Anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "AzureOpenAI": ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
}


def agent_variables(spec: JudgeBindingSpec) -> dict[str, str]:
    base = f"http://127.0.0.1:{spec.sidecar.port}"
    variables = {"JUDGEGUARD_URL": base}
    for api, (url_variable, key_variable) in SDK_VARIABLES.items():
        if upstream := next((upstream for upstream in spec.upstreams if upstream.api == api), None):
            variables[url_variable] = f"{base}/{upstream.name}"
            if upstream.credential_key:
                variables[key_variable] = PLACEHOLDER_KEY
    return variables


def fingerprint(binding: JudgeBinding) -> str:
    """Names what a running pod cannot pick up. The image is left out, so that an upgrade restarts no agent."""
    return content_hash([binding.name, agent_variables(binding.spec), _secret_of(binding)])[-12:]


def inject(pod: Json, binding: JudgeBinding, settings: PodSettings, *, config_map: str | None = None) -> Json:
    pod = _copy(pod)
    metadata, spec = pod.setdefault("metadata", {}), pod["spec"]
    metadata.setdefault("labels", {})[names.BINDING_LABEL] = binding.name
    metadata.setdefault("annotations", {})[names.INJECTED_ANNOTATION] = fingerprint(binding)

    volumes = pods.volumes(config_map=config_map or names.config_map_name(binding.name), secret=_secret_of(binding))
    spec["volumes"] = [volume for volume in spec.get("volumes", []) if volume["name"] not in pods.MOUNTS] + volumes
    for container in agent_containers(spec):
        _set_variables(container, agent_variables(binding.spec))
    # First among the init containers: no other container then starts before there is a revision to enforce.
    others = [container for container in spec.get("initContainers", []) if container["name"] != names.CONTAINER]
    spec["initContainers"] = [_sidecar(spec, binding, settings, volumes), *others]
    if missing := [secret for secret in settings.pull_secrets if secret not in spec.get("imagePullSecrets", [])]:
        spec["imagePullSecrets"] = spec.get("imagePullSecrets", []) + missing
    return pod


def strip(pod: Json) -> Json:
    """Takes the sidecar out of a copy of a guarded pod, such as one from a backup, that no binding selects."""
    pod = _copy(pod)
    spec = pod["spec"]
    pod["metadata"].get("labels", {}).pop(names.BINDING_LABEL, None)
    if pod["metadata"].get("annotations", {}).pop(names.INJECTED_ANNOTATION, None):
        spec["initContainers"] = [c for c in spec.get("initContainers", []) if c["name"] != names.CONTAINER]
        spec["volumes"] = [volume for volume in spec.get("volumes", []) if volume["name"] not in pods.MOUNTS]
    return pod


def agent_containers(spec: Json) -> list[Json]:
    containers = [*spec.get("initContainers", []), *spec.get("containers", [])]
    return [container for container in containers if container["name"] != names.CONTAINER]


def _copy(pod: Json) -> Json:
    # Several times as fast as deepcopy.
    return dict(orjson.loads(orjson.dumps(pod)))


def _secret_of(binding: JudgeBinding) -> str | None:
    return binding.spec.credentials_secret_ref.name if binding.spec.credentials_secret_ref else None


def _set_variables(container: Json, variables: dict[str, str]) -> None:
    # Ours come first, so that the container's own variables can refer to them as $(JUDGEGUARD_URL).
    kept = [variable for variable in container.get("env", []) if variable["name"] not in variables]
    container["env"] = [{"name": name, "value": value} for name, value in variables.items()] + kept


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
        # A gate may take days, as when it waits for a person.
        "startupProbe": {
            "httpGet": {"path": "/readyz", "port": port + 1},
            "periodSeconds": 1,
            "timeoutSeconds": 3,
            "failureThreshold": 30 * 86400,
        },
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": port + 1}, "periodSeconds": 20, "timeoutSeconds": 10},
    }
