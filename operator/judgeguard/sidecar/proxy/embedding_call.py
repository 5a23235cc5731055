"""A call for embeddings: judge its inputs, and relay it."""

from aiohttp import web

from judgeguard.guard import checks
from judgeguard.guard.checks import Check
from judgeguard.sidecar.proxy import callers
from judgeguard.sidecar.proxy.exchange import Exchange
from judgeguard.wire import documents


async def embed(exchange: Exchange, body: bytes) -> web.StreamResponse:
    if exchange.call.user_key:
        callers.note_user_in_body(exchange.call, body)
    if exchange.masks:
        body = await exchange.masks.inputs(exchange.upstream.api, body)
    await exchange.begin(exchange.call.plan.embedding_policies, _checks(exchange, body))
    return await exchange.pass_through(body, as_json=True)


def _checks(exchange: Exchange, body: bytes) -> list[Check]:
    upstream, request = exchange.upstream, documents.parse_request(body)
    documents.require_few_items(request, body, upstream.api.input_fields, token_ids=True)
    if upstream.allowed_models:
        named = upstream.api.input_models(request)
        upstream.require_allowed([*upstream.api.path_models(exchange.path.route), *named] or [None])
    return checks.of_embedding(exchange.call.plan.embedding_policies, upstream.api.read_inputs(request))
