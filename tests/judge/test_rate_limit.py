import asyncio

import pytest
from aiohttp import web

from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.runner import Patience, judge_cases
from judgeguard.judge import failures
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.pacing import rate_limit
from tests.judge.builders import check, policy


@pytest.fixture
def skip_ahead(monkeypatch):
    """Moves the running loop's clock on."""

    def skip(seconds):
        loop = asyncio.get_running_loop()
        now = loop.time
        monkeypatch.setattr(loop, "time", lambda: now() + seconds)

    return skip


def limited(seconds=60, status=429):
    return web.Response(status=status, headers={"Retry-After": str(seconds)})


def limited_by_google():
    details = [{"@type": "QuotaFailure"}, {"@type": "RetryInfo", "retryDelay": "59.5s"}]
    return web.json_response([{"error": {"code": 429, "details": details}}], status=429)


@pytest.mark.parametrize("answer", [limited, lambda: limited(status=503), limited_by_google])
@pytest.mark.parametrize("cache_size", [0, 10])
async def test_no_policy_calls_a_judge_that_asked_for_a_pause(judge, answer, cache_size, skip_ahead):
    judge.canned.append(answer())
    async with JudgeClient({}.get, cache_size=cache_size) as client:
        results = [
            await check(client, policy(judge.url, rule=f"Rule {n % 2}.", timeout="1s"), str(n)) for n in range(20)
        ]
        assert all(verdict.error_kind == "Unavailable" and 0 < verdict.retry_after <= 60 for verdict, _ in results)
        assert (judge.count, sum(spend.calls for _, spend in results)) == (1, 1)
        skip_ahead(60)
        assert (await check(client, policy(judge.url)))[0].outcome == "passed"


async def test_a_pause_spares_cached_verdicts_and_other_models_and_keys(judge, client):
    await check(client, policy(judge.url), "known")
    judge.canned.append(limited())
    await check(client, policy(judge.url))
    others = [(policy(judge.url), "known"), (policy(judge.url, key="KEY"),), (policy(judge.url, judge={"model": "b"}),)]
    assert [(await check(client, *other))[0].outcome for other in others] == ["passed"] * 3


async def test_one_requests_failure_pauses_no_other(judge, client):
    judge.canned.append(limited(status=500))
    assert [(await check(client, policy(judge.url), text))[0].outcome for text in "ab"] == ["error", "passed"]


async def test_a_pause_has_a_limit(judge, client):
    judge.canned.append(limited("9" * 400))
    assert (await check(client, policy(judge.url)))[0].retry_after == failures.MAX_PAUSE


@pytest.fixture
async def waiting(judge, client, monkeypatch):
    """Ten checks that have met a pause of 60 s, and have time to wait it out."""
    monkeypatch.setattr(rate_limit, "PROBE_WAIT", 100)
    judge.canned.append(limited())
    await check(client, policy(judge.url))
    checks = asyncio.gather(*(check(client, policy(judge.url, timeout="200s"), str(n)) for n in range(10)))
    await asyncio.wait([checks], timeout=0.05)
    assert (judge.count, checks.done()) == (1, False)
    return checks


async def test_checks_with_time_to_spare_wait_and_are_answered(waiting, skip_ahead):
    skip_ahead(60)
    assert [(verdict.outcome, spend.calls) for verdict, spend in await waiting] == [("passed", 1)] * 10


async def test_after_a_pause_one_call_finds_out_for_all(judge, waiting, skip_ahead):
    judge.canned.append(limited(500))
    skip_ahead(60)
    assert ({verdict.error_kind for verdict, _ in await waiting}, judge.count) == ({"Unavailable"}, 2)


async def test_a_judge_withdrawn_during_a_pause_is_not_called(judge, client, waiting, skip_ahead):
    client.follow([policy(judge.url, withdrawn=True)])
    skip_ahead(60)
    assert ({verdict.error_kind for verdict, _ in await waiting}, judge.count) == ({"Withdrawn"}, 1)


async def test_a_limit_that_names_no_time_pauses_all_too(judge, client, monkeypatch):
    monkeypatch.setattr(failures, "DEFAULT_PAUSE", 60)
    judge.status = 429
    assert [(await check(client, policy(judge.url), text))[1].calls for text in "ab"] == [1, 0]


async def test_an_evaluation_waits_out_a_pause_that_outlasts_the_timeout(judge, skip_ahead):
    judge.canned.append(limited())
    cases = list(enumerate(Case(content=str(n), expected="compliant") for n in range(20)))
    async with JudgeClient({}.get, cache_size=0) as client:
        options = {"samples": 1, "concurrency": 1, "patience": Patience(0, 300, pause=0)}
        run = asyncio.create_task(judge_cases(client.check, policy(judge.url), cases, **options))
        await judge.called()
        await asyncio.wait([run], timeout=0.3)
        skip_ahead(60)
        results, gave_up = await run
    assert ([result.verdict.outcome for result in results], gave_up, judge.count) == (["passed"] * 20, False, 21)
