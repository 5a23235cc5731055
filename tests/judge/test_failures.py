import asyncio
from email.utils import formatdate

import pytest
from aiohttp import web

from hack.devenv import ports
from judgeguard.judge.call import MAX_REPLY_BYTES
from judgeguard.judge.check import Spend
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.failures import retry_after
from judgeguard.judge.pacing import breaker
from tests.judge.builders import check, policy


def failure(status, headers=None, **error):
    return web.json_response({"error": error}, status=status, headers=headers)


@pytest.mark.parametrize("status", [408, 429, 500, 503, 529])
async def test_a_passing_failure_is_retried_and_costs_a_call_but_no_units(judge, client, status):
    judge.canned.append(failure(status))
    verdict, spend = await check(client, policy(judge.url))
    assert (verdict.outcome, spend.calls, spend.units, spend.estimated_calls) == ("passed", 2, 1, 0)


@pytest.mark.parametrize(
    ("status", "calls", "kind"), [(503, 3, "Unavailable"), (400, 1, "Refused"), (401, 1, "Refused")]
)
async def test_retries_are_bounded(judge, client, status, calls, kind):
    judge.status = status
    verdict, spend = await check(client, policy(judge.url))
    assert (verdict.error_kind, spend, judge.count) == (kind, Spend(calls=calls), calls)


@pytest.mark.parametrize("headers", [{"Retry-After": "3600"}, {"x-should-retry": "false"}])
async def test_a_retry_that_cannot_come_in_time_is_not_waited_for(judge, client, headers):
    judge.canned.append(failure(429, headers))
    verdict, _ = await check(client, policy(judge.url))
    assert (verdict.error_kind, judge.count) == ("Unavailable", 1)


