"""The front door: sends each call to the route that guards it, and words refusals in the caller's dialect."""

import re
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from aiohttp import web

from judgeguard.guard import checks
from judgeguard.guard.decision import GuardedCall
from judgeguard.guard.guard import Guard
from judgeguard.guard.plan import Plan
from judgeguard.judge.credentials import Credentials
from judgeguard.sidecar import limits, slices
from judgeguard.sidecar.proxy import bodies, callers, check_call, embedding_call
from judgeguard.sidecar.proxy.exchange import AgentCounter, Exchange, json_response
from judgeguard.sidecar.proxy.masks import CallMasks
from judgeguard.sidecar.proxy.model_call import ModelCall
from judgeguard.sidecar.proxy.tool_call import ToolCall
from judgeguard.sidecar.proxy.upstream import ServedUpstream, UpstreamClient
from judgeguard.sidecar.telemetry.metrics import Metrics
from judgeguard.wire import apis, documents
from judgeguard.wire.base import WireFormat
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.routes import CallPath

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})")
# Printable ASCII alone, so that it is text wherever a record goes.
_REQUEST_ID = re.compile(r"[ -~]{1,256}")
_FORM_MODEL = re.compile(rb'; ?name="?model"?\r\n(?:[^\r\n]{1,256}\r\n){0,8}\r\n([^\r\n]{0,256})', re.IGNORECASE)


def not_ready(plan: Plan | None) -> str | None:
    return "the sidecar has no configuration yet" if plan is None else plan.config.waiting


@dataclass(slots=True)
class Proxy:
    guard: Guard
    client: UpstreamClient
    metrics: Metrics
    count_agent: AgentCounter
    load: limits.Load
    pod: str
    credentials: Credentials
    plan: Plan | None = None
    upstreams: dict[str, ServedUpstream] = field(default_factory=dict)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        path = CallPath.of(request.raw_path)
        upstream = self.upstreams.get(path.upstream)
        if upstream and upstream.api.idle_segment:
            path = path.without(upstream.api.idle_segment)
        try:
            with limits.Lease(self.load) as lease:
                response = await self._dispatch(request, path, lease)
                if isinstance(response, web.Response) and isinstance(response.body, slices.Pieces):
                    # A large reply is held for as long as the caller takes to read it, and so is its lease.
                    await _send(request, response)
                    response.body = None
                return response
        except Refusal as refusal:
            response = self._refuse(refusal, request, path)
        if not await bodies.discard_rest(request, limits.Lease(self.load)) and (transport := request.transport):
            response.force_close()
            await _send(request, response)
            transport.close()
        return response

    async def _dispatch(self, request: web.BaseRequest, path: CallPath, lease: limits.Lease) -> web.StreamResponse:
        plan, upstream = self.plan, self.upstreams.get(path.upstream)
        if plan is None or plan.config.waiting is not None:
            raise Refusal("judge_unavailable", f"Judgeguard is not ready: {not_ready(plan)}", retry=True)
        if "websocket" in request.headers.get("Upgrade", "").lower():
            return self._refuse_websocket(request, path)
        trace = _TRACEPARENT.match(request.headers.get("traceparent", ""))
        call = GuardedCall(plan, self.pod, None)
        if trace:
            call.trace_id, call.parent_id, call.traced = trace[1], trace[2], bool(int(trace[3], 16) & 1)
        if (request_id := request.headers.get("x-request-id")) and _REQUEST_ID.fullmatch(request_id):
            call.request_id = request_id
        if key_name := plan.config.audit.user_hash_key:
            callers.note_user(call, request.headers, self.credentials, key_name)
        if (request.method, path.upstream, path.route) == ("POST", "v1", "/check"):
            return await check_call.check(request, lease, self.guard, call)
        if upstream is None:
            offered = ", ".join([*(f"/{name}" for name in self.upstreams), "POST /v1/check"])
            raise Refusal("unknown_upstream", f"The path names no upstream of the binding. It offers: {offered}.")
        path.require_plain()
        # Before any check is paid for.
        self.client.key(upstream)
        if upstream.signer:
            await self.client.require_token(upstream.signer)
        exchange = Exchange(
            request, path, upstream, call, lease, self.guard, self.client, self.metrics, self.count_agent
        )
        if plan.masks:
            exchange.masks = CallMasks(self.guard, call, lease)
        return await (_to_tools(exchange) if upstream.api.serves_tools else _to_model(exchange))

    def _refuse_websocket(self, request: web.BaseRequest, path: CallPath) -> web.Response:
        refusal = Refusal("route_not_allowed", "Judgeguard cannot judge WebSocket traffic: use HTTP.")
        response = self._refuse(refusal, request, path)
        # Clients take this status, and no other, as the sign to fall back to HTTP.
        response.set_status(HTTPStatus.UPGRADE_REQUIRED)
        response.force_close()
        return response

    def _refuse(self, refusal: Refusal, request: web.BaseRequest, path: CallPath) -> web.Response:
        self.metrics.refused(refusal)
        upstream = self.upstreams.get(path.upstream)
        api = upstream.api.dialect(path) if upstream else apis.guess(request.headers)
        return json_response(api.error(refusal), api.error_status(refusal), api.error_headers(refusal))


