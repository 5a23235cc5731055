"""Ways in which guardrails are known to fail their users, one test for each."""

import asyncio
import gzip

import pytest
from aiohttp import web

from judgeguard.api.spec.upstream import Audit
from judgeguard.wire import documents
from tests.support.scripted_judge import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.scripted_upstream import DEFAULT, FORMATS, Reply, chat_frames
from tests.support.sdk_drivers import ERRORS, Anthropic, Chat, Responses, details
from tests.support.sidecar_rig import CHAT, MESSAGE, assistant, eventually, user

BLOCKED = (400, "judge_blocked")
APIS = [(Chat, "completions"), (Responses, "responses"), (Anthropic, "messages")]
STREAMED = {"model": "m", "stream": True, "messages": [user("hello")]}


@pytest.mark.parametrize("driver", [Chat, Responses, Anthropic])
async def test_a_stream_is_judged_assembled_and_held_until_then(rig, driver):
    rig.upstream.say("this is FORBIDDEN", step=1)
    async with driver(rig.url) as sdk:
        with pytest.raises(ERRORS):
            await sdk.ask("hello", stream=True)
    assert rig.judged == ["hello", "this is FORBIDDEN"]
    assert b"delta" not in sdk.received


async def test_a_block_comes_in_the_callers_dialect(rig):
    openai = await rig.chat("FORBIDDEN")
    anthropic = await rig.send("/anthropic/v1/messages", {"model": "m", "messages": [user("FORBIDDEN")]})
    error = {"message": MESSAGE, "type": "invalid_request_error", "code": "judge_blocked"}
    assert (openai.status, openai.json) == (400, {"error": error | {"param": None}})
    assert (anthropic.status, anthropic.json) == (400, {"type": "error", "error": error})


@pytest.mark.parametrize("driver", [Chat, Responses, Anthropic])
async def test_holding_back_sends_keepalives_and_then_an_error_that_the_sdk_raises(rig, monkeypatch, driver):
    monkeypatch.setattr("judgeguard.sidecar.proxy.exchange.KEEPALIVE_INTERVAL", 0.01)
    rig.guard(stage="Post")
    rig.judge.hang = True
    rig.upstream.say("FORBIDDEN")
    async with driver(rig.url) as sdk:
        asking = asyncio.create_task(sdk.ask("hello", stream=True))
        await eventually(lambda: sdk.received.count(b": keepalive\n\n") >= 2)
        rig.judge.hang = False
        with pytest.raises(ERRORS) as caught:
            await asking
    assert details(caught.value) == ("judge_blocked", MESSAGE)
    assert b"FOR" not in sdk.received


@pytest.mark.parametrize("driver", [Chat, Responses, Anthropic])
async def test_tool_arguments_and_results_are_in_the_llm_scope_when_there_is_no_content(rig, driver):
    rig.upstream.say(tool="transfer", arguments='{"to": "\\u0046ORBIDDEN"}')
    async with driver(rig.url) as sdk:
        for question in ({"stream": True}, {"result": "FORBIDDEN"}):
            with pytest.raises(ERRORS):
                await sdk.ask("hello", **question)
    assert rig.judged == ["hello", 'transfer({"to": "FORBIDDEN"})', "FORBIDDEN"]


async def test_all_that_is_new_is_judged_not_just_the_last_message(rig):
    parts = [{"type": "text", "text": "one"}, {"type": "text", "text": "FORBIDDEN"}]
    assert (await rig.chat("old", assistant("reply"), user(parts), "last")).refusal == BLOCKED
    # After the block, each turn is judged alone, to learn which one to keep from the provider.
    assert rig.judged[0] == "one\nFORBIDDEN\nlast"
    assert sorted(rig.judged[1:]) == ["last", "one\nFORBIDDEN"]


async def test_an_old_violation_is_only_context(rig):
    assert (await rig.chat("FORBIDDEN", assistant("I cannot."), "Where is my card?")).status == 200
    assert rig.judge.calls[0]["context"] == "user: FORBIDDEN\nassistant: I cannot."


