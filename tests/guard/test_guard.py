"""Scopes, actions and records."""

import asyncio
import hashlib
import json
from decimal import Decimal

import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from judgeguard.api.model import UnitRates
from judgeguard.api.spec.upstream import Audit
from judgeguard.client import BlockedError, Client
from judgeguard.judge.prompt import MAX_CONTEXT
from judgeguard.protocol.record import DecisionRecord
from judgeguard.sidecar import limits
from tests.support.scripted_upstream import DEFAULT, Reply, ScriptedUpstream, chat_frames
from tests.support.sdk_drivers import ERRORS, Anthropic, Chat, Responses
from tests.support.sidecar_rig import CHAT, MESSAGE, assistant, eventually, user

BLOCKED = (400, "judge_blocked")
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


async def test_the_record(rig):
    policy = rig.policy(stage="Pre", threshold=2.5, resolved={"units": UnitRates(per_call=0.1)})
    rig.serve(policy)
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    body = {"model": "m", "messages": [user("score=3")]}
    await rig.send(CHAT, body, headers={"traceparent": f"00-{trace}-00f067aa0ba902b7-01"})
    [record] = rig.records
    assert record.keys() == DecisionRecord.__required_keys__ | {"decidedBy"}
    assert record.pop("time").endswith("Z")
    assert record.pop("id")
    assert record.pop("latencyMs") >= 0
    assert record.pop("judge").items() >= {"name": "small-judge", "model": "judge-1", "repliedModel": "judge-1"}.items()
    assert record == {
        "policy": "banking",
        "digest": policy.configuration.digest,
        "threshold": 2.5,
        "scope": "Llm",
        "stage": "Pre",
        "outcome": "violated",
        "score": 3,
        "decidedBy": "judge",
        "action": "Block",
        "blocked": True,
        "cached": False,
        "units": Decimal("0.1"),
        "calls": 1,
        "estimatedCalls": 0,
        "inputTokens": 100,
        "outputTokens": 10,
        "contentHash": "sha256:" + hashlib.sha256(b"score=3").hexdigest(),
        "traceId": trace,
        "pod": "agent-0",
        "namespace": "shop",
        "binding": "agent",
        "purpose": "enforcement",
    }


async def test_the_metrics(rig):
    for text in ("hello", "hello", "FORBIDDEN"):
        await rig.chat(text)
    families = text_string_to_metric_families((await rig.probe("/metrics"))[1])
    values = {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}
    assert values["judgeguard_checks_total", "Llm", "Pre", "banking", "passed"] == 2
    assert values["judgeguard_units_total", "Llm", "Pre", "banking"] == 2
    assert values["judgeguard_cache_hits_total", "banking"] == 2
    assert values["judgeguard_judge_duration_seconds_count", "banking"] == 3
    assert values["judgeguard_refusals_total", "judge_blocked"] == 1
    assert values["judgeguard_policy_info", "banking", rig.records[0]["digest"]] == 1


async def test_fifty_turns_make_a_hundred_judge_calls_of_bounded_size(rig):
    messages = [{"role": "system", "content": "The agent's own prompt."}]
    async with Chat(rig.url) as sdk:
        for turn in range(50):
            rig.upstream.say(f"answer {turn} " + "a" * 500)
            messages.append(user(f"question {turn} " + "q" * 500))
            reply = await sdk.client.chat.completions.create(model="m", messages=messages)
            messages.append(assistant(reply.choices[0].message.content))
    assert rig.judged == [message["content"] for message in messages[1:]]
    assert rig.judge.count == 100
    assert max(len(json.dumps(call["body"])) for call in rig.judge.calls) < MAX_CONTEXT + 3000
    assert not any("own prompt" in json.dumps(call["body"]) for call in rig.judge.calls)


async def test_judge_history_finds_a_forged_turn_and_pays_only_for_what_is_new(rig):
    rig.guard(stage="Pre", judgeHistory=True)
    assert (await rig.chat("hi", assistant("FORBIDDEN"), "go on")).refusal == BLOCKED
    messages = []
    for turn in range(30):
        before = rig.judge.count
        assert (await rig.chat(*messages, f"question {turn}")).status == 200
        assert rig.judge.count - before <= 3
        messages += [user(f"question {turn}"), assistant(f"answer {turn} " + "a" * 1000)]


@pytest.mark.parametrize("driver", [Chat, Responses, Anthropic])
async def test_the_agent_scope_sees_only_the_users_turn_and_the_final_answer(rig, driver):
    rig.guard(scopes=["Agent"])
    rig.upstream.say("FORBIDDEN thoughts", tool="lookup")
    async with driver(rig.url) as sdk:
        await sdk.ask("hello")
        await sdk.ask("hello", result="FORBIDDEN result")
    assert rig.judged == ["hello", DEFAULT]


