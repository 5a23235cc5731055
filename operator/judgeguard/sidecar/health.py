"""The second port: probes and metrics."""

from aiohttp import web
from prometheus_client import generate_latest

from judgeguard.sidecar.proxy.handler import Proxy, not_ready


async def handle(proxy: Proxy, request: web.BaseRequest) -> web.StreamResponse:
    if request.path == "/metrics":
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(proxy.metrics.registry), headers=headers)
    if request.path == "/readyz" and (reason := not_ready(proxy.plan)) is not None:
        return web.Response(status=503, text=f"{reason}\n")
    if request.path in ("/healthz", "/readyz"):
        return web.Response(text="ok\n")
    return web.Response(status=404, text="This port serves /healthz, /readyz and /metrics.\n")
