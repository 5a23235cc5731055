"""Finds out which pod is calling, from the token that the kubelet projected into it."""

import hashlib
import time

from aiohttp import web

from judgeguard.api import names
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube
from judgeguard.protocol.reports import Sender

# Shorter than the time for which a binding's status remembers a pod that is gone, so that a report which is sent
# again can never outlive the record that it was counted.
TRUST_SECONDS = 20
MAX_REMEMBERED = 20_000


class Senders:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._known: dict[bytes, tuple[float, Sender]] = {}

    async def identify(self, request: web.Request) -> Sender:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ").strip()
        key = hashlib.sha256(token.encode(errors="replace")).digest()
        until, caller = self._known.get(key, (0, None))
        if caller is None or until < time.monotonic():
            caller = await self._review(token)
            if len(self._known) >= MAX_REMEMBERED:
                self._known.clear()
            self._known[key] = time.monotonic() + TRUST_SECONDS, caller
        return caller

    async def _review(self, token: str) -> Sender:
        refusal = web.HTTPUnauthorized(
            text=f"send a pod's service account token for the audience {names.TOKEN_AUDIENCE}"
        )
        if not token:
            raise refusal
        body = {"metadata": {}, "spec": {"token": token, "audiences": [names.TOKEN_AUDIENCE]}}
        status = (await self._kube.create(kinds.TOKEN_REVIEWS, body))["status"]
        extra = status.get("user", {}).get("extra", {})
        if (
            names.TOKEN_AUDIENCE not in status.get("audiences", [])
            or "authentication.kubernetes.io/pod-uid" not in extra
        ):
            raise refusal
        namespace = status["user"]["username"].split(":")[2]
        (name,), (uid,) = extra["authentication.kubernetes.io/pod-name"], extra["authentication.kubernetes.io/pod-uid"]
        pod = await self._kube.get(kinds.PODS, namespace, name)
        if pod is None or pod["metadata"]["uid"] != uid:
            raise refusal
        shard = pod["metadata"].get("annotations", {}).get("batch.kubernetes.io/job-completion-index")
        return Sender(namespace, name, uid, pod["metadata"].get("labels", {}), shard)
