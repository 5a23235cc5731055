"""kopf's part: it watches, and its handlers hand each event to the store.

It runs in a thread of its own, because on leaving it cancels every task of its event loop, and this process goes on
serving admission after it has lost the Lease.
"""

import asyncio
import dataclasses
import logging
import os
import threading
from typing import Any

import kopf
import uvloop

from judgeguard.api.names import GROUP
from judgeguard.controller.runtime.store import Store, Table
from judgeguard.kube.client import PAGE, in_cluster

log = logging.getLogger(__name__)


class _NoDiffs(kopf.AnnotationsDiffBaseStorage):
    """kopf would copy every object of every event twice, for a kind of handler that we do not have."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


async def watch(store: Store) -> None:
    """Until cancelled."""
    stop = threading.Event()
    loop = asyncio.get_running_loop()
    try:
        while True:
            try:
                await asyncio.to_thread(uvloop.run, _operator(store, loop, stop))
            except Exception:
                log.exception("the watches stopped, and start again")
            await asyncio.sleep(2)
    finally:
        stop.set()


async def _operator(store: Store, loop: asyncio.AbstractEventLoop, stop: threading.Event) -> None:
    registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.persistence.finalizer = f"{GROUP}/finalizer"
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.process.ultimate_exiting_timeout = None
    # An idle worker holds its object, whole, and the first list starts one for every pod.
    settings.queueing.idle_timeout = 0.01
    settings.watching.chunk_size = PAGE
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    settings.watching.connect_timeout = 10
    settings.watching.reconnect_backoff = 1
    kopf.on.login(registry=registry)(_login)
    for table in store.tables():
        group, _, version = table.kind.api_version.rpartition("/")
        kopf.on.event(group, version, table.kind.plural, registry=registry, id=table.kind.plural)(_handler(table, loop))
        if table.labels:
            settings.watching.label_selectors[group, version, table.kind.plural] = table.labels
    # Given no identity, kopf looks up the user's name, and the container's user has none.
    identity: Any = "judgeguard"
    await kopf.operator(
        registry=registry, settings=settings, identity=identity, standalone=True, clusterwide=True, stop_flag=stop
    )


def _handler(table: Table[Any], loop: asyncio.AbstractEventLoop) -> Any:
    async def handle(event: kopf.RawEvent, **_: Any) -> None:
        loop.call_soon_threadsafe(table.deleted if event["type"] == "DELETED" else table.put, dict(event["object"]))

    return handle


def _login(**arguments: Any) -> kopf.ConnectionInfo | None:
    if not in_cluster():
        return kopf.login_with_kubeconfig(**arguments)
    # By address rather than by name, so that the operator does not depend on the cluster's DNS.
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    info = kopf.login_with_service_account(**arguments)
    return info and dataclasses.replace(info, server=f"https://{f'[{host}]' if ':' in host else host}:{port}")
