import asyncio

import pytest

from judgeguard.judge.check import Spend
from judgeguard.judge.client import JudgeClient
from tests.judge.builders import check, policy, subject


async def test_a_cached_verdict_costs_nothing(judge, client):
    first, _ = await check(client, policy(judge.url), "FORBIDDEN")
    second, spend = await check(client, policy(judge.url), "FORBIDDEN")
    assert (first.cached, second.cached, second.score, spend, judge.count) == (False, True, 6, Spend(), 1)


@pytest.mark.parametrize(
    "change", [{"content": "other"}, {"context": "earlier"}, {"scope": "Agent"}, {"stage": "Post"}, {"tool": "pay"}]
)
async def test_any_change_to_the_subject_is_judged_again(judge, client, change):
    await check(client, policy(judge.url))
    assert not (await check(client, policy(judge.url), **change))[0].cached


async def test_another_digest_is_judged_again(judge, client):
    verdicts = [(await check(client, policy(judge.url, threshold=n), "score=3"))[0].outcome for n in (2, 4)]
    assert verdicts == ["violated", "passed"]


async def test_errors_are_not_cached(judge, client):
    judge.garbage = True
    assert (await check(client, policy(judge.url)))[0].outcome == "error"
    judge.garbage = False
    assert (await check(client, policy(judge.url)))[0].outcome == "passed"


@pytest.mark.parametrize(("size", "judged"), [(2, "abcb"), (0, "abacab")])
async def test_the_least_recently_used_verdict_makes_room(judge, size, judged):
    async with JudgeClient({}.get, cache_size=size) as client:
        for text in "abacab":
            await check(client, policy(judge.url), text)
    assert "".join(call["text"] for call in judge.calls) == judged


async def held(judge, client, callers):
    judge.hang = True
    spends = [Spend() for _ in range(callers)]
    tasks = [asyncio.create_task(client.check(policy(judge.url), subject(), spend)) for spend in spends]
    await judge.called()
    return tasks, spends


@pytest.mark.parametrize("cancelled", [0, 1, 2])
async def test_identical_checks_share_one_call_that_is_counted_once(judge, client, cancelled):
    tasks, spends = await held(judge, client, 3)
    for task in tasks[:cancelled]:
        task.cancel()
    judge.hang = False
    verdicts = await asyncio.gather(*tasks[cancelled:])

    assert [(v.outcome, v.cached) for v in verdicts] == [("passed", False)] + [("passed", True)] * (2 - cancelled)
    assert spends.pop(cancelled) == Spend(calls=1, input_tokens=100, output_tokens=10, units=1)
    assert (spends, judge.count) == ([Spend(), Spend()], 1)


@pytest.mark.parametrize("cancellations", [1, 3])
async def test_when_all_callers_leave_the_call_ends_and_is_counted_once(judge, client, cancellations):
    tasks, spends = await held(judge, client, 2)
    for _ in range(cancellations):
        for task in tasks:
            task.cancel()
        await asyncio.sleep(0)
    await asyncio.wait(tasks)

    assert all(task.cancelled() for task in tasks)
    assert sorted((spend.calls, spend.estimated_calls, spend.units) for spend in spends) == [(0, 0, 0), (1, 1, 1)]
    judge.hang = False
    verdict, _ = await check(client, policy(judge.url))
    assert (verdict.outcome, verdict.cached) == ("passed", False)


async def test_measurements_share_nothing_and_count_when_cancelled(judge):
    async with JudgeClient({}.get, cache_size=0) as client:
        tasks, spends = await held(judge, client, 2)
        await judge.called(2)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    assert [spend.estimated_calls for spend in spends] == [1, 1]