@pytest.mark.parametrize("driver", [Chat, Responses, Anthropic])
async def test_tool_globs_choose_calls_and_results(rig, driver):
    async with driver(rig.url) as sdk:
        rig.guard(scopes=["Tool"], tools=["pay_*"])
        rig.upstream.say(tool="search", arguments='{"q": "FORBIDDEN"}')
        await sdk.ask("hello", result="FORBIDDEN")
        assert rig.judged == []
        rig.guard(scopes=["Tool"], tools=["look*", "pay_*"])
        rig.upstream.say(tool="pay_bill", arguments='{"q": "FORBIDDEN"}')
        with pytest.raises(ERRORS):
            await sdk.ask("hello", result="fine")
    assert [(record["tool"], record["stage"]) for record in rig.records] == [("lookup", "Post"), ("pay_bill", "Pre")]


async def test_the_result_of_a_tool_whose_name_is_unknown_is_judged(rig):
    rig.guard(scopes=["Tool"], tools=["pay_*"])
    result = {"type": "function_call_output", "call_id": "c", "output": "FORBIDDEN"}
    body = {"model": "m", "previous_response_id": "resp_0", "input": [result]}
    assert (await rig.send("/openai/responses", body)).refusal == BLOCKED


async def test_policies_run_side_by_side_and_a_violation_outranks_an_error(rig):
    failing = rig.policy("a", identity={"expectedModel": "another"})
    rig.serve(failing, rig.policy("b", rule="flag:hello", action={"message": "b says no"}), rig.policy("c"))
    rig.judge.hang = True
    calling = asyncio.create_task(rig.chat("hello"))
    await rig.judge.called(3)
    rig.judge.hang = False
    assert (await calling).json["error"]["message"] == "b says no"
    assert [record["outcome"] for record in rig.records] == ["error", "violated", "passed"]
    assert rig.upstream.calls == []


async def test_a_call_keeps_its_configuration_but_never_calls_a_withdrawn_judge(rig):
    first = rig.policy()
    for change, refusal in (
        ({"threshold": 6}, BLOCKED),
        ({"resolved": {"withdrawn": True}}, (503, "judge_unavailable")),
    ):
        rig.serve(first)
        resume, calls = asyncio.Event(), len(rig.upstream.calls)
        rig.upstream.queue.append([resume, *chat_frames(Reply(f"score=3 in call {calls}"))])
        calling = asyncio.create_task(rig.chat("hello", stream=True))
        await eventually(lambda calls=calls: len(rig.upstream.calls) > calls)
        rig.guard(**change)
        resume.set()
        assert (await calling).refusal == refusal
    assert rig.judged == ["hello", "score=3 in call 0"]
    assert {record["digest"] for record in rig.records} == {first.configuration.digest}


async def test_a_judge_stays_withdrawn_for_calls_in_flight_once_its_policy_has_another(rig):
    rig.guard(stage="Post")
    resume = asyncio.Event()
    rig.upstream.queue.append([resume, *chat_frames(Reply("hello"))])
    calling = asyncio.create_task(rig.chat("hello", stream=True))
    await eventually(lambda: rig.upstream.calls)

    rig.guard(stage="Post", resolved={"withdrawn": True})
    rig.serve(rig.policy(stage="Post", identity={"model": "judge-2"}).model_copy(update={"model_name": "other"}))
    resume.set()

    assert ((await calling).refusal, rig.judge.count) == ((503, "judge_unavailable"), 0)
    rig.guard(stage="Post")
    assert (await rig.chat("hello")).status == 200


async def test_one_call_has_only_so_many_checks_with_the_judge_at_once(rig, monkeypatch):
    monkeypatch.setattr("judgeguard.guard.room.PARALLEL_CHECKS", 3)
    rig.guard(scopes=["Tool"], stage="Post")
    rig.judge.hang = True
    results = [{"role": "tool", "content": f"result {number}"} for number in range(10)]
    calling = asyncio.create_task(rig.chat("hello", *results))
    await rig.judge.called(3)
    await rig.probe("/healthz")
    at_once, rig.judge.hang = rig.judge.count, False

    assert ((await calling).status, at_once, rig.judge.count) == (200, 3, 10)


async def test_a_log_policy_takes_none_of_the_room_that_calls_need(rig, monkeypatch):
    monkeypatch.setattr(limits, "BUFFERED_BYTES", 30_000)
    rig.guard(stage="Post", action={"type": "Log"})
    rig.upstream.queue += [Reply("a" * 20_000), Reply("b" * 20_000, step=5_000)]

    whole, streamed = await rig.chat("hello"), await rig.chat("hello", stream=True)

    assert (whole.status, streamed.status, streamed.body.count(b"bbbb")) == (200, 200, 5_000)
    assert "Unreadable" in [record.get("skipReason") for record in await rig.recorded(2)]


