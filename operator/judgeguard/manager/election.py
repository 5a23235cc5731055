"""One replica reconciles, under a Lease.

The client library's election neither releases the Lease on shutdown nor stops the leader's work on a connection
error, so this is our own.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError

log = logging.getLogger(__name__)
LEASE_SECONDS = 15
# Less than the Lease lasts, so that a leader that is cut off has stopped before another starts.
RENEW_DEADLINE = 10
RETRY_SECONDS = 2
RELEASE_SECONDS = 2


class Election:
    def __init__(self, kube: Kube, *, namespace: str, name: str, identity: str, address: str = "") -> None:
        """`address` is where the other replicas reach this one."""
        self._kube = kube
        self._metadata = {"namespace": namespace, "name": name}
        self._identity, self._address = identity, address
        # The leader's, while that is another replica.
        self.leader_address: str | None = None
        self._seen: tuple[Json | None, float] = None, 0

    async def run(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs `work` whenever this replica leads, until cancelled."""
        try:
            while True:
                while not await self._claim():  # noqa: ASYNC110
                    await asyncio.sleep(RETRY_SECONDS)
                log.info("leading")
                async with asyncio.TaskGroup() as group:
                    task = group.create_task(work())
                    await self._hold()
                    log.warning("lost the Lease; standing by")
                    task.cancel()
        finally:
            await self._release()

    async def _hold(self) -> None:
        loop = asyncio.get_running_loop()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(RENEW_DEADLINE) as deadline:
                while True:
                    await asyncio.sleep(RETRY_SECONDS)
                    started = loop.time()
                    if await self._claim():
                        deadline.reschedule(started + RENEW_DEADLINE)
                    elif (self._seen[0] or {}).get("holderIdentity", "") not in ("", self._identity):
                        return

    async def _claim(self) -> bool:
        try:
            lease = await self._read()
            spec = (lease or {}).get("spec", {})
            metadata = (lease or {}).get("metadata", self._metadata)
            # A leader of 0.1.0 leaves its predecessor's annotation in place.
            holder, _, address = metadata.get("annotations", {}).get(names.ADDRESS_ANNOTATION, "").partition("@")
            self.leader_address = address if self._identity != holder == spec.get("holderIdentity") else None
            if not self._free(spec):
                return False
            now = clock.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            acquired = spec.get("acquireTime", now) if spec.get("holderIdentity") == self._identity else now
            held = {"holderIdentity": self._identity, "leaseDurationSeconds": LEASE_SECONDS}
            ours = {names.ADDRESS_ANNOTATION: f"{self._identity}@{self._address}"}
            body = {
                "metadata": metadata | {"annotations": metadata.get("annotations", {}) | ours},
                "spec": held | {"acquireTime": acquired, "renewTime": now},
            }
            await (self._kube.replace if lease else self._kube.create)(kinds.LEASES, body)
            self._seen = body["spec"], time.monotonic()
        except KubeError as error:
            log.log(logging.DEBUG if error.status == 409 else logging.WARNING, "election: %s", error)
            return False
        return True

    async def _read(self) -> Json | None:
        return await self._kube.get(kinds.LEASES, self._metadata["namespace"], self._metadata["name"])

    def _free(self, spec: Json) -> bool:
        # Nodes' clocks differ, so expiry is how long we ourselves have seen the Lease unchanged.
        if spec != self._seen[0]:
            self._seen = spec, time.monotonic()
        expired = time.monotonic() - self._seen[1] > LEASE_SECONDS
        return expired or spec.get("holderIdentity", "") in ("", self._identity)

    async def _release(self) -> None:
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(RELEASE_SECONDS):
                lease = await self._read()
                if lease and lease.get("spec", {}).get("holderIdentity") == self._identity:
                    await self._kube.replace(kinds.LEASES, lease | {"spec": {}})
