"""`POST /v1/check`: judges text that no proxy sees."""

from functools import partial
from typing import get_args

from aiohttp import web

from judgeguard.api.base import Json
from judgeguard.api.spec.guardrail import Scope, Stage
from judgeguard.guard import room
from judgeguard.guard.checks import Check
from judgeguard.guard.decision import GuardedCall, strongest
from judgeguard.guard.guard import Guard
from judgeguard.guard.plan import Plan, ServedPolicy
from judgeguard.guard.sources import ShownSources
from judgeguard.judge.check import Subject
from judgeguard.judge.prompt import MAX_CONTEXT
from judgeguard.sidecar import limits, slices
from judgeguard.sidecar.proxy import bodies
from judgeguard.sidecar.proxy.exchange import json_response
from judgeguard.wire import apis, documents
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.statuses import STATUS, details_of, headers_of

_FIELDS = ("scope", "stage", "content", "context", "tool", "sources")


async def check(request: web.BaseRequest, lease: limits.Lease, guard: Guard, call: GuardedCall) -> web.Response:
    """The caller asked for the decisions, so here Log policies are waited for too."""
    policies, checks = _checks(await bodies.read_document(request, lease), call.plan)
    lease.take(room.of_checks(checks))
    decisions, records = await guard.decide(await guard.admit(policies, checks, call), call)
    refusal = strongest(decisions)
    why = {"code": refusal.code, "message": refusal.message} if refusal else {}
    answer = {"allowed": refusal is None, **why, "decisions": records}
    status, headers = 200, details_of(refusal) if refusal else None
    if refusal and refusal.code == "judge_budget_exhausted":
        answer, status, headers = answer | apis.guess().error(refusal), STATUS[refusal.code], headers_of(refusal)
    if not call.plan.full_audit:
        return json_response(answer, status, headers)
    # Each policy's record repeats the text.
    body = slices.Pieces(partial(slices.of_json, answer), "application/json")
    return web.Response(status=status, headers=headers, body=body)


def _checks(body: bytes, plan: Plan) -> tuple[list[ServedPolicy], list[Check]]:
    request = documents.parse_request(body)
    documents.require_few_items(request, body, ("sources",))
    subject, sources = _subject(request), request.get("sources") or []
    policies = [p for p in plan.policies if p.settings.covers(subject.scope, subject.stage, subject.tool)]
    return policies, [ShownSources.of(policy, sources).give(Check(policy, subject)) for policy in policies]


def _subject(request: Json) -> Subject:
    faults = [f"{key:.64}: unknown field" for key in request if key not in _FIELDS][:5]
    for key, choices in (("scope", get_args(Scope)), ("stage", get_args(Stage))):
        if request.get(key) not in choices:
            faults.append(f"{key}: must be one of {', '.join(choices)}")
    if not isinstance(request.get("content"), str):
        faults.append("content: must be a string")
    faults += [f"{key}: must be a string" for key in _FIELDS[3:5] if not isinstance(request.get(key), str | None)]
    sources = request.get("sources")
    if sources is not None and not (isinstance(sources, list) and all(isinstance(text, str) for text in sources)):
        faults.append("sources: must be a list of strings")
    if faults:
        raise Refusal("invalid_request", "; ".join(faults))
    context = (request.get("context") or "")[-MAX_CONTEXT:]
    return Subject(request["content"], request["scope"], request["stage"], context, request.get("tool") or None)
