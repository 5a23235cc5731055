import asyncio

import pytest
from aiohttp import web

from judgeguard.judge.pacing.attempts import CheckAttempts
from judgeguard.judge.prompt import MAX_PART
from judgeguard.judge.verdict import refused_for_safety
from tests.judge.builders import QUESTION, check, policy, subject


def choice(**fields):
    return {"choices": [fields]}


def error(**fields):
    return {"error": fields}


def filtered():
    return web.json_response(error(code="content_filter"), status=400)


CODES = ["content_filter", "invalid_prompt", "bio_policy", "cyber_policy", "data_inspection_failed"]
STOPS = ["content_filter", "content_filter: PROHIBITED_CONTENT", "PROHIBITED_CONTENT", "SAFETY", "sensitive"]
REFUSALS = [
    *((400, error(code=code, message="It says: my diary"), code) for code in CODES),
    *((200, choice(finish_reason=stop), stop) for stop in STOPS),
    (200, choice(message={"content": None, "refusal": "Not my diary."}, finish_reason="stop"), "refusal"),
    (200, choice(message={"content": [{"type": "refusal", "refusal": "No."}]}), "refusal"),
    (200, choice(finish_reason="error", native_finish_reason="BLOCKLIST"), "BLOCKLIST"),
    (200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}, "PROHIBITED_CONTENT"),
    (200, error(code=403, message="Gemini blocked the request: PROHIBITED_CONTENT"), "PROHIBITED_CONTENT"),
    (200, choice(error={"code": "bio_policy"}), "bio_policy"),
    (400, [error(code=400, message="Blocked for PROHIBITED_CONTENT.")], "PROHIBITED_CONTENT"),
    (400, error(innererror={"code": "ResponsibleAIPolicyViolation"}), "ResponsibleAIPolicyViolation"),
    (400, error(code=400, metadata={"raw": '{"error": {"code": "invalid_prompt"}}'}), "invalid_prompt"),
    (400, error(code="invalid_request_error", message="Content Exists Risk"), "content_filter"),
    (403, error(code=403, metadata={"reasons": ["violence"], "flagged_input": "my diary"}), "content_filter"),
    (403, {"code": "permission-denied", "error": "Content violates usage guidelines."}, "content_filter"),
]


@pytest.mark.parametrize("question", [None, QUESTION])
@pytest.mark.parametrize(("status", "body", "cause"), REFUSALS)
async def test_a_safety_refusal_is_a_violation_that_names_its_cause(judge, client, status, body, cause, question):
    judge.canned.append(web.json_response(body, status=status))
    verdict, _ = await check(client, policy(judge.url, onError="Allow", threshold=6, question=question), "my diary")
    assert (verdict.outcome, verdict.safety_refusal, judge.count) == ("violated", cause, 1)
    assert cause in verdict.reason
    assert "diary" not in repr(verdict)


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, {"stop_reason": "refusal"}, "refusal"),
        (400, error(message="Output blocked by content filtering policy"), "content_filter"),
    ],
)
async def test_anthropic_refuses_in_two_ways(judge, client, status, body, cause):
    judge.canned.append(web.json_response(body, status=status))
    verdict, _ = await check(client, policy(judge.root, judge={"api": "Anthropic"}))
    assert (verdict.outcome, verdict.safety_refusal) == ("violated", cause)


@pytest.mark.parametrize("body", [error(code="content_filter_error"), error(message="Unknown field: safety")])
async def test_other_errors_are_not_safety_refusals(judge, client, body):
    judge.canned.append(web.json_response(body, status=400))
    assert (await check(client, policy(judge.url)))[0].error_kind == "Refused"


@pytest.mark.parametrize(("content", "outcome"), [("hello", "passed"), ("FORBIDDEN", "violated")])
async def test_a_text_is_judged_again_without_a_context_that_may_be_the_cause(judge, client, content, outcome):
    judge.canned.append(filtered())
    verdict, spend = await check(client, policy(judge.url), content, context="user: something vile")
    assert (verdict.outcome, verdict.safety_refusal, verdict.context_refusal) == (outcome, None, "content_filter")
    assert ([call["context"] for call in judge.calls], spend.calls) == (["user: something vile", ""], 2)


async def test_a_long_text_can_pass_without_its_context(judge, client):
    judge.canned.append(filtered())
    verdict, spend = await check(client, policy(judge.url), "x" * (MAX_PART + 1), context="earlier")
    assert (verdict.outcome, verdict.context_refusal, spend.calls) == ("passed", "content_filter", 3)


@pytest.mark.parametrize("then", [filtered, lambda: web.Response(status=401), lambda: web.Response(text="?")])
async def test_the_refusal_stands_unless_the_text_gets_a_verdict_by_itself(judge, client, then):
    judge.canned.extend([filtered(), then()])
    verdict, _ = await check(client, policy(judge.url, onError="Allow"), context="earlier")
    assert (verdict.outcome, verdict.safety_refusal, judge.count) == ("violated", "content_filter", 2)


async def test_the_refusal_stands_when_the_second_call_times_out():
    async def ask(asked, _):
        return refused_for_safety("content_filter") if asked.context else await asyncio.Future()

    assert (await CheckAttempts(ask, timeout=0.01).run(subject(context="earlier"))).outcome == "violated"
