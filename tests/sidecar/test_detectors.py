"""Policies with detectors, alone and before a judge, in a real sidecar."""

import asyncio
import json
import subprocess
import sys
import threading
import time

import anthropic
import openai
import pytest

from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.budget import Budget
from judgeguard.detect.detector import PIECE, Scan
from judgeguard.judge import detection, searches
from judgeguard.protocol.sidecar_config import ResolvedPolicy, ShadowTrial
from tests.support.sidecar_rig import eventually, user

CARD = "4111 1111 1111 1111"
DETECT = {"entities": ["CreditCard", "Email"], "words": ["falcon"], "patterns": [{"name": "Ticket", "regex": r"T-\d+"}]}
BLOCKED, SPENT = "judge_blocked", "judge_budget_exhausted"


def free(name="cards", **fields):
    return ResolvedPolicy.of(name, Configuration.from_json({"rule": "No cards.", "detect": DETECT} | fields), None)


async def codes(rig, *texts):
    return [(await rig.chat(text)).refusal[1] for text in texts]


async def check(rig, content):
    return (await rig.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": content})).json


async def test_a_match_blocks_at_no_cost_and_is_counted_without_its_text(rig):
    rig.serve(free(stage="Pre"))
    async with openai.AsyncOpenAI(base_url=f"{rig.url}/openai", api_key="k") as client:
        await client.chat.completions.create(model="m", messages=[user("Hello.")])
        with pytest.raises(openai.BadRequestError, match="Blocked by the policy cards"):
            await client.chat.completions.create(model="m", messages=[user(f"{CARD}, Falcon, T-1 and T-2")])
    fields = ("outcome", "score", "decidedBy", "matches", "judge", "units", "calls")
    assert [[record.get(field) for field in fields] for record in await rig.recorded(2)] == [
        ["passed", 0, "detector", None, None, 0, 0],
        ["violated", 6, "detector", {"CreditCard": 1, "Ticket": 2, "Word": 1}, None, 0, 0],
    ]
    assert CARD not in rig.output.read_text()
    assert (rig.judge.count, len(rig.upstream.calls)) == (0, 1)


async def test_a_streamed_reply_is_checked(rig):
    rig.serve(free(stage="Post", detect={"patterns": [{"name": "Anything", "regex": r"\w"}]}))
    async with anthropic.AsyncAnthropic(base_url=f"{rig.url}/anthropic", api_key="k") as client:
        with pytest.raises(anthropic.APIStatusError, match="Blocked by the policy cards"):
            async with client.messages.stream(model="m", max_tokens=9, messages=[user("Hello.")]) as stream:
                await stream.get_final_message()


async def test_the_judge_is_asked_only_about_a_text_that_matches(rig):
    rig.guard(stage="Pre", detect=DETECT)
    assert await codes(rig, "FORBIDDEN", "A falcon.", "A FORBIDDEN falcon.") == [None, None, BLOCKED]
    assert rig.judged == ["A falcon.", "A FORBIDDEN falcon."]
    assert [(record["decidedBy"], record.get("matches")) for record in await rig.recorded(3)] == [
        ("detector", None),
        ("judge", {"Word": 1}),
        ("judge", {"Word": 1}),
    ]


@pytest.mark.parametrize("on_exhausted", ["Block", "Allow"])
async def test_a_spent_budget_stops_no_free_check(rig, on_exhausted):
    budget = Budget.from_json({"units": 0, "onExhausted": on_exhausted})
    unpaid = SPENT if on_exhausted == "Block" else None
    rig.serve(free(), budget=budget)
    assert await codes(rig, "Hello.", CARD) == [None, BLOCKED]
    rig.serve(rig.policy(detect=DETECT), budget=budget)
    assert await codes(rig, "Hello.", "A falcon.") == [None, unpaid]
    rig.serve(rig.policy(), free(), budget=budget)
    assert await codes(rig, "Hello.", CARD) == [unpaid, BLOCKED]
    assert (await check(rig, CARD))["code"] == BLOCKED
    assert rig.judge.count == 0


async def test_a_free_candidate_runs_in_shadow_under_a_spent_budget(rig):
    trial = ShadowTrial(id="t", policy=free(stage="Pre", detect={"words": ["heron"]}))
    rig.serve(free(stage="Pre"), shadows=[trial], budget=Budget(units=0))
    assert await codes(rig, "A heron.") == [None]
    assert {r["purpose"]: r["outcome"] for r in await rig.recorded(2)} == {
        "enforcement": "passed",
        "shadow": "violated",
    }


async def test_a_lone_surrogate_hides_nothing(rig):
    rig.serve(free())
    body = json.dumps({"model": "m", "messages": [user(f"\ud800 {CARD}")]})
    assert (await rig.send("/openai/chat/completions", body)).status == 400
    assert not rig.upstream.calls


async def test_other_calls_are_served_while_a_large_text_is_read(rig, monkeypatch):
    entered, release, feed = threading.Event(), threading.Event(), Scan.feed

    def held(scan, piece, **options):
        if len(piece) == PIECE:
            entered.set()
            assert release.wait(60)
        return feed(scan, piece, **options)

    monkeypatch.setattr(Scan, "feed", held)
    rig.serve(free())
    large = asyncio.create_task(check(rig, "x " * (PIECE - 4) + CARD))
    await asyncio.to_thread(entered.wait, 60)
    assert (await check(rig, "Hello."))["allowed"]
    release.set()
    assert (await large)["decisions"][0]["matches"] == {"CreditCard": 1}


@pytest.mark.parametrize("action", ["Block", "Mask"])
async def test_slow_texts_take_turns_and_a_new_one_goes_first(rig, monkeypatch, action):
    """More of them than any default pool has threads."""
    slow, at_work, crowds, feed = set(), set(), set(), Scan.feed

    def slowly(scan, piece, **options):
        if piece.startswith("xx"):
            slow.add(scan)
            at_work.add(scan)
            crowds.add(len(at_work))
            time.sleep(0.03)
            at_work.remove(scan)
            return []
        return feed(scan, piece, **options)

    monkeypatch.setattr(Scan, "feed", slowly)
    monkeypatch.setattr(searches, "_TURN", 0)
    rig.serve(free(action={"type": action}, stage="Pre"))
    calls = [asyncio.create_task(rig.chat("x" * PIECE * 100)) for _ in range(33)]
    await eventually(lambda: len(slow) == len(calls))
    assert (await rig.chat("word " * 500)).status == 200
    assert (any(call.done() for call in calls), crowds) == (False, {1})
    for call in calls:
        call.cancel()
    await eventually(lambda: all(thread.name != "search" for thread in threading.enumerate()))
    assert len(rig.upstream.calls) == 1


async def test_short_texts_that_are_slow_let_the_loop_run_between_them():
    order = []

    def work():
        order.append("search")
        asyncio.get_running_loop().call_soon(order.append, "loop")
        time.sleep(0.01)

    await asyncio.gather(*(searches.run(work, 1, short=1) for _ in range(3)))
    assert order == ["search", "loop"] * 3


async def test_padding_does_not_get_a_text_through_and_counting_stops(rig, monkeypatch):
    rig.serve(free(onError="Allow", timeout="0.001ms"))
    assert (await check(rig, "x " * PIECE + CARD))["code"] == "request_too_large"
    monkeypatch.setattr(detection, "MAX_COUNTED", 10)
    rig.serve(free(detect={"words": ["falcon"]}))
    assert 10 <= (await check(rig, ("falcon" + " " * 94) * 1000))["decisions"][0]["matches"]["Word"] < 1000


async def test_a_pattern_that_escaped_admission_is_an_error_and_no_pass(rig):
    rig.serve(free(detect={"patterns": [{"name": "Bad", "regex": "("}]}))
    (record,) = (await check(rig, "Hello."))["decisions"]
    assert (record["errorKind"], record["blocked"]) == ("BadDetector", True)


def test_a_sidecar_without_detectors_loads_none_of_their_libraries():
    code = """
import sys, judgeguard.sidecar.app
from judgeguard.judge.client import JudgeClient
from judgeguard.api.configuration import Configuration
from judgeguard.protocol.sidecar_config import ResolvedPolicy
judged = Configuration.from_json({"rule": "r", "judge": {"endpoint": "http://127.0.0.1:9", "model": "m"}})
JudgeClient({}.get).follow([ResolvedPolicy(name="p", configuration=judged, model_name="m")])
print(judged.problems(), *sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"re2", "stdnum", "phonenumbers"} & set(loaded)