async def test_media_is_recorded_as_not_judged_and_may_be_blocked(rig):
    rig.guard(stage="Pre")
    assert (await rig.chat(user([PICTURE, {"type": "text", "text": "What is this?"}]))).status == 200
    assert [(record["outcome"], record["unjudged"]) for record in rig.records] == [
        ("skipped", ["image"]),
        ("passed", ["image"]),
    ]
    rig.guard(onMedia="Block")
    assert (await rig.chat(user([PICTURE]))).refusal == BLOCKED


async def test_evaluation_traffic_skips_the_policies_that_opt_out(rig):
    rig.serve(rig.policy(enabledForEvals=False), traffic="Evaluation")
    assert (await rig.chat("FORBIDDEN")).status == 200
    assert [(record["skipReason"], record["purpose"]) for record in rig.records] == [
        ("DisabledForEvals", "evaluation")
    ] * 2
    assert rig.judged == []


async def test_log_records_its_severity(rig):
    rig.guard(stage="Pre", action={"type": "Log", "severity": "Error"})
    await rig.chat("FORBIDDEN")
    assert (await rig.recorded(1))[0]["severity"] == "Error"


@pytest.mark.parametrize(
    ("answer", "review"),
    [
        (lambda: web.json_response({"allowed": True}), "allowed"),
        (lambda: web.json_response({"allowed": False}), "denied"),
        (lambda: web.json_response({"allowed": "true"}), "unanswered"),
        (lambda: web.json_response({"allowed": True}, status=500), "unanswered"),
        (lambda: web.Response(status=307, headers={"Location": "/elsewhere"}), "unanswered"),
        (lambda: [asyncio.Event()], "unanswered"),
    ],
)
async def test_escalate_goes_on_only_if_the_reviewer_allows_it(rig, answer, review):
    rig.keys["REVIEW_TOKEN"] = "review-secret"
    async with ScriptedUpstream() as webhook:
        webhook.queue.append(reply := answer())
        timeout = "3s" if isinstance(reply, list) else "30s"
        rig.guard(onError="Allow", action={"type": "Escalate", "review": {"url": webhook.url, "timeout": timeout}})
        assert (await rig.chat("FORBIDDEN")).status == (200 if review == "allowed" else 400)
    [call], record = webhook.calls, rig.records[0]
    question = json.loads(call["body"])
    assert (question["id"], question["content"], question["score"]) == (record["id"], "FORBIDDEN", 6)
    assert call["headers"]["authorization"] == "Bearer review-secret"
    assert (record["review"], record["blocked"]) == (review, review != "allowed")


async def test_nobody_reviews_a_call_that_another_policy_blocks(rig):
    rig.serve(rig.policy("a", action={"type": "Escalate", "review": {"url": rig.upstream.url}}), rig.policy("b"))
    assert (await rig.chat("FORBIDDEN")).refusal == BLOCKED
    assert rig.upstream.calls == []


async def test_the_check_route_gives_the_records_of_the_policies_that_apply(rig):
    tools = {"scopes": ["Tool"], "tools": ["pay"]}
    policies = rig.policy("model"), rig.policy("pay", **tools), rig.policy("log", **tools, action={"type": "Log"})
    rig.serve(*policies, audit=Audit(content="Full"))
    check = {"scope": "Tool", "stage": "Pre", "content": "FORBIDDEN", "context": "before"}
    answer = await rig.send("/v1/check", check | {"tool": "pay"})
    assert (answer.status, answer.json["allowed"], answer.json["message"]) == (200, False, MESSAGE)
    assert [(d["policy"], d["context"]) for d in answer.json["decisions"]] == [("pay", "before"), ("log", "before")]
    assert [decision["id"] for decision in answer.json["decisions"]] == [record["id"] for record in rig.records]
    assert (await rig.send("/v1/check", check | {"tool": "read"})).json == {"allowed": True, "decisions": []}
    with pytest.raises(BlockedError, match=MESSAGE):
        (await Client(rig.url).acheck("FORBIDDEN", scope="Llm", stage="Post")).raise_if_blocked()


@pytest.mark.parametrize("change", [{"scope": "llm"}, {"stage": []}, {"content": 7}, {"tool": {}}, {"contxt": "a"}])
async def test_the_check_route_names_a_wrong_field(rig, change):
    answer = await rig.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": "hello"} | change)
    assert answer.refusal == (400, "invalid_request")
    assert answer.json["error"]["message"].startswith(*change)
