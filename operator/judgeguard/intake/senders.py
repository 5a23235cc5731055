"""Finds out which pod is calling, from the token that the kubelet projected into it."""

import base64
import hashlib
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

import orjson
from aiohttp import web

from judgeguard.api import names
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube
from judgeguard.protocol.reports import Sender

# After a pod was last known to run. Shorter than the time for which a book remembers a pod that is gone, so that a
# report which is sent again can never outlive the record that it was counted.
TRUST_SECONDS = 20
MAX_REMEMBERED = 60_000
# By namespace, name and UID: the labels of a pod that the controller knows to be running.
LabelsOf = Callable[[str, str, str], dict[str, str] | None]


@dataclass(slots=True)
class _Known:
    sender: Sender
    expires: float
    seen: float


class Senders:
    def __init__(self, kube: Kube, labels_of: LabelsOf) -> None:
        self._kube, self._labels_of = kube, labels_of
        self._known: OrderedDict[bytes, _Known] = OrderedDict()

    async def identify(self, request: web.Request) -> Sender:
        """A token is reviewed once. It then stands until it expires, or its pod ends."""
        token = request.headers.get("Authorization", "").removeprefix("Bearer ").strip()
        key, now = hashlib.sha256(token.encode(errors="replace")).digest(), time.time()
        if (known := self._known.get(key)) and now < known.expires:
            sender = known.sender
            if self._labels_of(sender.namespace, sender.pod, sender.uid) is not None:
                known.seen = now
            if now - known.seen < TRUST_SECONDS:
                return sender
        sender = await self._review(token)
        self._known[key] = _Known(sender, _expiry(token), now)
        while self._known and (len(self._known) > MAX_REMEMBERED or next(iter(self._known.values())).expires < now):
            self._known.popitem(last=False)
        return sender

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
        # Only a Job's pod has a shard.
        if (labels := self._labels_of(namespace, name, uid)) and names.JOB_LABEL not in labels:
            return Sender(namespace, name, uid, labels, None)
        pod = await self._kube.get(kinds.PODS, namespace, name)
        if pod is None or pod["metadata"]["uid"] != uid:
            raise refusal
        shard = pod["metadata"].get("annotations", {}).get("batch.kubernetes.io/job-completion-index")
        return Sender(namespace, name, uid, pod["metadata"].get("labels", {}), shard)


def _expiry(token: str) -> float:
    """Of one that the API server has vouched for as a pod's, and that is therefore a JWT."""
    return float(orjson.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
