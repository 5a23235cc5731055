"""`python -m judgeguard.manager`: the operator's container."""

import asyncio
import gc
import logging
import os
import signal
import ssl

import aiohttp
import uvloop
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from judgeguard.admission.lookup import Lookup
from judgeguard.admission.replicas import Replicas
from judgeguard.admission.selector_edits import SelectorEdits
from judgeguard.admission.webhooks import Webhooks
from judgeguard.intake.parking import Parking
from judgeguard.intake.relay import Relay
from judgeguard.intake.routes import Intake
from judgeguard.kube.client import KubeError, connect, in_cluster
from judgeguard.manager.certificates import Certificates
from judgeguard.manager.leadership import Leadership
from judgeguard.manager.settings import VARIABLE, OperatorSettings

# A review holds the object twice, and the API server takes objects of up to 3 MiB.
MAX_BODY = 8 * 2**20
# Traffic still arrives until every node has dropped this pod from the Service.
DRAIN_SECONDS = 5
GC_ALLOCATIONS = 10_000


@web.middleware
async def _unavailable(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except KubeError as error:
        raise web.HTTPServiceUnavailable(text=str(error)) from error


async def _listen(
    routes: list[web.RouteDef], port: int, stop: asyncio.Event, context: ssl.SSLContext | None = None
) -> web.AppRunner:
    @web.middleware
    async def let_go(request: web.Request, handler: Handler) -> web.StreamResponse:
        # The API server would keep using its connection until we cut it, and a cut in mid-call refuses a pod.
        response = await handler(request)
        if stop.is_set():
            response.force_close()
        return response

    app = web.Application(client_max_size=MAX_BODY, middlewares=[let_go, _unavailable])
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=DRAIN_SECONDS)
    await runner.setup()
    # Outside a pod, no Service leads here, and the machine's other addresses should not either.
    await web.TCPSite(runner, host=None if in_cluster() else "127.0.0.1", port=port, ssl_context=context).start()
    return runner


def _health_routes(ready: asyncio.Event) -> list[web.RouteDef]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok") if ready.is_set() else web.Response(status=503, text="no certificate yet")

    return [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", make_aiohttp_handler())]


def _unbounded() -> aiohttp.TCPConnector:
    """Each report holds a connection to the leader until the journal's next page is stored."""
    return aiohttp.TCPConnector(limit=0)


async def main(settings: OperatorSettings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with (
        connect() as kube,
        aiohttp.ClientSession(connector=_unbounded()) as session,
        asyncio.TaskGroup() as tasks,
    ):
        certificates, replicas = Certificates(kube, settings), Replicas(kube, settings.namespace)
        leadership = Leadership(kube, settings, certificates, replicas)
        relay = Relay(session, settings.host, leadership.address, lambda: certificates.authority)
        intake = Intake(kube, relay, Parking(kube, settings.namespace))
        selector_edits = SelectorEdits(kube, settings.namespace, settings.name)
        lookup = Lookup(kube, selector_edits)
        webhooks = Webhooks(lookup, settings.pods, settings.trusted_writers, replicas)
        routes = webhooks.routes() + intake.routes()
        servers = [
            await _listen(routes, settings.port, stop, certificates.context),
            await _listen(_health_routes(certificates.ready), settings.health_port, stop),
        ]
        serving = [tasks.create_task(each()) for each in (certificates.run, lookup.watch, selector_edits.follow)]
        leading = tasks.create_task(leadership.run(intake))
        await stop.wait()
        leading.cancel()
        await asyncio.sleep(DRAIN_SECONDS)
        for server in servers:
            await server.cleanup()
        for task in serving:
            task.cancel()


if __name__ == "__main__":
    chosen = OperatorSettings.model_validate_json(os.environ[VARIABLE])
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("judgeguard").setLevel(chosen.log_level.upper())
    # A full collection stops admission while it walks every object, so it should be rare and skip the modules.
    gc.freeze()
    gc.set_threshold(GC_ALLOCATIONS)
    uvloop.run(main(chosen))
