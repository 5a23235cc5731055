"""Tells every replica, for the price of one small read, whether a binding or mandate may select more pods.

Whichever replica reviews such an edit renews a Lease before it lets the edit in.
"""

import asyncio
import time
from contextlib import suppress
from math import inf

from judgeguard import clock
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError, tolerate
from judgeguard.kube.shared_read import SharedRead

# One renewal stands for all the edits of so many seconds.
RENEWAL_SECONDS = 1
# From a renewal until its edits are stored.
SETTLE_SECONDS = 5
# One read of the Lease stands for so long, and so an edit waits as long after a renewal. Edits are rarer than pods.
READ_SECONDS = 0.1


class SelectorEdits:
    def __init__(self, kube: Kube, namespace: str, name: str) -> None:
        self._kube, self._namespace, self._name = kube, namespace, f"{name}-selector-edits"
        self._renewals, self._reads = SharedRead(self._renew, -inf), SharedRead(self._read, inf)
        self._version: str | None = None

    async def follow(self) -> None:
        """Until cancelled. The wait after a renewal starts when it is first seen, which should not be left to a pod."""
        while True:
            with suppress(KubeError):
                await self.settled_at()
            await asyncio.sleep(SETTLE_SECONDS)

    async def announce(self) -> None:
        renewed_at = await self._renewals.since(time.monotonic() - RENEWAL_SECONDS)
        await asyncio.sleep(renewed_at + READ_SECONDS - time.monotonic())

    async def settled_at(self) -> float:
        """A read that began after this monotonic time has every selector that is stored now."""
        return await self._reads.since(time.monotonic() - READ_SECONDS)

    async def _read(self) -> float:
        lease = await self._kube.get(kinds.LEASES, self._namespace, self._name)
        before, self._version = self._version, lease["metadata"]["resourceVersion"] if lease else ""
        return self._reads.last if before == self._version else time.monotonic() + SETTLE_SECONDS

    async def _renew(self) -> float:
        spec = {"spec": {"renewTime": f"{clock.now():%Y-%m-%dT%H:%M:%S.%fZ}"}}
        with tolerate(404):
            await self._kube.patch(kinds.LEASES, self._namespace, self._name, spec)
            return time.monotonic()
        with tolerate(409):
            metadata = {"namespace": self._namespace, "name": self._name}
            await self._kube.create(kinds.LEASES, {"metadata": metadata} | spec)
        return time.monotonic()
