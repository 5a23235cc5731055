"""All else that an agent on Bedrock meets, through the real SDKs."""

import asyncio
import base64
import json
import random

import anthropic
import boto3
import pytest
from aiohttp import web
from botocore.config import Config
from botocore.exceptions import ClientError

from judgeguard.api.spec.budget import Budget
from judgeguard.injection.variables import agent_variables
from judgeguard.wire.conversation import PLACEHOLDER
from judgeguard.wire.formats.bedrock.frames import Events
from tests.sidecar.proxy.test_masks import (
    ARGUMENTS,
    CALLED,
    CARD,
    MASKED,
    TEXT,
    CutAtRandom,
    Pause,
    cut,
    leaks,
    masking,
)
from tests.support import scripted_bedrock as aws
from tests.support.bedrock_drivers import DRIVERS, ERRORS, AnthropicBedrock, Converse, refusal
from tests.support.objects import binding
from tests.support.scripted_cloud import scripted_cloud
from tests.support.scripted_upstream import DEFAULT, Reply
from tests.support.sdk_drivers import Seen
from tests.support.sidecar_rig import MESSAGE, eventually

FRAMES = {Converse: aws.converse_frames, AnthropicBedrock: aws.invoke_frames}
PROFILE = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc123"
every_sdk = pytest.mark.parametrize("driver", DRIVERS)


def user(*texts):
    return [{"role": "user", "content": [{"text": text} if isinstance(text, str) else text for text in texts]}]


