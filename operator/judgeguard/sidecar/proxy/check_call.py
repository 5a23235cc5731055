"""`POST /v1/check`: judges text that no proxy sees."""

from typing import get_args

from aiohttp import web

from judgeguard.api.base import Json
from judgeguard.api.spec.guardrail import Scope, Stage
from judgeguard.guard.checks import Check
from judgeguard.guard.decision import GuardedCall, strongest
from judgeguard.guard.guard import Guard
from judgeguard.guard.sources import ShownSources
from judgeguard.judge.check import Subject
from judgeguard.judge.prompt import MAX_CONTEXT
from judgeguard.sidecar.proxy.exchange import json_response, refused
from judgeguard.wire import apis, documents
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.statuses import details_of

_FIELDS = ("scope", "stage", "content", "context", "tool", "sources")


async def check(body: bytes, guard: Guard, call: GuardedCall) -> web.Response:
    """The caller asked for the decisions, so here Log policies are waited for too."""
    request = documents.parse_request(body)
    documents.require_few_items(request, body, ("sources",))
    subject, sources = _subject(request), request.get("sources") or []
    policies = [p for p in call.plan.policies if p.settings.covers(subject.scope, subject.stage, subject.tool)]
    checks = [ShownSources.of(policy, sources).give(Check(policy, subject)) for policy in policies]
    checks = await guard.admit(policies, checks, call)
    decisions, records = await guard.decide(checks, call)
    refusal = strongest(decisions)
    why = {"code": refusal.code, "message": refusal.message} if refusal else {}
    answer = {"allowed": refusal is None, **why, "decisions": records}
    if refusal and refusal.code == "judge_budget_exhausted":
        return refused(answer | apis.guess().error(refusal), refusal)
    return json_response(answer, headers=details_of(refusal) if refusal else None)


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
