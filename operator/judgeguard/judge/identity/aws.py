"""AWS: IRSA and EKS Pod Identity, or a developer's own login, with Signature Version 4."""

import os
import re
import time
from bisect import bisect_left
from collections.abc import Mapping
from functools import cache

from botocore import exceptions
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import ReadOnlyCredentials, RefreshableCredentials, create_credential_resolver
from botocore.session import Session

from judgeguard.api.spec.identity import WorkloadIdentity
from judgeguard.judge.identity import authorities
from judgeguard.judge.identity.base import TIMEOUT, UNDATED, Call, IdentityError, Token, refused, silence, unreachable

SERVICE = "bedrock"
_LONGEST_SESSION = 12 * 3600
_REGION_IN_HOST = re.compile(r"\.([a-z]{2,4}(?:-[a-z]+)+-[0-9]+)\.(?:vpce\.)?(?:amazonaws\.|api\.aws$)")
_PASSING_CODES = ("IDPCommunicationError", "Throttling", "ThrottlingException")
_NONE = (
    "none was found: give the pod's service account a role, by IRSA or EKS Pod Identity, and restart the pod. "
    "Outside a cluster, log in with the AWS CLI"
)
_TRUST = "check that the role exists, and that its trust policy names this service account"

silence("botocore")


class _Keys(Token):
    def __init__(self, keys: ReadOnlyCredentials, expires_at: float) -> None:
        super().__init__(keys.token or "", expires_at)
        self._keys = keys

    def authorise(self, call: Call, identity: WorkloadIdentity) -> dict[str, str]:
        request = AWSRequest(call.method, str(call.url), data=call.body, params=list(call.url.query.items()))
        # Proxies on the way may change any other.
        for name, value in call.headers.items():
            if name.lower().startswith(("content-type", "x-amz")):
                request.headers[name] = value
        SigV4Auth(self._keys, identity.service or SERVICE, _region(identity, call)).add_auth(request)
        added = ("Authorization", "X-Amz-Date", "X-Amz-Security-Token")
        return {name: request.headers[name] for name in added if name in request.headers}

    def is_spurned(self, status: int, headers: Mapping[str, str]) -> bool:
        return status == 401 or (status == 403 and headers.get("x-amzn-errortype", "").startswith("ExpiredToken"))


def _region(identity: WorkloadIdentity, call: Call) -> str:
    in_host = _REGION_IN_HOST.search(call.url.host or "")
    if region := identity.region or (in_host and in_host[1]) or _own_region():
        return region
    raise IdentityError("the URL's host names no region to sign for: set identity.region")


def _own_region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


@cache
def _session() -> Session:
    """It is kept for the service definitions that it has read."""
    session = Session()
    session.set_default_client_config(
        Config(connect_timeout=TIMEOUT, read_timeout=TIMEOUT, retries={"total_max_attempts": 1})
    )
    # In the mode `auto`, botocore asks the instance metadata service where it runs.
    session.set_config_variable("defaults_mode", "legacy")
    return session


def fetch(scope: str | None) -> Token:
    session = _session()
    session.set_config_variable("ca_bundle", os.environ.get("AWS_CA_BUNDLE") or authorities.bundle())
    try:
        resolver = create_credential_resolver(session, region_name=_own_region())
        # The node's role is not the pod's, and must not stand in for one that is missing.
        resolver.remove("iam-role")
        if (found := resolver.load_credentials()) is None:
            raise IdentityError(_NONE)
        keys = found.get_frozen_credentials()
    except exceptions.ClientError as error:
        status, code = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"].get("Code")
        passing = status >= 500 or status == 429 or code in _PASSING_CODES
        raise (unreachable(f"HTTP {status}") if passing else refused(code, _TRUST)) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.CredentialRetrievalError) as error:
        raise unreachable(type(error).__name__) from None
    except exceptions.BotoCoreError as error:
        fix = "check the AWS_ variables and the profile, or log in again"
        raise IdentityError(f"its settings cannot be used ({type(error).__name__}): {fix}") from None
    if not isinstance(found, RefreshableCredentials):
        return _Keys(keys, time.time() + UNDATED)
    # botocore tells only whether they end within a given time.
    left = bisect_left(range(_LONGEST_SESSION), True, key=found.refresh_needed) - 1
    return _Keys(keys, time.time() + left)
