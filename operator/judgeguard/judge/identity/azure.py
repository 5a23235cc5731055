"""Azure: Microsoft Entra Workload ID, or a developer's own `az login`."""

import os
import re

from azure.core.exceptions import AzureError, HttpResponseError
from azure.identity import AzureCliCredential, WorkloadIdentityCredential

from judgeguard.judge.identity import authorities
from judgeguard.judge.identity.base import TIMEOUT, BearerToken, IdentityError, Token, refused, silence, unreachable

SCOPE = "https://cognitiveservices.azure.com/.default"
_NONE = (
    "none was found: label the pod azure.workload.identity/use=true, annotate its service account with "
    "azure.workload.identity/client-id, and restart the pod. Outside a cluster, run `az login`"
)
_FEDERATION = "check the client ID and the scope, and that a federated credential names this service account"

silence("azure", "msal")


def fetch(scope: str | None) -> Token:
    # DefaultAzureCredential would go on to the node's managed identity, which is not the pod's.
    get = _of_the_pod if os.environ.get("AZURE_FEDERATED_TOKEN_FILE") else _of_the_developer
    return get(scope or SCOPE)


def _of_the_pod(scope: str) -> Token:
    try:
        # A new one has no cache, and reads the file that the kubelet rotates.
        credential = WorkloadIdentityCredential(
            connection_timeout=TIMEOUT,
            read_timeout=TIMEOUT,
            retry_total=0,
            connection_verify=authorities.bundle() or True,
        )
    except ValueError:
        raise IdentityError(_NONE) from None
    try:
        with credential:
            token = credential.get_token_info(scope)
    except HttpResponseError as error:
        if (status := error.status_code or 0) >= 500 or status == 429:
            raise unreachable(f"HTTP {status}") from None
        code = re.search(r"AADSTS[0-9]+", error.message)
        raise refused(code and code[0], _FEDERATION) from None
    except AzureError as error:
        raise unreachable(type(error).__name__) from None
    return BearerToken(token.token, token.expires_on)


def _of_the_developer(scope: str) -> Token:
    try:
        token = AzureCliCredential().get_token_info(scope)
    except AzureError:
        raise IdentityError(_NONE) from None
    return BearerToken(token.token, token.expires_on)
