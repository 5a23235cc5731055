"""Books the reports that intake parked while no replica kept the books."""

import asyncio
import base64
import logging
from collections.abc import Awaitable, Callable
from math import inf

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError
from judgeguard.kube.shared_read import SharedRead
from judgeguard.protocol.packing import inflate
from judgeguard.protocol.reports import SignedReport

log = logging.getLogger(__name__)
COLLECT_SECONDS = 5


class Parked:
    def __init__(self, kube: Kube, namespace: str, book: Callable[[SignedReport], Awaitable[object]]) -> None:
        self._kube, self._namespace, self._book = kube, namespace, book
        self._rounds = SharedRead(self._round, None)

    async def run(self) -> None:
        while True:
            try:
                await self.collect()
            except KubeError as error:
                log.warning("could not read the parked reports: %s", error)
            await asyncio.sleep(COLLECT_SECONDS)

    async def collect(self) -> None:
        """All that were parked before the call."""
        await self._rounds.since(inf)

    async def _round(self) -> None:
        listed = self._kube.each(kinds.CONFIG_MAPS, self._namespace, labels=names.PARKED_LABEL)
        found = {
            name: _read(raw)
            async for raw in listed
            if (name := raw["metadata"]["name"]).startswith(names.PARKED_PREFIX)
        }
        # A sequence number stands for all before it.
        await asyncio.gather(
            *(self._one(name, found[name]) for name in sorted(found, key=lambda n: found[n].report.sequence))
        )

    async def _one(self, name: str, parked: SignedReport) -> None:
        try:
            await self._book(parked)
            await self._kube.delete(kinds.CONFIG_MAPS, self._namespace, name)
        except KubeError as error:
            log.warning("could not book the parked report %s: %s", name, error)


def _read(raw: Json) -> SignedReport:
    return SignedReport.model_validate_json(inflate(base64.b64decode(raw["binaryData"][names.PARKED_FILE]), "reports"))
