"""Google: Workload Identity Federation, on GKE or by a credentials file, or a developer's own login."""

import os
import re
import time
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import Any

import google.auth
import requests
from google.auth import _cloud_sdk, compute_engine, exceptions
from google.auth.credentials import with_scopes_if_required
from google.auth.transport.requests import Request

from judgeguard.api import names
from judgeguard.judge.identity import authorities
from judgeguard.judge.identity.base import (
    TIMEOUT,
    UNDATED,
    BearerToken,
    IdentityError,
    Token,
    refused,
    silence,
    unreachable,
)

SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_NONE = (
    "none was found: run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS. "
    "To use the identity of a machine at Google, set GCE_METADATA_HOST=metadata.google.internal"
)
_UNREADABLE = "its credentials file cannot be used: check the file that GOOGLE_APPLICATION_CREDENTIALS names"
_FEDERATION = "check that Workload Identity Federation is on, and that IAM knows this service account"
_OAUTH_CODE = re.compile(r"\b(invalid_[a-z]+|unauthorized_client|access_denied|PERMISSION_DENIED)\b")

silence("google.auth", "google.oauth2")


def fetch(scope: str | None) -> Token:
    with requests.Session() as session:
        credentials = with_scopes_if_required(_find(session), [scope or SCOPE])
        try:
            credentials.refresh(partial(_send, Request(session)))
        except exceptions.GoogleAuthError as error:
            code = _OAUTH_CODE.search(str(error))
            raise refused(code and code[0], _FEDERATION) from None
    expires_at = credentials.expiry.replace(tzinfo=UTC).timestamp() if credentials.expiry else time.time() + UNDATED
    # A person's login has no project of its own to count the call against.
    project = {"x-goog-user-project": credentials.quota_project_id} if credentials.quota_project_id else {}
    return BearerToken(credentials.token, expires_at, project)


def _find(session: requests.Session) -> Any:
    """The library's own search ends by probing for a metadata server, on whatever network it is run."""
    named = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    path = named or _cloud_sdk.get_application_default_credentials_path()
    if os.access(path, os.R_OK) and Path(path).is_file():
        try:
            # Given a scope here, it would also look the project up.
            return google.auth.default()[0]
        except exceptions.GoogleAuthError:
            raise IdentityError(_UNREADABLE) from None
    if named:
        raise IdentityError(_UNREADABLE)
    in_pod = Path(names.TOKEN_DIR).is_dir() and os.environ.get("NO_GCE_CHECK") != "true"
    if not (in_pod or os.environ.get("GCE_METADATA_HOST")):
        raise IdentityError(_NONE)
    # GKE answers on the node, where no proxy could reach it.
    session.trust_env = False
    return compute_engine.Credentials()


def _send(request: Request, url: str, **options: Any) -> Any:
    """Raises what the library does not catch: it would try again for longer than any call waits."""
    try:
        response = request(url, **options | {"timeout": TIMEOUT, "verify": authorities.bundle()})
    except exceptions.TransportError as error:
        raise unreachable(type(error.__cause__ or error).__name__) from None
    if response.status >= 500 or response.status in (408, 429):
        raise unreachable(f"HTTP {response.status}")
    return response
