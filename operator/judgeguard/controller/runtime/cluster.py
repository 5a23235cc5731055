"""The reconcilers' hands. Every write goes into the store at once, so the next reconcile never sees the past."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from judgeguard.api.base import Json, Model
from judgeguard.api.resource import Resource, Status
from judgeguard.controller.runtime.conditions import news
from judgeguard.controller.runtime.queue import Queue
from judgeguard.controller.runtime.store import Store
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError
from judgeguard.kube.events import event_about
from judgeguard.kube.pods import PodSettings
from judgeguard.kube.table import Table
from judgeguard.protocol.sidecar_config import OperatorLink

log = logging.getLogger(__name__)
R = TypeVar("R", bound=Resource)


@dataclass(frozen=True, kw_only=True)
class Cluster:
    kube: Kube
    store: Store
    queue: Queue
    pods: PodSettings
    link: Callable[[], OperatorLink]
    # The namespaces whose evaluations the platform team trusts for all others.
    shared_from: frozenset[str] = frozenset()

    async def create(self, table: Table[Any], body: Json) -> None:
        namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
        if table.get(namespace, name) is None:
            table.put(await self.kube.create(table.kind, body))

    async def delete(self, table: Table[Any], namespace: str, name: str) -> None:
        await self.kube.delete(table.kind, namespace, name)
        table.remove(namespace, name)

    async def set_status(self, table: Table[R], resource: R, status: Model) -> None:
        """Writes only a change, and posts an Event for each condition that has news."""
        old = getattr(resource, "status")  # noqa: B009
        if status == old:
            return
        table.put(await self.kube.write_status(table.kind, resource, status))
        if isinstance(status, Status):
            for finding in news(old, status):
                await self.event(resource, finding.reason, finding.message, warning=finding.alarming)

    async def event(self, resource: Resource, reason: str, message: str, *, warning: bool = False) -> None:
        log.info("%s %s/%s: %s: %s", resource.kind, resource.namespace, resource.name, reason, message)
        try:
            await self.kube.create(kinds.EVENTS, event_about(resource, reason, message, warning=warning))
        except KubeError as error:
            log.warning("could not post an Event: %s", error)
