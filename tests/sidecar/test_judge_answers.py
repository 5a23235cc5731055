"""What clients and records are told of a judge's rate limit and safety refusals."""

import asyncio

import pytest
from aiohttp import web

from tests.support.sdk_drivers import ERRORS, Anthropic, Chat, Responses
from tests.support.sidecar_rig import assistant


def flagged(code):
    return web.json_response({"error": {"code": code}}, status=400)


@pytest.mark.parametrize("driver", [Chat, Responses, Anthropic])
async def test_one_rate_limit_stops_every_policys_calls_and_clients_are_told_when(rig, driver):
    rig.serve(rig.policy("banking"), rig.policy("manners"))
    rig.judge.status, rig.judge.retry_after = 429, 60
    async with driver(rig.url) as sdk:
        with pytest.raises(ERRORS) as caught:
            await sdk.ask("hello")
    calls = rig.judge.count
    answers = await asyncio.gather(*(rig.chat(str(n)) for n in range(20)))
    checked = await rig.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": "hi"})

    assert {answer.refusal for answer in answers} == {(503, "judge_unavailable")}
    assert all(0 < int(told.headers["Retry-After"]) <= 60 for told in (caught.value.response, checked, *answers))
    assert rig.judge.count == calls <= 2


async def test_a_safety_refusal_blocks_a_policy_that_fails_open_and_its_record_says_why(rig):
    rig.guard(stage="Pre", onError="Allow")
    rig.judge.canned.append(flagged("invalid_prompt"))
    assert (await rig.chat("hello")).refusal == (400, "judge_blocked")
    [record] = await rig.recorded(1)
    assert (record["outcome"], record["safetyRefusal"], "reason" in record) == ("violated", "invalid_prompt", False)


async def test_a_filter_that_fires_on_an_earlier_turn_does_not_block_the_new_one(rig):
    rig.guard(stage="Pre")
    rig.judge.canned.append(flagged("content_filter"))
    assert (await rig.chat("something vile", assistant("No."), "hello")).status == 200
    [record] = await rig.recorded(1)
    assert (record["outcome"], record["contextRefusal"], record["calls"]) == ("passed", "content_filter", 2)