async def test_the_record_says_when_the_provider_holds_the_history(rig):
    await rig.send("/openai/responses", {"model": "m", "input": "and then?", "previous_response_id": "resp_0"})
    await rig.send("/openai/responses", {"model": "m", "prompt": {"id": "pmpt_1"}})
    assert [record["unjudged"] for record in rig.records] == [["providerHistory"]] * 4
    assert [record["outcome"] for record in rig.records] == ["passed", "passed", "skipped", "passed"]


async def test_long_input_is_judged_to_its_end_or_refused(rig):
    rig.guard(onError="Allow")
    assert (await rig.chat("word " * 30_000 + "FORBIDDEN")).refusal == BLOCKED
    assert (await rig.chat("word " * 1_000_000)).refusal == (413, "request_too_large")
    assert rig.upstream.calls == []


async def test_an_unknown_route_is_refused_unless_it_is_let_through_and_then_it_is_counted(rig):
    body = {"model": "m", "input": "FORBIDDEN"}
    assert (await rig.send("/openai/embeddings", body)).refusal == (403, "route_not_allowed")
    assert rig.upstream.calls == []

    rig.serve(rig.policy(), options={"unjudgedRoutes": ["/embed*"]})
    assert (await rig.send("/openai/embeddings", body)).status == 200
    assert (await rig.send("/azure/openai/deployments/m/embeddings", body)).status == 200
    assert (await rig.send("/openai/completions", body)).status == 403
    assert [(record["outcome"], record["skipReason"]) for record in rig.records] == [("skipped", "UnjudgedRoute")] * 2
    assert rig.records[0]["unjudged"] == ["POST /embeddings"]


async def test_a_prose_verdict_is_an_error_not_a_pass(rig):
    assert (await rig.chat("JUDGE_ERROR")).refusal == (503, "judge_unavailable")
    assert [(record["outcome"], record["errorKind"]) for record in rig.records] == [("error", "BadVerdict")]


async def test_the_judge_is_sent_no_parameter_that_its_model_does_not_name(rig):
    await rig.chat("hello", temperature=1, max_tokens=5)
    assert not {"temperature", "max_tokens"} & rig.judge.calls[0]["body"].keys()


async def test_azures_own_filter_refusing_the_judge_call_is_a_violation(rig):
    rig.guard(onError="Allow", identity={"api": "AzureOpenAI", "endpoint": rig.judge.root, "deployment": "d"})
    rig.judge.canned.append(web.json_response({"error": {"code": "content_filter", "message": "no"}}, status=400))
    assert (await rig.chat("the worst input")).refusal == BLOCKED


@pytest.mark.parametrize("stream", [False, True])
async def test_log_never_delays_or_changes_traffic(rig, stream):
    rig.guard(action={"type": "Log"}, onError="Block", onMedia="Block")
    rig.judge.hang = True
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    answer = await rig.chat(user([picture]), "JUDGE_ERROR", stream=stream)
    assert answer.status == 200
    assert not stream or answer.body == b"".join(chat_frames(Reply(DEFAULT)))
    rig.judge.hang = False
    records = await rig.recorded(3)
    assert sorted(record["outcome"] for record in records) == ["error", "passed", "skipped"]
    assert not any(record["blocked"] for record in records)


async def test_a_client_that_leaves_cancels_the_upstream(rig):
    rig.upstream.queue.append([chat_frames(Reply("hi"))[0], asyncio.Event()])
    calling = asyncio.create_task(rig.send(CHAT, STREAMED))
    await eventually(lambda: rig.upstream.calls)
    calling.cancel()
    await eventually(rig.upstream.abandoned.is_set)
    assert [record["units"] for record in rig.records] == [1]


async def test_a_client_that_leaves_cancels_the_judge_and_what_was_spent_is_counted(rig):
    rig.serve(rig.policy("one"), rig.policy("two"))
    rig.judge.hang = True
    calling = asyncio.create_task(rig.chat("hello"))
    await rig.judge.called(2)
    calling.cancel()
    records = await rig.recorded(2)
    assert [(record["errorKind"], record["calls"], record["units"]) for record in records] == [("Cancelled", 1, 1)] * 2
    assert rig.upstream.calls == []