async def _send(request: web.BaseRequest, response: web.StreamResponse) -> None:
    await response.prepare(request)
    await response.write_eof()


async def _to_model(exchange: Exchange) -> web.StreamResponse:
    api, method, path = exchange.upstream.api, exchange.request.method, exchange.path
    judged, fetched = api.formats(method, path)
    # A binding may leave token counting and compaction unjudged, but never a call for a reply.
    if judged and (judged.replies or not exchange.upstream.leaves_unjudged(path.route, path.without_prefix())):
        return await ModelCall(exchange, judged).create(await bodies.read_document(exchange.request, exchange.lease))
    if fetched:
        return await ModelCall(exchange, fetched).fetch()
    if api.is_harmless(method, path):
        return await exchange.pass_through(b"")
    if api.embeds(method, path) and _judges_embeddings(exchange):
        return await embedding_call.embed(exchange, await bodies.read_document(exchange.request, exchange.lease))
    return await _unjudged(exchange, judged)


def _judges_embeddings(exchange: Exchange) -> bool:
    """A binding's own policy does not open a route that a mandate keeps closed."""
    plan, path = exchange.call.plan, exchange.path
    is_open = not plan.config.mandates or exchange.upstream.leaves_unjudged(path.route, path.without_prefix())
    return any(("Embedding", "Pre") in policy.places and (is_open or policy.mandate) for policy in plan.active)


async def _to_tools(exchange: Exchange) -> web.StreamResponse:
    method = exchange.request.method
    if method == "POST":
        return await ToolCall(exchange).post(await bodies.read_document(exchange.request, exchange.lease))
    if method == "GET":
        return await ToolCall(exchange).listen()
    return await (exchange.pass_through(b"") if method == "DELETE" else _unjudged(exchange))


async def _unjudged(exchange: Exchange, wire: WireFormat | None = None) -> web.StreamResponse:
    upstream, path = exchange.upstream, exchange.path
    route = f"{exchange.request.method} {path.route:.200}"
    if not upstream.leaves_unjudged(path.route, path.without_prefix()):
        cause = f"Judgeguard cannot judge {route}."
        if upstream.api.embeds(exchange.request.method, path):
            which = "mandated policy" if exchange.call.plan.config.mandates else "policy"
            cause = f"No {which} judges {route}: give one the scope Embedding, at the stage Pre."
        way = f"To let it through unjudged, add its path to the unjudgedRoutes of the upstream {upstream.name}."
        if exchange.call.plan.config.mandates:
            way += " A JudgeMandate applies here, so its allowedUnjudgedRoutes must list the path too."
        raise Refusal("route_not_allowed", f"{cause} {way}")
    body = await bodies.read_request(exchange.request, exchange.lease)
    if upstream.allowed_models:
        upstream.require_allowed([*upstream.api.path_models(path.route), *_models(exchange, body)])
    policies = exchange.call.plan.policies
    # Leaving token counting or compaction unjudged saves units, and masking takes none.
    if wire and exchange.masks:
        exchange.lease.require_room_to_read(body)
        body, policies = await exchange.masks.request(wire, body), exchange.call.plan.checking
    exchange.guard.observe(checks.of_route(policies, route), exchange.call)
    return await exchange.pass_through(body, as_json=bool(wire and exchange.masks))


def _models(exchange: Exchange, body: bytes) -> list[Any]:
    request = exchange.request
    if request.content_type == "multipart/form-data":
        return [name.decode(errors="replace") for name in _FORM_MODEL.findall(body)]
    if not body.lstrip().startswith(b"{") and request.content_type != "application/json":
        return []
    exchange.lease.require_room_to_read(body)
    return exchange.upstream.api.input_models(documents.parse_request(body)) if body else []
