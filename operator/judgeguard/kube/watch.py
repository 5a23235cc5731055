"""Keeps a table up to date: one list, then a watch. It lists again only if the API server has lost its place."""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import aclosing, suppress
from typing import Any

from judgeguard.kube.client import Kube, KubeError
from judgeguard.kube.table import Table

log = logging.getLogger(__name__)
RETRY_SECONDS = 1
# So many fit a request. What comes from the rest is dropped on arrival.
MAX_EXCLUDED = 500


class Watch:
    def __init__(
        self,
        kube: Kube,
        table: Table[Any],
        *,
        wanted: Callable[[str], bool] = lambda _: True,
        namespaces: Callable[[], Collection[str]] = tuple,
    ) -> None:
        """Of the `namespaces`, the API server is asked to leave out those that are not `wanted`."""
        self._kube, self._table, self._wanted, self._namespaces = kube, table, wanted, namespaces
        self.listed = asyncio.Event()
        # False from a failure until the API server is heard from again.
        self.is_current = False
        self._version = ""
        self._excluded: list[str] = []
        self._interruption: asyncio.Timeout | None = None

    async def run(self) -> None:
        while True:
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(None) as self._interruption:
                        await self._follow()
            except KubeError as error:
                self.is_current, self._interruption = False, None
                if error.status == 410:
                    self._version = ""
                else:
                    log.warning("could not watch %s: %s", self._table.kind.plural, error)
                await asyncio.sleep(RETRY_SECONDS)
            finally:
                self._interruption = None

    async def include(self, namespace: str) -> None:
        """For one that has just come to be wanted."""
        if namespace in self._excluded and self._interruption:
            # Before the list, so that the watch goes on from a version that is no later than the list's.
            self._interruption.reschedule(0)
            self._interruption = None
        await self._table.relist(self._kube, namespace)

    async def _follow(self) -> None:
        kube, table = self._kube, self._table
        self._excluded = [name for name in self._namespaces() if not self._wanted(name)][:MAX_EXCLUDED]
        fields = ",".join(f"metadata.namespace!={name}" for name in self._excluded)
        if not self._version:
            self._version = await table.relist(kube, fields=fields, wanted=self._wanted)
            self.is_current = True
            self.listed.set()
        async with aclosing(kube.changes(table.kind, self._version, labels=table.labels, fields=fields)) as changes:
            async for change, raw in changes:
                if change == "DELETED":
                    table.deleted(raw)
                elif change != "BOOKMARK" and self._wanted(raw["metadata"].get("namespace", "")):
                    table.put(raw)
                self._version, self.is_current = raw["metadata"]["resourceVersion"], True