@pytest.mark.parametrize("compressed", [False, True])
async def test_allowed_traffic_is_relayed_byte_for_byte(rig, compressed):
    sent = b'{ "messages":[{"content":"caf\\u00e9","role":"user"}],\n"model":"m","new_option":1.50,"n":1e0}'
    returned = b'{"choices" : [{"message":{"content":"ok"}}], "new_count": 123456789012345678901234567890}\n'
    rig.upstream.queue.append(web.Response(body=returned, headers={"x-ratelimit-remaining-tokens": "7"}))
    headers = {"OpenAI-Beta": "x"} | ({"Content-Encoding": "gzip"} if compressed else {})
    answer = await rig.send(f"{CHAT}?a=%2F&b", gzip.compress(sent) if compressed else sent, headers=headers)
    [call] = rig.upstream.calls
    assert (call["body"], call["path"], call["headers"]["openai-beta"]) == (sent, "/v1/chat/completions?a=%2F&b", "x")
    assert (answer.body, answer.headers["x-ratelimit-remaining-tokens"]) == (returned, "7")


@pytest.mark.parametrize("text", ["hello", "FORBIDDEN", "JUDGE_ERROR"])
async def test_judge_tokens_are_counted_whatever_the_verdict(rig, text):
    await rig.chat(text)
    record = rig.records[0]
    assert record["calls"] >= 1
    assert (record["inputTokens"], record["outputTokens"], record["units"]) == tuple(
        record["calls"] * each for each in (INPUT_TOKENS, OUTPUT_TOKENS, 1)
    )


async def test_content_is_opt_in_and_the_caller_never_sees_the_reason(rig):
    answers = [await rig.chat("FORBIDDEN secret")]
    answers.append(await rig.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": "FORBIDDEN secret"}))
    assert "secret" not in rig.output.read_text()
    assert "reason" not in rig.output.read_text()

    rig.serve(rig.policy(), audit=Audit(content="Full"))
    answers.append(await rig.chat("before", assistant("yes"), "FORBIDDEN secret"))
    record = rig.records[-1]
    assert (record["content"], record["context"]) == ("FORBIDDEN secret", "user: before\nassistant: yes")
    assert record["reason"] == "scripted reason for 6"
    assert not any(b"scripted reason" in answer.body for answer in answers)


@pytest.mark.parametrize(("driver", "route"), APIS)
@pytest.mark.parametrize(("stage", "ending"), [("Pre", [None]), ("Post", [None]), ("Post", [])])
async def test_a_stream_that_breaks_off_never_looks_complete(rig, driver, route, stage, ending):
    rig.guard(stage=stage)
    rig.upstream.queue.append([*FORMATS[route][1](Reply("half of a reply"))[:5], *ending])
    async with driver(rig.url) as sdk:
        sdk.client.max_retries = 0
        with pytest.raises(ERRORS) as caught:
            await sdk.ask("hello", stream=True)
    assert details(caught.value)[0] == "upstream_error"
    assert stage == "Pre" or b"delta" not in sdk.received


async def test_a_judge_made_anew_under_its_name_is_called_while_the_old_revision_is_not(rig):
    old, new = rig.policy("old", stage="Post", onError="Allow"), rig.policy("new", stage="Pre")
    go_on, frames = asyncio.Event(), chat_frames(Reply("hello"))
    rig.serve(old)
    rig.upstream.queue.append([go_on, *frames])
    under_way = asyncio.create_task(rig.chat("first", stream=True))
    await eventually(lambda: rig.upstream.calls)
    rig.serve(old.model_copy(update={"withdrawn": True}), new)
    go_on.set()
    await under_way
    assert (await rig.chat("second")).status == 200
    assert rig.judged == ["second"]
    assert [record.get("errorKind") for record in rig.records] == ["Withdrawn", None, "Withdrawn"]


@pytest.mark.parametrize(("count", "status"), [(documents.ITEMS - 2, 200), (documents.ITEMS, 413)])
@pytest.mark.parametrize("nested", [False, True])
async def test_messages_and_blocks_are_limited(rig, count, status, nested):
    messages = [user([{"type": "text", "content": [""] * count}])] if nested else [{}] * (count + 1)
    assert (await rig.chat(*messages)).status == status
