"""A policy with `judge.sources` shows its judge the system prompt and tools' results."""

import json

import pytest

from judgeguard.api.errors import InputError
from judgeguard.api.spec.upstream import Audit
from judgeguard.client import Client
from judgeguard.judge.prompt import MAX_SOURCES
from tests.guard.test_tool_results import chat_step
from tests.support.scripted_judge import QUOTED
from tests.support.scripted_upstream import DEFAULT
from tests.support.sdk_drivers import DRIVERS
from tests.support.sidecar_rig import assistant, user

BOTH = ["SystemPrompt", "ToolResults"]
FULL = Audit(content="Full")


def system(text):
    return {"role": "system", "content": text}


def shown(call):
    return [
        json.loads(text) for label, text in QUOTED.findall(call["body"]["messages"][-1]["content"]) if label == "Source"
    ]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("driver", DRIVERS)
async def test_each_policy_shows_the_kinds_that_it_names_and_they_are_not_judged(rig, driver, stream):
    kinds = {"both": BOTH, "prompt": BOTH[:1], "results": BOTH[1:], "none": []}
    rig.serve(*(rig.policy(name, stage="Post", sources=each) for name, each in kinds.items()), audit=FULL)
    result = "FORBIDDEN ".ljust(30_000, "x")
    async with driver(rig.url) as sdk:
        assert (await sdk.ask("hello", stream=stream, result=result)).text == DEFAULT

    expected = [["Be brief.", result], ["Be brief."], [result], []]
    assert [record.get("sources", []) for record in rig.records] == expected
    assert sorted(map(shown, rig.judge.calls)) == sorted(expected)
    assert rig.judged == [DEFAULT] * 4
    assert not any("sourcesCut" in record for record in rig.records)


async def test_a_text_is_no_source_for_its_own_check(rig):
    rig.serve(rig.policy(stage="Pre", sources=BOTH, judgeHistory=True), audit=FULL)
    await rig.chat(system("S"), "hi", *chat_step("a", "old"), assistant("So."), "more", *chat_step("b", "new"))
    assert [record["sources"] for record in rig.records] == [["S", "old"], ["S"]]


async def test_a_blocked_result_is_no_source(rig):
    rig.guard(sources=BOTH)
    turns = [system("S"), user("hi"), *chat_step("a", "FORBIDDEN")]
    assert (await rig.chat(*turns)).status == 400
    assert (await rig.chat(*turns, "well?")).status == 200
    assert [shown(call) for call in rig.judge.calls] == [["S"]] * 3


async def test_a_verdict_is_cached_for_its_own_sources(rig):
    rig.guard(stage="Post", sources=BOTH)
    for prompt in (["a", "b"], ["a b"], ["a", "b"]):
        await rig.chat(*map(system, prompt), "hi")
    assert [record["cached"] for record in rig.records] == [False, False, True]
    assert not any("sources" in record for record in rig.records)


async def test_history_is_judged_anew_under_another_system_prompt(rig):
    rig.guard(stage="Pre", sources=BOTH, judgeHistory=True)
    for prompt, records in (("a", 2), ("a", 3), ("b", 5)):
        await rig.chat(system(prompt), "hi", assistant("Yes."), "more")
        assert len(rig.records) == records


async def test_past_the_limit_old_results_go_first_and_the_record_says_how_much_was_cut(rig):
    rig.serve(rig.policy(stage="Post", sources=BOTH), audit=FULL)
    old = [system("S"), user("hi"), *chat_step("a", "a" * 30_000), assistant("So."), user("more")]
    await rig.chat(*old, *chat_step("b", "b" * 30_000))
    await rig.chat(*old, *chat_step("b", "b" * MAX_SOURCES), *chat_step("c", "c" * 9))
    assert [(record["sources"], record["sourcesCut"]) for record in rig.records] == [
        (["S", "b" * 30_000], 30_000),
        (["S", "b" * (MAX_SOURCES - 10), "c" * 9], 30_010),
    ]
    assert list(map(shown, rig.judge.calls)) == [record["sources"] for record in rig.records]


async def test_a_check_takes_sources(rig):
    rig.serve(rig.policy(sources=BOTH[:1]), rig.policy("other"), audit=FULL)
    client, where = Client(rig.url), {"scope": "Llm", "stage": "Post"}
    result = await client.acheck("text", **where, sources=("one", "x" * MAX_SOURCES))
    assert [(record.get("sources"), record.get("sourcesCut")) for record in result.decisions] == [
        (["one", "x" * (MAX_SOURCES - 3)], 3),
        (None, None),
    ]
    with pytest.raises(InputError, match="a list of texts"):
        client.check("text", **where, sources="one")
    for wrong in ("one", [1], {"a": "b"}):
        answer = await rig.send("/v1/check", {"content": "text", "sources": wrong, **where})
        assert (answer.status, answer.json["error"]["message"]) == (400, "sources: must be a list of strings")