def claude(text):
    messages = [{"role": "user", "content": text}]
    return json.dumps({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": messages})


async def refused(call):
    with pytest.raises(ERRORS) as caught:
        await call
    return refusal(caught.value)


def sent(rig):
    return json.loads(rig.upstream.calls[-1]["body"])


@pytest.mark.parametrize(
    ("action", "body", "frames"),
    [
        ("converse-stream", json.dumps({"messages": user("hi")}), aws.converse_frames),
        ("invoke-with-response-stream", claude("hi"), aws.invoke_frames),
    ],
    ids=["converse", "invoke"],
)
@pytest.mark.parametrize("fields", [{"stage": "Pre"}, {"scopes": ["Tool"]}, {"releaseWindow": 20}])
async def test_text_flows_byte_for_byte_before_the_upstream_has_finished(rig, action, body, frames, fields):
    rig.guard(**fields)
    resume, script = asyncio.Event(), frames(Reply("the first twenty ch. and all the rest", step=20))
    first = next(n for n, frame in enumerate(script, 1) if "twenty" in str(aws.payloads(frame)))
    rig.upstream.queue.append([*script[:first], resume, *script[first:]])
    async with rig.open(f"/bedrock/model/{aws.CLAUDE}/{action}", body) as response:
        early = await response.content.readexactly(len(b"".join(script[:first])))
        resume.set()
        assert early + await response.read() == b"".join(script)
    assert rig.upstream.calls[0]["body"] == body.encode()


@every_sdk
@pytest.mark.parametrize(
    ("fields", "reply"),
    [
        ({"releaseWindow": 20}, {"text": "a harmless beginning" + "FORBIDDEN and so on and so on", "step": 10}),
        ({"scopes": ["Tool"]}, {"text": "a harmless beginning", "tool": "pay", "arguments": '{"to": "FORBIDDEN"}'}),
    ],
    ids=["window", "call"],
)
async def test_a_block_after_some_text_ends_the_stream_as_an_error_or_a_reply(rig, driver, fields, reply):
    async with driver(rig.url) as sdk:
        rig.guard(**fields)
        rig.upstream.say(**reply)
        assert await refused(sdk.ask("hello", stream=True)) == (None, "judge_blocked", MESSAGE)
        rig.guard(**fields, action={"respondWith": "Reply", "message": MESSAGE})
        rig.upstream.say(**reply)
        assert await sdk.ask("hello", stream=True) == Seen(f"a harmless beginning{MESSAGE}")
    assert (sdk.attempts, b"FORB" in sdk.received) == (2, False)


@every_sdk
async def test_the_sdks_pass_over_what_keeps_a_held_stream_alive(rig, driver, monkeypatch):
    monkeypatch.setattr("judgeguard.sidecar.proxy.exchange.KEEPALIVE_INTERVAL", 0.001)
    written, resume, script = [], asyncio.Event(), FRAMES[driver](Reply("fine"))
    write = web.StreamResponse.write
    monkeypatch.setattr(web.StreamResponse, "write", lambda self, data: (written.append(data), write(self, data))[1])
    rig.upstream.queue.append([script[0], resume, *script[1:]])
    async with driver(rig.url) as sdk:
        asking = asyncio.create_task(sdk.ask("hello", stream=True))
        await eventually(lambda: Events.keepalive in written)
        resume.set()
        assert await asking == Seen("fine")


@every_sdk
async def test_a_stream_that_fails_or_breaks_off_is_an_error_and_never_shows_the_key(rig, driver):
    begun = FRAMES[driver](Reply("fine"))[:3]
    async with driver(rig.url) as sdk:
        rig.upstream.queue.append([*begun, aws.event("throttlingException", {"message": f"{aws.KEY}!"}, "exception")])
        assert await refused(sdk.ask("hello", stream=True)) == (None, "throttlingException", "[redacted]!")
        rig.guard(scopes=["Tool"])
        rig.upstream.queue.append(FRAMES[driver](Reply("fine"))[:-2])
        assert (await refused(sdk.ask("hello", stream=True)))[1] == "upstream_error"


@pytest.mark.parametrize("mode", ["legacy", "standard"])
async def test_boto3_retries_no_refusal_that_is_final(rig, mode):
    async with Converse(rig.url, retries={"mode": mode}) as sdk:
        rig.upstream.queue.append(web.Response(status=307, headers={"Location": "/elsewhere"}))
        assert (await refused(sdk.ask("hello")))[:2] == (424, "upstream_error")
        rig.serve(rig.policy(), budget=Budget.from_json({"units": 0, "onExhausted": "Block"}))
        assert (await refused(sdk.ask("another")))[:2] == (400, "judge_budget_exhausted")
        rig.keys.clear()
        assert (await refused(sdk.ask("hello")))[:2] == (424, "missing_credential")
        assert sdk.attempts == 3
    async with Converse(f"{rig.url}/nowhere") as sdk:
        status, code, message = await refused(sdk.ask("hello"))
        assert (status, code, "It offers: /bedrock" in message) == (404, "unknown_upstream", True)


async def test_bedrocks_own_error_keeps_its_class(rig):
    rig.upstream.queue.append(aws.failure(400, "ValidationException", "Too long."))
    async with Converse(rig.url) as sdk:
        with pytest.raises(sdk.client.exceptions.ValidationException, match="Too long"):
            await sdk.ask("hello")


async def test_allowed_models_are_those_of_the_path(rig):
    rig.serve(rig.policy(), options={"allowedModels": ["eu.anthropic.*", PROFILE], "unjudgedRoutes": ["/model/*"]})
    async with Converse(rig.url) as sdk:
        for model in (aws.CLAUDE, PROFILE):
            await sdk.call("converse", modelId=model, messages=user("hi"))
            assert (await sdk.call("invoke_model", modelId=model, body=claude("hi")))["content"][0]["text"] == DEFAULT
        assert rig.upstream.calls[-1]["path"].endswith("%3Aapplication-inference-profile%2Fabc123/invoke")
        fallback = {"additionalModelRequestFields": {"fallbacks": [{"model": "other"}]}}
        for call in (
            sdk.call("converse_stream", modelId=f"{PROFILE}4", messages=user("hi")),
            sdk.call("converse", messages=user("hi"), **fallback),
            sdk.call("invoke_model", modelId="meta.llama3", body="{}"),
            sdk.call("count_tokens", modelId="anthropic.claude", input={"converse": {"messages": user("hi")}}),
        ):
            assert (await refused(call))[:2] == (403, "model_not_allowed")
    assert len(rig.upstream.calls) == 4


async def test_invoke_model_is_judged_for_boto3_too_and_refused_for_other_makers(rig):
    async with Converse(rig.url) as sdk:
        events = await sdk.call("invoke_model_with_response_stream", body=claude("hi"))
        assert "".join(event.get("delta", {}).get("text", "") for event in events) == DEFAULT
        assert await refused(sdk.call("invoke_model", body=claude("FORBIDDEN"))) == (400, "judge_blocked", MESSAGE)
        assert (await refused(sdk.call("invoke_model", modelId="amazon.nova-pro", body=claude("hi"))))[0] == 403
        assert "Converse" in (await refused(sdk.call("invoke_model", modelId=PROFILE, body='{"prompt": "a"}')))[2]
    assert len(rig.upstream.calls) == 1


async def test_counting_tokens_is_judged_and_masked(rig):
    rig.serve(rig.policy(), masking())
    async with Converse(rig.url) as boto, AnthropicBedrock(rig.url) as sdk:

        def count(text):
            return sdk.client.messages.count_tokens(model=aws.CLAUDE, messages=[{"role": "user", "content": text}])

        assert (await count(TEXT)).input_tokens == 5
        assert (
            json.loads(base64.b64decode(sent(rig)["input"]["invokeModel"]["body"]))["messages"][0]["content"] == MASKED
        )
        assert (await boto.call("count_tokens", input={"converse": {"messages": user(TEXT)}}))["inputTokens"] == 5
        assert sent(rig) == {"input": {"converse": {"messages": user(MASKED)}}}
        for call in (
            count("FORBIDDEN"),
            boto.call("count_tokens", input={"converse": {"messages": user("FORBIDDEN")}}),
        ):
            assert (await refused(call))[1] == "judge_blocked"


async def test_embeddings_are_judged_once_a_policy_has_the_scope(rig):
    async with Converse(rig.url) as sdk:

        def embed(model, **body):
            return sdk.call("invoke_model", modelId=model, body=json.dumps(body))

        assert "scope Embedding" in (await refused(embed("amazon.titan-embed-text-v2:0", inputText="a")))[2]
        rig.serve(rig.policy(scopes=["Embedding"], stage="Pre"), masking(scopes=["Embedding"], stage="Pre"))
        await embed("amazon.titan-embed-text-v2:0", inputText=CARD, embeddingTypes=["float"])
        assert sent(rig)["inputText"] == "[CreditCard]"
        blocked = await refused(embed("cohere.embed-v4:0", texts=["FORBIDDEN"], input_type="search_query"))
    assert (blocked[1], rig.judged) == ("judge_blocked", ["[CreditCard]", "FORBIDDEN"])


async def test_a_blocked_turn_does_not_end_the_conversation(rig):
    rig.guard(onMedia="Block")
    picture = {"image": {"format": "png", "source": {"bytes": b"\x89PNG"}}}
    async with Converse(rig.url) as sdk:
        for blocked in ("FORBIDDEN", picture):
            with pytest.raises(ClientError, match="judge_blocked"):
                await sdk.call("converse", messages=user(blocked))
            await sdk.call("converse", messages=user(blocked, "What is 2+2?"))
            assert sent(rig) == {"messages": user(PLACEHOLDER, "What is 2+2?")}


@every_sdk
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("stage", ["Pre", "Post"])
async def test_the_agents_tokens_are_counted(operator, rig, driver, stream, stage):
    rig.serve(rig.policy(stage=stage), operator=operator.link)
    async with driver(rig.url) as sdk:
        await sdk.ask("hello", stream=stream)
    [agent] = await eventually(lambda: [report["agent"] for report in operator.batches if report["agent"]["calls"]])
    assert (agent["inputTokens"], agent["outputTokens"], agent["estimatedCalls"]) == (5, 7, 0)


@every_sdk
async def test_the_tokens_of_a_stream_that_ends_early_are_estimated(operator, rig, driver):
    rig.serve(rig.policy(stage="Pre"), operator=operator.link)
    rig.upstream.queue.append(FRAMES[driver](Reply("four" * 9))[:-2])
    async with driver(rig.url) as sdk:
        await sdk.ask("hello", stream=True)
    [agent] = await eventually(lambda: [report["agent"] for report in operator.batches if report["agent"]["calls"]])
    assert (agent["outputTokens"], agent["estimatedCalls"]) == (9, 1)


@every_sdk
async def test_nobody_sees_a_match_however_a_stream_is_cut(rig, driver):
    rig.serve(rig.policy(scopes=["Llm", "Tool"]), masking())
    async with driver(rig.url) as sdk:
        for seed in range(8):
            chance = random.Random(seed)
            reply = CutAtRandom(TEXT, "pay", ARGUMENTS, chance=chance)
            script = [step for piece in cut(b"".join(FRAMES[driver](reply)), chance) for step in (piece, Pause())]
            rig.upstream.queue.append(script if seed else reply)
            assert await sdk.ask(TEXT, stream=bool(seed), result=ARGUMENTS) == Seen(MASKED, [("pay", CALLED)]), seed
    assert not any(map(leaks, (rig.upstream.calls, sdk.received, rig.judge.calls)))


async def test_a_text_file_is_masked_inside_its_base64(rig):
    rig.serve(masking())
    async with Converse(rig.url) as sdk:
        file = {"document": {"format": "csv", "name": "Falcon", "source": {"bytes": f"é,{CARD}\n".encode()}}}
        await sdk.call("converse", messages=user("Sum it up.", file))
    masked = sent(rig)["messages"][0]["content"][1]["document"]
    assert (masked["name"], base64.b64decode(masked["source"]["bytes"]).decode()) == ("[Word]", "é,[CreditCard]\n")


async def test_request_metadata_is_masked_in_the_characters_that_bedrock_takes(rig):
    rig.serve(masking())
    async with Converse(rig.url) as sdk:
        await sdk.call("converse", messages=user("Hi"), requestMetadata={"Card": f"Is {CARD}", "Team": "A/B"})
    assert sent(rig)["requestMetadata"] == {"Card": "is_creditcard", "Team": "A/B"}


async def test_reasoning_is_masked_unless_it_is_signed(rig):
    rig.serve(masking())
    thought = [aws.delta(0, reasoningContent={"text": text}) for text in (f"It is {CARD[:7]}", CARD[7:])]
    async with Converse(rig.url) as sdk:
        rig.upstream.queue.append(aws.around(*thought, aws.stop(0)))
        events = await sdk.call("converse_stream", messages=user("hi"))
        deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
        assert "".join(delta["reasoningContent"]["text"] for delta in deltas) == "It is [CreditCard]"
        rig.upstream.queue.append(aws.around(*thought, aws.delta(0, reasoningContent={"signature": "c2ln"})))
        assert (await refused(sdk.call("converse_stream", messages=user("hi"))))[1] == "judge_blocked"
    assert not leaks(sdk.received)


@every_sdk
async def test_what_the_agent_signed_is_signed_again_as_it_is_sent(rig, driver, tmp_path, monkeypatch):
    async with scripted_cloud("PodIdentity", tmp_path, monkeypatch) as cloud, driver(rig.url) as sdk:
        rig.upstream.admits = lambda call: cloud.accepts(**call)
        rig.serve(rig.policy(), masking(), options={"credentialKey": None, "identity": cloud.identity})
        for stream in (False, True):
            assert await sdk.ask(TEXT, stream=stream) == Seen(DEFAULT)
        if driver is Converse:
            await sdk.call("converse", modelId=PROFILE, messages=user("hi"))
        else:
            await sdk.client.messages.create(model=PROFILE, max_tokens=9, messages=[{"role": "user", "content": "hi"}])
    assert set(cloud.scopes) == {"eu-west-1/bedrock/aws4_request"}
    assert not leaks(rig.upstream.calls)
    assert "of-the-agent" not in str(rig.upstream.calls)


async def test_the_variables_alone_lead_both_sdks_to_the_sidecar(rig, monkeypatch):
    upstream = {"name": "bedrock", "api": "Bedrock", "url": rig.upstream.root, "credentialKey": "KEY"}
    sidecar = {"port": int(rig.url.rpartition(":")[2])}
    spec = binding(upstreams=[upstream], sidecar=sidecar, credentialsSecretRef={"name": "keys"}).spec
    own = {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true", "AWS_ACCESS_KEY_ID": "any", "AWS_SECRET_ACCESS_KEY": "any"}
    for name, value in (own | agent_variables(spec)).items():
        monkeypatch.setenv(name, value)
    client = boto3.Session(region_name="eu-west-1").client("bedrock-runtime", config=Config(proxies={}))
    async with anthropic.AsyncAnthropicBedrock(aws_region="eu-west-1") as other:
        # Before any call, so that none can go elsewhere.
        assert {client.meta.endpoint_url, str(other.base_url).rstrip("/")} == {f"{rig.url}/bedrock"}
        await asyncio.to_thread(client.converse, modelId=aws.CLAUDE, messages=user("one"))
        await other.messages.create(model=aws.CLAUDE, max_tokens=9, messages=[{"role": "user", "content": "two"}])
    client.close()
    assert rig.judged == ["one", DEFAULT, "two", DEFAULT]
