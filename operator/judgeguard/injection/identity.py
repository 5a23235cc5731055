"""Gives the sidecar what a cloud's webhook gives a pod's containers, whichever of the two webhooks runs first.

The sidecar is built anew at each call, and a pod's author can write all that a webhook can. So only known variables
are taken, and only with a token that the kubelet projects, mounted where it can hide none of the sidecar's files.
GKE adds nothing to a pod: its metadata server answers every container.
"""

import posixpath
import re
from typing import NamedTuple

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.kube.pods import MOUNTS

_TOKEN_FOLDER = re.compile(r"/var/run/secrets/(?!kubernetes\.io(/|$))[\w][-\w./]*")


class CloudWebhook(NamedTuple):
    token_file: str
    others: tuple[str, ...]
    # The annotation that lists the containers which it leaves alone.
    skip: str


_AWS = ("AWS_STS_REGIONAL_ENDPOINTS", "AWS_DEFAULT_REGION", "AWS_REGION")
_EKS_SKIP = "eks.amazonaws.com/skip-containers"
WEBHOOKS = (
    CloudWebhook("AWS_WEB_IDENTITY_TOKEN_FILE", ("AWS_ROLE_ARN", *_AWS), _EKS_SKIP),
    CloudWebhook("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", ("AWS_CONTAINER_CREDENTIALS_FULL_URI", *_AWS), _EKS_SKIP),
    CloudWebhook(
        "AZURE_FEDERATED_TOKEN_FILE",
        ("AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_AUTHORITY_HOST"),
        "azure.workload.identity/skip-containers",
    ),
)


def share_identity(pod: Json, sidecar: Json, donors: list[Json]) -> Json:
    """From the first of the donors that has it. What the chart sets for the sidecar wins."""
    tokens = {volume["name"] for volume in pod["spec"].get("volumes", []) if _holds_only_tokens(volume)}
    if not tokens:
        return sidecar
    env, mounts = list(sidecar["env"]), list(sidecar["volumeMounts"])
    for webhook in WEBHOOKS:
        if names.CONTAINER in re.split(r"[\s,;]+", pod["metadata"].get("annotations", {}).get(webhook.skip, "")):
            continue
        if given := next(filter(None, (_given(donor, webhook, tokens) for donor in donors)), None):
            variables, mount = given
            env += [variable for variable in variables if all(variable["name"] != known["name"] for known in env)]
            mounts += [] if any(known["mountPath"] == mount["mountPath"] for known in mounts) else [mount]
    return sidecar | {"env": env, "volumeMounts": mounts}


def _holds_only_tokens(volume: Json) -> bool:
    """With no audience, a token is one for the Kubernetes API."""
    sources = volume.get("projected", {}).get("sources") or [{}]
    return volume["name"] not in MOUNTS and all(each.get("serviceAccountToken", {}).get("audience") for each in sources)


def _given(container: Json, webhook: CloudWebhook, tokens: set[str]) -> tuple[list[Json], Json] | None:
    stated = {variable["name"]: variable.get("value", "") for variable in container.get("env", [])}
    # The kubelet would fill a reference in from the sidecar's own variables.
    values = {
        name: value
        for name in (webhook.token_file, *webhook.others)
        if (value := stated.get(name)) and "$" not in value
    }
    folder = posixpath.dirname(posixpath.normpath(values.get(webhook.token_file, "")))
    for mount in container.get("volumeMounts", []):
        if mount["name"] in tokens and mount["mountPath"].rstrip("/") == folder and _TOKEN_FOLDER.fullmatch(folder):
            variables = [{"name": name, "value": value} for name, value in values.items()]
            return variables, {"name": mount["name"], "mountPath": folder, "readOnly": True}
    return None