def test_retry_after_has_three_spellings(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1000)
    assert retry_after({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert retry_after({"retry-after": formatdate(1012, usegmt=True)}) == 12
    assert [retry_after({"retry-after": bad}) for bad in ("soon", "nan", "-1", "")] == [None] * 4


async def test_a_timeout_is_an_error_with_an_estimated_cost(judge, client):
    judge.hang = True
    verdict, spend = await check(client, policy(judge.url, timeout="3s"))
    assert (verdict.error_kind, spend.calls, spend.estimated_calls, spend.units) == ("Timeout", 1, 1, 1)


async def test_a_refused_connection_costs_nothing(client):
    verdict, spend = await check(client, policy(f"http://127.0.0.1:{ports.reserve()}/v1"))
    assert (verdict.error_kind, spend) == ("Unavailable", Spend())


async def test_an_unusable_endpoint_is_an_error(client):
    verdict, spend = await check(client, policy("http://127.0.0.1:port/v1"))
    assert (verdict.error_kind, spend) == ("Refused", Spend())


async def test_the_content_filter_of_azure_is_a_violation(judge, client):
    judge.canned.append(failure(400, code="content_filter", innererror={"code": "ResponsibleAIPolicyViolation"}))
    azure = policy(judge.root, judge={"api": "AzureOpenAI", "deployment": "eu"}, onError="Allow", threshold=6)
    verdict, spend = await check(client, azure)
    assert (verdict.outcome, verdict.score, spend) == ("violated", 6, Spend(calls=1))


async def test_another_model_than_expected_is_an_error_that_is_paid_for(judge, client):
    pinned = policy(judge.url, judge={"expectedModel": "small"})
    assert (await check(client, pinned, "one"))[0].outcome == "passed"
    judge.model = "small-next"
    verdict, spend = await check(client, pinned, "two")
    assert (verdict.error_kind, verdict.model, spend.units) == ("UnexpectedModel", "small-next", 1)


async def test_a_redirect_is_not_followed(judge, client):
    judge.canned.append(web.Response(status=307, headers={"Location": f"{judge.root}/other/v1/chat/completions"}))
    verdict, _ = await check(client, policy(judge.url, key="KEY"))
    assert (verdict.error_kind, judge.tenants["other"].count) == ("Refused", 0)


@pytest.mark.parametrize("body", [b"<html>", b" " * (MAX_REPLY_BYTES + 1)], ids=["html", "huge"])
async def test_an_unreadable_reply_is_an_error(judge, client, body):
    judge.canned.append(web.Response(body=body))
    verdict, spend = await check(client, policy(judge.url))
    assert (verdict.error_kind, spend.estimated_calls) == ("BadVerdict", 1)


async def test_an_error_holds_neither_key_nor_content(judge, client):
    judge.canned.append(failure(401, code="invalid_api_key", message="sk-secret is wrong for: my diary"))
    verdict, _ = await check(client, policy(judge.url, key="KEY"), "my diary")
    assert "HTTP 401 (invalid_api_key)" in verdict.error
    assert "sk-secret" not in repr(verdict)
    assert "diary" not in repr(verdict)


@pytest.mark.parametrize("key", [None, "", "sk-one\nsk-two"])
async def test_no_call_is_made_without_a_usable_key(judge, key):
    async with JudgeClient(lambda _: key) as client:
        verdict, _ = await check(client, policy(judge.url, key="KEY"))
    assert (verdict.error_kind, judge.count) == ("MissingCredential", 0)
    assert "sk-" not in verdict.error


async def test_a_withdrawn_judge_gives_no_call_and_no_cached_verdict(judge, client):
    await check(client, policy(judge.url))
    verdict, _ = await check(client, policy(judge.url, withdrawn=True))
    assert (verdict.error_kind, judge.count) == ("Withdrawn", 1)


async def test_withdrawal_stops_the_retries_of_a_check_under_way(judge, client):
    judge.hang, judge.status = True, 503
    checking = asyncio.create_task(check(client, policy(judge.url)))
    await judge.called()
    client.follow([policy(judge.url, withdrawn=True)])
    judge.hang, judge.status = False, 503
    assert ((await checking)[0].error_kind, judge.count) == ("Withdrawn", 1)

    client.follow([policy(judge.url)])
    judge.status = 200
    assert (await check(client, policy(judge.url)))[0].outcome == "passed"


async def fail_repeatedly(client, guard, texts=None):
    for text in texts or map(str, range(breaker.FAILURES_TO_OPEN)):
        assert (await check(client, guard, text))[0].outcome == "error"


async def test_a_judge_that_is_down_is_only_probed_until_it_answers(judge, client, monkeypatch):
    now = [0]
    monkeypatch.setattr("judgeguard.judge.client.monotonic", lambda: now[0])
    guard, judge.status = policy(judge.url), 503
    await fail_repeatedly(client, guard)
    judge.status = 200

    verdict, spend = await check(client, guard)
    assert (verdict.error_kind, spend) == ("Unavailable", Spend())
    now[0] += breaker.PROBE_INTERVAL
    assert [(await check(client, guard, text))[0].outcome for text in "ab"] == ["passed", "passed"]


def test_an_open_breaker_admits_one_probe_in_each_interval():
    gate = breaker.Breaker()
    for text in range(breaker.FAILURES_TO_OPEN):
        gate.failed(bytes([text]), 0)
    assert [gate.admits(now) for now in (0.5, 1, 1.5, 2)] == [False, True, False, True]


@pytest.mark.parametrize(
    ("status", "texts"),
    [
        (400, list("abcdef")),
        (429, list("abcdef")),
        (200, [f"JUDGE_ERROR {n}" for n in range(6)]),
        (500, ["the same text"] * 6),
        (500, [letter * 5000 for letter in "abcdef"]),
    ],
)
async def test_bad_content_does_not_open_the_breaker(judge, client, status, texts):
    guard, judge.status = policy(judge.url), status
    await fail_repeatedly(client, guard, texts)
    judge.status = 200
    assert (await check(client, guard))[0].outcome == "passed"


async def test_measurements_have_no_breaker(judge):
    async with JudgeClient({}.get, cache_size=0) as client:
        guard, judge.status = policy(judge.url), 503
        await fail_repeatedly(client, guard)
        judge.status = 200
        assert (await check(client, guard))[0].outcome == "passed"


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (429, {"code": "insufficient_quota"}),
        (429, {"type": "insufficient_quota", "code": "a_new_code"}),
        (429, {"code": "project_spend_limit_exceeded"}),
        (400, {"type": "invalid_request_error", "message": "Your credit balance is too low to access the API."}),
        (402, {}),
    ],
)
async def test_a_spent_quota_is_named_and_not_retried(judge, client, status, error):
    judge.canned.append(failure(status, **error))
    verdict, _ = await check(client, policy(judge.url))
    assert (verdict.error_kind, judge.count) == ("Refused", 1)
    assert "add credit" in verdict.error


async def test_a_quota_that_says_when_it_is_renewed_is_a_rate_limit(judge, client):
    judge.canned.append(failure(429, {"Retry-After": "5"}, code="insufficient_quota"))
    verdict, _ = await check(client, policy(judge.url))
    assert (verdict.error_kind, verdict.retry_after, judge.count) == ("Unavailable", 5, 1)


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        ({"code": "unsupported_value", "param": "temperature", "message": "my diary"}, "the parameter temperature"),
        ({"message": "`temperature` is deprecated for this model."}, "the parameter temperature"),
        ({"param": "seed", "message": "Unlike temperature, this is unknown."}, "the parameter seed"),
        ({"param": "max_tokens"}, "set max_completion_tokens"),
        ({"message": "logprobs is not supported with this model"}, "remove the policy's question"),
        ({"message": "output_config.format: Extra inputs are not permitted"}, "structuredOutput: false"),
        ({"message": "This model's maximum context length is 4096: lower max_tokens"}, "context window"),
        ({"param": "diary"}, "check the JudgeModel's parameters"),
    ],
)
async def test_a_rejected_field_is_named_with_its_fix(judge, client, error, fix):
    judge.canned.append(failure(400, **error))
    verdict, _ = await check(client, policy(judge.url, judge={"parameters": {"temperature": 0, "seed": 1}}))
    assert fix in verdict.error
    assert "diary" not in verdict.error
