"""`POST /v1/check`: judges text that no proxy sees."""

from dataclasses import replace
from functools import partial
from sys import getsizeof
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
from judgeguard.protocol.record import DecisionRecord
from judgeguard.sidecar import limits, slices
from judgeguard.sidecar.proxy import bodies
from judgeguard.sidecar.proxy.exchange import json_response
from judgeguard.sidecar.proxy.masks import CallMasks
from judgeguard.wire import apis, documents
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.statuses import STATUS, details_of, headers_of

_FIELDS = ("scope", "stage", "content", "context", "tool", "sources")
_LONGEST_MATCH = 16_384


async def check(request: web.BaseRequest, lease: limits.Lease, guard: Guard, call: GuardedCall) -> web.Response:
    """The caller asked for the decisions, so here Log policies are waited for too."""
    subject, refusal = _read(await bodies.read_document(request, lease)), None
    records: list[DecisionRecord] = []
    if call.plan.masks:
        with lease.holding(sum(map(getsizeof, (subject.content, *subject.sources)))):
            subject, records, refusal = await CallMasks(guard, call, lease).subject(subject)
    masked = {"content": subject.content} if records and not refusal else {}
    if refusal is None:
        policies, checks = _checks(subject, call.plan)
        del subject
        lease.take(room.of_checks(checks))
        decisions, judged = await guard.decide(await guard.admit(policies, checks, call), call)
        records, refusal = records + judged, strongest(decisions)
    why = {"code": refusal.code, "message": refusal.message} if refusal else {}
    answer = {"allowed": refusal is None, **why, **masked, "decisions": records}
    status, headers = 200, details_of(refusal) if refusal else None
    if refusal and refusal.code == "judge_budget_exhausted":
        answer, status, headers = answer | apis.guess().error(refusal), STATUS[refusal.code], headers_of(refusal)
    if not call.plan.keeps_texts:
        return json_response(answer, status, headers)
    # Each policy's record repeats the text.
    body = slices.Pieces(partial(slices.of_json, answer), "application/json")
    return web.Response(status=status, headers=headers, body=body)


def _read(body: bytes) -> Subject:
    request = documents.parse_request(body)
    documents.require_few_items(request, body, ("sources",))
    return replace(_subject(request), sources=tuple(request.get("sources") or ()))


def _checks(given: Subject, plan: Plan) -> tuple[list[ServedPolicy], list[Check]]:
    subject, sources = replace(given, context=given.context[-MAX_CONTEXT:], sources=()), given.sources
    policies = [p for p in plan.checking if p.settings.covers(subject.scope, subject.stage, subject.tool)]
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
    # More than a judge is shown, so that no match is cut in two before it is masked.
    context = (request.get("context") or "")[-MAX_CONTEXT - _LONGEST_MATCH :]
    return Subject(request["content"], request["scope"], request["stage"], context, request.get("tool") or None)
