"""The front door: sends each call to the route that guards it, and words refusals in the caller's dialect."""

import re
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from judgeguard.api.spec.upstream import UpstreamApi
from judgeguard.guard import checks
from judgeguard.guard.decision import Origin
from judgeguard.guard.guard import Guard
from judgeguard.guard.plan import Plan
from judgeguard.sidecar import limits
from judgeguard.sidecar.proxy import bodies, check_call
from judgeguard.sidecar.proxy.exchange import AgentCounter, Exchange, json_response
from judgeguard.sidecar.proxy.model_call import ModelCall
from judgeguard.sidecar.proxy.tool_call import ToolCall
from judgeguard.sidecar.proxy.upstream import Upstreams
from judgeguard.sidecar.telemetry.metrics import Metrics
from judgeguard.wire import routes
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.routes import Path

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})")
_FORM_MODEL = re.compile(rb'; ?name="?model"?\r\n(?:[^\r\n]{1,256}\r\n){0,8}\r\n([^\r\n]{0,256})', re.IGNORECASE)


def not_ready(plan: Plan | None) -> str | None:
    return "the sidecar has no configuration yet" if plan is None else plan.config.waiting


@dataclass(slots=True)
class Proxy:
    guard: Guard
    upstreams: Upstreams
    metrics: Metrics
    count_agent: AgentCounter
    load: limits.Load
    pod: str
    plan: Plan | None = None

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        plan, path = self.plan, Path.of(request.raw_path)
        try:
            with limits.Lease(self.load) as lease:
                return await self._dispatch(request, path, plan, lease)
        except Refusal as refusal:
            self.metrics.refused(refusal)
            body = routes.error_body(_dialect(request, path, plan), refusal)
            return json_response(body, refusal.status, refusal.headers())

    async def _dispatch(
        self, request: web.BaseRequest, path: Path, plan: Plan | None, lease: limits.Lease
    ) -> web.StreamResponse:
        if plan is None or plan.config.waiting is not None:
            raise Refusal("judge_unavailable", f"Judgeguard is not ready: {not_ready(plan)}", retry=True)
        if "websocket" in request.headers.get("Upgrade", "").lower():
            raise Refusal("route_not_allowed", "Judgeguard cannot judge WebSocket traffic: use HTTP.")
        trace = _TRACEPARENT.match(request.headers.get("traceparent", ""))
        origin = Origin(plan, self.pod, None)
        if trace:
            origin.trace_id, origin.parent_id, origin.traced = trace[1], trace[2], bool(int(trace[3], 16) & 1)
        if (request.method, path.upstream, path.route) == ("POST", "v1", "/check"):
            return await check_call.check(await bodies.read_request(request, lease), self.guard, origin)
        if (target := plan.targets.get(path.upstream)) is None:
            offered = ", ".join([*(f"/{name}" for name in plan.targets), "POST /v1/check"])
            raise Refusal("unknown_upstream", f"The path names no upstream of the binding. It offers: {offered}.")
        path.require_plain()
        # Before any check is paid for.
        self.upstreams.key(target)
        exchange = Exchange(
            request, path, target, origin, lease, self.guard, self.upstreams, self.metrics, self.count_agent
        )
        return await (_to_tools(exchange) if target.api == "MCP" else _to_model(exchange))


async def _to_model(exchange: Exchange) -> web.StreamResponse:
    api, method, path = exchange.target.api, exchange.request.method, exchange.path
    if wire := routes.judged(api, method, path):
        return await ModelCall(exchange, wire).create(await bodies.read_request(exchange.request, exchange.lease))
    if wire := routes.fetched(api, method, path):
        return await ModelCall(exchange, wire).fetch()
    if routes.harmless(method, path):
        return await exchange.pass_through(b"")
    return await _unjudged(exchange)


async def _to_tools(exchange: Exchange) -> web.StreamResponse:
    method = exchange.request.method
    if method == "POST":
        return await ToolCall(exchange).post(await bodies.read_request(exchange.request, exchange.lease))
    if method == "GET":
        return await ToolCall(exchange).listen()
    return await (exchange.pass_through(b"") if method == "DELETE" else _unjudged(exchange))


async def _unjudged(exchange: Exchange) -> web.StreamResponse:
    target, path = exchange.target, exchange.path
    route = f"{exchange.request.method} {path.route:.200}"
    if path.route not in target.unjudged and routes.without_prefix(path) not in target.unjudged:
        raise Refusal(
            "route_not_allowed",
            f"Judgeguard cannot judge {route}. To let it through unjudged, add its path to the unjudgedRoutes of "
            f"the upstream {target.name}.",
        )
    body = await bodies.read_request(exchange.request, exchange.lease)
    if target.models:
        exchange.require_allowed([*exchange.deployments(), *_models(exchange.request, body)])
    exchange.guard.observe(checks.of_route(exchange.origin.plan.rules, route), exchange.origin)
    return await exchange.pass_through(body)


def _models(request: web.BaseRequest, body: bytes) -> list[Any]:
    if request.content_type == "multipart/form-data":
        return [name.decode(errors="replace") for name in _FORM_MODEL.findall(body)]
    if not body.lstrip().startswith(b"{") and request.content_type != "application/json":
        return []
    document = bodies.parse_request(body) if body else {}
    return [value for key, value in document.items() if key.lower() == "model"]


def _dialect(request: web.BaseRequest, path: Path, plan: Plan | None) -> UpstreamApi:
    if plan and path.upstream in plan.targets:
        return plan.targets[path.upstream].api
    return "Anthropic" if "anthropic-version" in request.headers else "OpenAI"
