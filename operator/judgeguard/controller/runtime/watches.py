"""What the controller watches: its own kinds everywhere, and pods and ConfigMaps only where it has work."""

import asyncio
import logging
from contextlib import suppress

from judgeguard.api import names
from judgeguard.controller.runtime.store import Store
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError
from judgeguard.kube.watch import RETRY_SECONDS, Watch

log = logging.getLogger(__name__)
# Of JudgeModels and suspensions, so that even a dead watch cannot hold up a withdrawal or a suspension.
RELIST_SECONDS = 4


class Watches:
    def __init__(self, kube: Kube, store: Store) -> None:
        self._kube, self._store = kube, store
        # Each with those of the scoped watches that have yet to list it. One stays until it is deleted.
        self._followed: dict[str, list[Watch]] = {}
        self._locks: dict[str, asyncio.Lock] = {}
        scoped = store.pods, store.config_maps
        self._whole = [Watch(kube, table) for table in store.tables() if table not in scoped]
        self._scoped = [Watch(kube, t, wanted=self._followed.__contains__, namespaces=self._names) for t in scoped]

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        """Returns once all is listed: an object that has not been would look deleted."""
        await _start(tasks, self._whole)
        self._followed |= {name: [] for name in {*filter(self.has_work_in, self._names()), *await self._left_behind()}}
        await _start(tasks, self._scoped)
        tasks.create_task(self._keep_relisting())

    def has_work_in(self, namespace: str) -> bool:
        store = self._store
        tables = store.bindings, store.policies, store.revisions, store.required_pods
        return (
            store.labels_of(namespace).get(names.INJECTION_LABEL) == "enabled"
            or any(table.holds_any(namespace) for table in tables)
            or bool(store.mandates_of(namespace))
        )

    async def follow(self, namespace: str) -> None:
        """Returns once the store has its pods and ConfigMaps."""
        if pending := self._followed.setdefault(namespace, list(self._scoped)):
            async with self._locks.setdefault(namespace, asyncio.Lock()):
                while pending:
                    await pending[-1].include(namespace)
                    pending.pop()
            self._locks.pop(namespace, None)

    def forget(self, namespace: str) -> None:
        self._followed.pop(namespace, None)

    def _names(self) -> list[str]:
        return [view.labels["kubernetes.io/metadata.name"] for view in self._store.namespaces]

    async def _left_behind(self) -> set[str]:
        """Where pods may outlive both their binding and the namespace's label, and must still learn of withdrawals."""
        while True:
            try:
                ours = self._kube.each(kinds.CONFIG_MAPS, labels=names.MANAGED_LABEL, metadata_only=True)
                return {raw["metadata"]["namespace"] async for raw in ours}
            except KubeError as error:
                log.warning("could not list ConfigMaps: %s", error)
                await asyncio.sleep(RETRY_SECONDS)

    async def _keep_relisting(self) -> None:
        while True:
            await asyncio.sleep(RELIST_SECONDS)
            for table in (self._store.models, self._store.suspensions):
                # The watches say so if the API server is away.
                with suppress(KubeError):
                    await table.relist(self._kube)


async def _start(tasks: asyncio.TaskGroup, watches: list[Watch]) -> None:
    for watch in watches:
        tasks.create_task(watch.run())
        await watch.listed.wait()
