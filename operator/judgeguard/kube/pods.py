"""What the sidecar and the evaluation Job have in common as containers."""

from pydantic import Field

from judgeguard.api import names
from judgeguard.api.base import Json, Model

CONFIG_VOLUME = "judgeguard-config"
CREDENTIALS_VOLUME = "judgeguard-credentials"
IDENTITY_VOLUME = "judgeguard-identity"
MOUNTS = {CONFIG_VOLUME: names.CONFIG_DIR, CREDENTIALS_VOLUME: names.CREDENTIALS_DIR, IDENTITY_VOLUME: names.TOKEN_DIR}


class JobPlacement(Model):
    """Where the pods of evaluation Jobs run, and how other admission steps know them."""

    node_selector: dict[str, str] = Field(default={})
    tolerations: list[Json] = Field(default=[])
    affinity: Json = Field(default={})
    pod_labels: dict[str, str] = Field(default={})
    pod_annotations: dict[str, str] = Field(default={})

    def template(self, labels: dict[str, str], spec: Json) -> Json:
        scheduling = {"nodeSelector": self.node_selector, "tolerations": self.tolerations, "affinity": self.affinity}
        metadata = {"labels": self.pod_labels | labels, "annotations": self.pod_annotations}
        return {"metadata": _filled(metadata), "spec": spec | _filled(scheduling)}


def _filled(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


class PodSettings(Model):
    """The chart's values for the containers that run in users' namespaces."""

    image: str
    pull_policy: str = "IfNotPresent"
    pull_secrets: list[Json] = Field(default=[])
    env: list[Json] = Field(default=[])
    sidecar_resources: Json = Field(default={})
    evaluation_resources: Json = Field(default={})
    evaluation_placement: JobPlacement = JobPlacement()


def volumes(*, config_map: str, secret: str | None) -> list[Json]:
    token = {"audience": names.TOKEN_AUDIENCE, "path": names.TOKEN_FILE, "expirationSeconds": 3600}
    result = [
        # Not optional: if the ConfigMap is deleted, the kubelet then keeps the files that it has.
        {"name": CONFIG_VOLUME, "configMap": {"name": config_map}},
        {"name": IDENTITY_VOLUME, "projected": {"sources": [{"serviceAccountToken": token}]}},
    ]
    if secret:
        # Optional, so that a missing Secret is named in status rather than left as a pod that never starts.
        result.append({"name": CREDENTIALS_VOLUME, "secret": {"secretName": secret, "optional": True}})
    return result


def container(settings: PodSettings, *, module: str, mounted: list[Json], resources: Json) -> Json:
    """A container that meets the restricted Pod Security Standard whatever the pod around it says."""
    identity = [
        {
            "name": f"POD_{field.upper()}",
            "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": f"metadata.{field}"}},
        }
        for field in ("name", "namespace")
    ]
    return {
        "name": names.CONTAINER,
        "image": settings.image,
        "imagePullPolicy": settings.pull_policy,
        "command": ["python", "-m", module],
        "env": identity + settings.env,
        "resources": resources,
        "volumeMounts": [{"name": v["name"], "mountPath": MOUNTS[v["name"]], "readOnly": True} for v in mounted],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
