"""Hands a shard's results to the operator."""

import logging
import time
from pathlib import Path

import httpx

from judgeguard.api.errors import JudgeguardError
from judgeguard.api.names import RESULTS_PATH
from judgeguard.judge.http import trusting_only
from judgeguard.protocol.sidecar_config import OperatorLink

MAX_PAUSE = 15
# 409: the operator has not seen this Job yet.
_TRY_AGAIN = (408, 409, 429)

log = logging.getLogger(__name__)


def deliver(packed: bytes, operator: OperatorLink, token_file: Path, *, patience: float) -> None:
    """The results were paid for, so this outlasts a restart or an upgrade of the operator."""
    deadline, pause = time.monotonic() + patience, 0.25
    # With no environment, since an egress proxy is for the judge and cannot reach a Service.
    with httpx.Client(verify=trusting_only(operator.ca), trust_env=False, timeout=30) as client:
        while problem := _post(client, operator.url.rstrip("/") + RESULTS_PATH, packed, token_file):
            if time.monotonic() + pause > deadline:
                raise JudgeguardError(
                    f"The operator at {operator.url} did not take the results ({problem}); check that it is running "
                    "and that no NetworkPolicy keeps this Job from it."
                )
            log.info("The operator did not take the results (%s); trying again in %g s", problem, pause)
            time.sleep(pause)
            pause = min(pause * 2, MAX_PAUSE)


def _post(client: httpx.Client, url: str, packed: bytes, token_file: Path) -> str | None:
    """Returns why another try is needed, or None once the results are taken."""
    # The kubelet rotates the token.
    headers = {"Authorization": f"Bearer {token_file.read_text().strip()}", "Content-Type": "application/gzip"}
    try:
        response = client.post(url, content=packed, headers=headers)
    except httpx.TransportError as error:
        return type(error).__name__
    if response.is_success:
        return None
    if response.is_server_error or response.status_code in _TRY_AGAIN:
        return f"status {response.status_code}"
    raise JudgeguardError(
        f"The operator refused the results with status {response.status_code} ({response.text[:300].strip()}); "
        "see its log."
    )
