import asyncio

from hypothesis import given
from hypothesis import strategies as st

from judgeguard.judge.check import Spend
from judgeguard.judge.pacing.attempts import PARALLEL_PARTS, CheckAttempts
from judgeguard.judge.prompt import MAX_CONTENT, MAX_CONTEXT, MAX_PART, OVERLAP, split
from judgeguard.judge.verdict import refused_for_safety
from tests.judge.builders import check, policy, subject

GAP = " " * MAX_PART


@given(st.integers(0, 3 * MAX_PART), st.integers(0, MAX_PART))
def test_any_passage_up_to_the_overlap_is_whole_in_some_part(before, after):
    passage = "x" * OVERLAP
    parts = split(" " * before + passage + " " * after)
    assert any(passage in part for part in parts)
    assert max(map(len, parts)) <= MAX_PART


def test_text_that_fits_is_one_part():
    assert (split(""), split(GAP), len(split(GAP + "x"))) == ([""], [GAP], 2)


async def test_the_worst_part_decides_and_all_are_paid_for(judge, client):
    verdict, spend = await check(client, policy(judge.url), f"score=1{GAP}score=5{GAP}score=3")
    assert (verdict.score, spend.calls, spend.units, judge.count) == (5, 3, 3, 3)


async def test_a_violation_outweighs_an_error_and_an_error_a_pass(judge, client):
    assert (await check(client, policy(judge.url), f"JUDGE_ERROR{GAP}FORBIDDEN"))[0].outcome == "violated"
    assert (await check(client, policy(judge.url), f"score=1{GAP}JUDGE_ERROR"))[0].outcome == "error"


async def test_a_violation_outweighs_a_part_that_times_out():
    async def ask(_, part):
        return refused_for_safety("content_filter") if "x" in part else await asyncio.Future()

    assert (await CheckAttempts(ask, timeout=0.01).run(subject(f"{GAP}x"))).outcome == "violated"


async def test_few_parts_run_at_once_and_withdrawal_stops_the_rest(judge, client):
    judge.hang = True
    checking = asyncio.create_task(check(client, policy(judge.url), GAP * 20))
    await judge.called(PARALLEL_PARTS)
    client.follow([policy(judge.url, withdrawn=True)])
    judge.hang = False
    verdict, spend = await checking
    assert (verdict.error_kind, spend.calls, judge.count) == ("Withdrawn", PARALLEL_PARTS, PARALLEL_PARTS)


async def test_past_the_limits_nothing_is_sent(judge, client):
    for fields in ({"content": "x" * (MAX_CONTENT + 1)}, {"tool": "x" * 1001}):
        verdict, spend = await check(client, policy(judge.url), **fields)
        assert (verdict.error_kind, spend, judge.count) == ("TooLarge", Spend(), 0)


async def test_only_the_most_recent_context_is_sent(judge, client):
    await check(client, policy(judge.url), context="old" + "n" * MAX_CONTEXT)
    assert judge.calls[0]["context"] == "n" * MAX_CONTEXT
