"""Hands the operator what a shard has spent, as it goes, and at the end its results."""

import logging
import time
from pathlib import Path

import httpx

from judgeguard.api.errors import JudgeguardError
from judgeguard.api.names import RESULTS_PATH, SPEND_PATH
from judgeguard.api.status.usage import UsageRow
from judgeguard.judge.http import trusting_only
from judgeguard.protocol.reports import EMBEDDER_SPEND_PATH
from judgeguard.protocol.sidecar_config import OperatorLink

MAX_PAUSE = 15
_TRY_AGAIN = (408, 429)

log = logging.getLogger(__name__)


class Delivery:
    """Both were paid for, so `patience` should outlast a restart or an upgrade of the operator."""

    def __init__(self, operator: OperatorLink, token_file: Path, patience: float) -> None:
        self._url, self._token_file, self._patience = operator.url.rstrip("/"), token_file, patience
        # With no environment, since an egress proxy is for the judge and cannot reach a Service.
        self._client = httpx.Client(verify=trusting_only(operator.ca), trust_env=False, timeout=30)
        self._reported: dict[str, UsageRow] = {}

    def results(self, packed: bytes) -> None:
        self._send("the results", RESULTS_PATH, packed, "application/gzip", self._patience)

    def spend(self, totals: list[UsageRow], *, last: bool) -> None:
        """Running totals, the judge's and any embedder's, so the next report makes up for one that fails."""
        for path, total in zip((SPEND_PATH, EMBEDDER_SPEND_PATH), totals, strict=False):
            if total.calls and total != self._reported.get(path):
                try:
                    body = total.model_dump_json().encode()
                    self._send("the spend", path, body, "application/json", self._patience if last else 0)
                    self._reported[path] = total
                except JudgeguardError as error:
                    log.warning("%s", error)

    def _send(self, what: str, path: str, body: bytes, content_type: str, patience: float) -> None:
        deadline, pause = time.monotonic() + patience, 0.25
        while problem := self._post(what, path, body, content_type):
            if time.monotonic() + pause > deadline:
                raise JudgeguardError(
                    f"The operator at {self._url} did not take {what} ({problem}); check that it is running "
                    "and that no NetworkPolicy keeps this Job from it."
                )
            log.info("The operator did not take %s (%s); trying again in %g s", what, problem, pause)
            time.sleep(pause)
            pause = min(pause * 2, MAX_PAUSE)

    def _post(self, what: str, path: str, body: bytes, content_type: str) -> str | None:
        """Returns why another try is needed, or None once it is taken."""
        # The kubelet rotates the token.
        headers = {"Authorization": f"Bearer {self._token_file.read_text().strip()}", "Content-Type": content_type}
        try:
            response = self._client.post(self._url + path, content=body, headers=headers)
        except httpx.TransportError as error:
            return type(error).__name__
        if response.is_success:
            return None
        if response.is_server_error or response.status_code in _TRY_AGAIN:
            return f"status {response.status_code}"
        status = f"status {response.status_code} ({response.text[:300].strip()})"
        raise JudgeguardError(f"The operator refused {what} with {status}; see its log.")
