"""When this replica may lead, and what it then runs."""

import asyncio
import logging
import os
import socket

from yarl import URL

from judgeguard.admission.replicas import Replicas
from judgeguard.controller.books.books import Books
from judgeguard.controller.process import run_controller
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Queue
from judgeguard.controller.runtime.store import Store
from judgeguard.intake.routes import Intake
from judgeguard.kube.client import Kube, KubeError
from judgeguard.manager.certificates import Certificates
from judgeguard.manager.election import Election
from judgeguard.manager.settings import OperatorSettings
from judgeguard.protocol.sidecar_config import OperatorLink

log = logging.getLogger(__name__)


class Leadership:
    def __init__(self, kube: Kube, settings: OperatorSettings, certificates: Certificates, replicas: Replicas) -> None:
        self._kube, self._settings, self._certificates, self._replicas = kube, settings, certificates, replicas
        address = URL.build(host=os.environ.get("POD_IP", "127.0.0.1"), port=settings.port).raw_authority
        self._election = Election(
            kube, namespace=settings.namespace, name=settings.name, identity=socket.gethostname(), address=address
        )

    def address(self) -> str | None:
        """Of the leader, while that is another replica."""
        return self._election.leader_address

    async def run(self, intake: Intake) -> None:
        await self._certificates.ready.wait()
        # Every replica of 0.1.0 adds reports to status, which must have come to rest before it moves to a ledger.
        if not await self._all_upgraded():
            log.info("a replica of 0.1.0 still runs; not leading until it has ended")
            while not await self._all_upgraded():  # noqa: ASYNC110
                await asyncio.sleep(1)
        await self._election.run(lambda: self._lead(intake))

    async def _all_upgraded(self) -> bool:
        try:
            return await self._replicas.all_upgraded()
        except KubeError as error:
            log.warning("could not list the operator's pods: %s", error)
            return False

    async def _lead(self, intake: Intake) -> None:
        settings = self._settings
        cluster = Cluster(
            kube=self._kube,
            store=Store(),
            queue=Queue(),
            pods=settings.pods,
            link=lambda: OperatorLink(url=f"https://{settings.host}", ca=self._certificates.authority),
            shared_from=settings.shared_from,
        )
        books = Books(cluster, settings.namespace, settings.retention_days)
        with intake.keeping(books):
            await run_controller(cluster, books)
