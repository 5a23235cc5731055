"""Keeps the last reports of a pod that ends while no replica keeps the books. Other pods can send theirs again."""

import asyncio
import base64

from judgeguard.api import names
from judgeguard.api.base import Json, content_hash
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, tolerate
from judgeguard.protocol.packing import deflate
from judgeguard.protocol.reports import SignedReport

# Every sidecar asks while there is no leader, and each costs a read.
AT_ONCE = 16
MAX_BYTES = 100_000


class Parking:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube, self._namespace = kube, namespace
        self.room = asyncio.Semaphore(AT_ONCE)

    async def park(self, parked: SignedReport) -> bool:
        """Whether it did. A pod that goes on is not answered without a receipt, which would lift its budget's bound."""
        sender, report, data = parked.sender, parked.report, deflate(parked.model_dump_json().encode())
        pod = await self._kube.get(kinds.PODS, sender.namespace, sender.pod)
        if (pod and not _is_ending(pod)) or len(data) > MAX_BYTES:
            return False
        name = names.PARKED_PREFIX + content_hash([sender.uid, report.instance, report.sequence])[-32:]
        metadata = {"name": name, "namespace": self._namespace, "labels": {names.PARKED_LABEL: "true"}}
        content = {names.PARKED_FILE: base64.b64encode(data).decode()}
        with tolerate(409):
            await self._kube.create(kinds.CONFIG_MAPS, {"metadata": metadata, "immutable": True, "binaryData": content})
        return True


def _is_ending(pod: Json) -> bool:
    states = [container.get("state", {}) for container in pod.get("status", {}).get("containerStatuses", [])]
    restarts = pod["spec"]["restartPolicy"] == "Always"
    is_done = bool(states) and not restarts and all("terminated" in state for state in states)
    return is_done or "deletionTimestamp" in pod["metadata"]
