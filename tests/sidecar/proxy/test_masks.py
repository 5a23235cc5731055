"""The action Mask, in a real sidecar and with the real SDKs."""

import asyncio
import hashlib
import json
import random
from dataclasses import dataclass

import pytest
from aiohttp import web
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client
from pydantic import ValidationError

from judgeguard import client
from judgeguard.api.configuration import Configuration
from judgeguard.api.policy import JudgePolicySpec
from judgeguard.api.spec.budget import Budget
from judgeguard.masking import tally
from judgeguard.protocol.compatibility import oldest_reads
from judgeguard.protocol.sidecar_config import ResolvedPolicy, ShadowTrial
from judgeguard.replay.records import ReplayableRecord
from tests.support import scripted_upstream as upstream
from tests.support.sdk_drivers import ERRORS, Anthropic, Chat, Responses, Seen, Wiretap
from tests.support.sidecar_rig import CHAT, assistant, configuration, user
from tests.support.tool_server import tool_server

CARD = "4111 1111 1111 1111"
DETECT = {"entities": ["CreditCard", "Email"], "words": ["falcon"]}
TEXT = f"Pay {CARD}, ask ada@example.org 😀 about Falcon's 4111 1111 or 5555555555554444"
MASKED = "Pay [CreditCard], ask [Email] 😀 about [Word]'s 4111 1111 or [CreditCard]"
ARGUMENTS = (
    r'{"n": 4111111111111111, "s": "a\n\u0034111 1111 1111 1111", "inner": "{\"n\": 4111111111111111}", "k": 12}'
)
CALLED = {"n": "[CreditCard]", "s": "a\n[CreditCard]", "inner": '{"n": "[CreditCard]"}', "k": 12}
FRAMES = {Chat: upstream.chat_frames, Responses: upstream.responses_frames, Anthropic: upstream.messages_frames}
ROUTES = {Chat: CHAT, Responses: "/openai/responses", Anthropic: "/anthropic/v1/messages"}
FULL = {"audit": {"content": "Full"}}
every_api = pytest.mark.parametrize("driver", FRAMES)


def masking(name="cards", **fields):
    spec = {"rule": "No cards.", "detect": DETECT, "action": {"type": "Mask"}}
    return ResolvedPolicy.of(name, Configuration.from_json(spec | fields), None)


def leaks(seen):
    seen = seen.decode() if isinstance(seen, bytes | bytearray) else str(seen)
    return any(part in seen for part in ("1111 1111 1111", "41111111", "555555", "ada@", "Falcon"))


def request_for(driver, **fields):
    return {"model": "m", "input" if driver is Responses else "messages": [user("Hi.")], **fields}


@every_api
@pytest.mark.parametrize("stream", [False, True])
async def test_nobody_sees_a_match(rig, driver, stream):
    judged = rig.policy(scopes=["Llm", "Tool"], sources=["ToolResults"])
    config = configuration([judged, masking()], rig.upstream, **FULL)
    overlapping = [each.model_copy(update={"pre_check": "DuringCall"}) for each in config.upstreams[:3]]
    rig.sidecar.apply(config.model_copy(update={"upstreams": overlapping}))
    rig.upstream.say(TEXT, tool="pay", arguments=ARGUMENTS)
    async with driver(rig.url) as sdk:
        assert await sdk.ask(TEXT, stream=stream, result=ARGUMENTS) == Seen(MASKED, [("pay", CALLED)])
    sent = json.dumps(json.loads(rig.upstream.calls[0]["body"]), ensure_ascii=False)
    assert MASKED in sent
    assert rig.judge.calls
    await rig.recorded(6)
    assert not any(map(leaks, (sent, sdk.received, rig.judge.calls, rig.output.read_text())))
    for record in (records := [record for record in rig.records if record["policy"] == "cards"]):
        assert (record["outcome"], record["blocked"], record["units"]) == ("violated", False, 0)
        assert record["matches"] == {"CreditCard": 5, "Email": 1, "Word": 1}
        assert record["contentHash"] == "sha256:" + hashlib.sha256(record["content"].encode()).hexdigest()
        assert ReplayableRecord.model_validate(record).masked
    assert [record["stage"] for record in records] == ["Pre", "Post"]
    assert 'name="CreditCard",policy="cards",scope="Llm",stage="Post"} 5.0' in (await rig.probe("/metrics"))[1]


@dataclass
class CutAtRandom(upstream.Reply):
    chance: random.Random = None

    def pieces(self, text):
        return cut(text, self.chance)


def cut(whole, chance):
    places = sorted(chance.sample(range(1, len(whole)), min(chance.choice([0, 2, 20, 200]), len(whole) - 1)))
    return [whole[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


class Pause:
    async def wait(self):
        await asyncio.sleep(0)


def said(received):
    """The deltas of a stream, joined, as a client that reads the events itself has them."""
    text = ""
    for line in received.decode().splitlines():
        event = json.loads(line[5:]) if line.startswith("data: {") else {}
        delta = event["choices"][0]["delta"] if "choices" in event else event.get("delta", "")
        if isinstance(delta, dict):
            calls = [call["function"]["arguments"] for call in delta.get("tool_calls", [])]
            delta = "".join([*(delta.get(key, "") for key in ("content", "text", "partial_json")), *calls])
        text += delta
    return text


@every_api
async def test_however_a_stream_is_cut_the_text_is_the_same_and_no_match_is_released(rig, driver):
    rig.serve(masking(stage="Post"))
    async with driver(rig.url) as sdk:
        for seed in range(12):
            chance = random.Random(seed)
            frames = b"".join(FRAMES[driver](CutAtRandom(f"{TEXT}, ", "pay", ARGUMENTS, chance=chance)))
            rig.upstream.queue.append([step for chunk in cut(frames, chance) for step in (chunk, Pause())])
            sdk.received.clear()
            assert await sdk.ask("Hi.", stream=True) == Seen(f"{MASKED}, ", [("pay", CALLED)]), seed
            assert said(sdk.received) == f"{MASKED}, {json.dumps(CALLED)}", seed
            assert not leaks(sdk.received), seed


@every_api
async def test_a_stream_holds_back_only_what_could_become_a_match(rig, driver):
    rig.serve(masking(stage="Post"))
    frames, go_on = FRAMES[driver](upstream.Reply(f"Here it is, {CARD}", step=21)), asyncio.Event()
    first = next(index for index, frame in enumerate(frames) if b"Here" in frame) + 1
    rig.upstream.queue.append([*frames[:first], go_on, *frames[first:]])
    async with rig.open(ROUTES[driver], request_for(driver, stream=True)) as response, asyncio.timeout(30):
        received = b""
        while b"Here" not in received:
            received += await response.content.readuntil(b"\n\n")
        assert said(received) == "Here it is, "
        go_on.set()
        assert said(received + await response.read()) == "Here it is, [CreditCard]"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("driver", [Responses, Anthropic])
@pytest.mark.parametrize(
    ("blocks", "masked"),
    [(["It is 4111 1111", " 1111 1111."], "It is [CreditCard]."), (["4111111111111111", "2"], "[CreditCard]2")],
)
async def test_blocks_are_searched_joined_and_apart(rig, driver, stream, blocks, masked, monkeypatch):
    name, key = ("responses_body", "output") if driver is Responses else ("messages_body", "content")
    bodies = [getattr(upstream, name)(upstream.Reply(text)) for text in blocks]
    body = bodies[0] | {key: [each[key][0] for each in bodies]}
    if driver is Responses:
        body[key][1]["id"] = "m2"
    monkeypatch.setattr(upstream, name, lambda _: body)
    reply, texts = upstream.Reply(), iter(blocks)
    reply.pieces = lambda _: [next(texts)]
    rig.serve(masking())
    rig.upstream.queue.append(FRAMES[driver](reply) if stream else web.json_response(body))
    async with driver(rig.url) as sdk:
        assert (await sdk.ask("Hi.", stream=stream)).text == masked
    assert b"1111" not in sdk.received


async def test_only_the_matches_of_a_request_change(rig):
    rig.serve(masking())
    body = '{ "model":"m", "n": 1.10,\n"user": "%s", "messages":[{"role":"system","content":"%s"},\n'
    body += (
        '{"role":"user","content":"%s"}, {"role":"assistant","content":"caf\\u00e9"}, {"role":"user","content":"?"}]}'
    )
    for given in (("a", "b", "c"), ("ada@example.org", CARD, "\\u0034" + CARD[1:])):
        await rig.send(CHAT, (body % given).encode())
    expected = [("a", "b", "c"), ("[Email]", "[CreditCard]", "[CreditCard]")]
    assert [call["body"].decode() for call in rig.upstream.calls] == [body % each for each in expected]


async def test_a_long_request_is_masked_with_a_spent_budget_and_refused_if_time_runs_out(rig, monkeypatch):
    rig.serve(masking(onError="Allow"), rig.policy(), budget=Budget(units=0, on_exhausted="Allow"))
    assert (await rig.chat("word " * 8000 + CARD, assistant("Yes."), "And?")).status == 200
    monkeypatch.setattr(tally, "seconds", lambda _: -1)
    assert (await rig.chat(CARD)).refusal == (413, "request_too_large")
    (call,) = rig.upstream.calls
    assert b"word [CreditCard]" in call["body"]


async def test_scopes_and_tools_choose_what_is_masked(rig):
    rig.serve(masking(scopes=["Tool"], tools=["pay"]))
    async with Chat(rig.url) as sdk:
        for tool, stream in (("pay", True), ("pay", False), ("other", True), ("other", False)):
            rig.upstream.say(CARD, tool=tool, arguments=json.dumps({"n": CARD}))
            expected = Seen(CARD, [(tool, {"n": "[CreditCard]" if tool == "pay" else CARD})])
            assert await sdk.ask(CARD, stream=stream) == expected


@pytest.mark.parametrize("unjudged", [[], ["/messages/count_tokens", "/embeddings"]])
async def test_token_counting_and_embeddings(rig, unjudged):
    rig.serve(masking(scopes=["Llm", "Embedding"]), options={"unjudgedRoutes": unjudged})
    await rig.send("/anthropic/v1/messages/count_tokens", {"model": "m", "system": CARD, "messages": [user(CARD)]})
    await rig.send("/openai/embeddings", {"model": "m", "input": ["a", CARD]})
    assert (await rig.send("/openai/embeddings", {"model": "m", "input": [1, 2]})).refusal == (400, "invalid_request")
    assert [json.loads(call["body"]) for call in rig.upstream.calls] == [
        {"model": "m", "system": "[CreditCard]", "messages": [user("[CreditCard]")]},
        {"model": "m", "input": ["a", "[CreditCard]"]},
    ]


async def test_what_cannot_be_edited_is_blocked(rig):
    rig.serve(masking(onError="Allow", onMedia="Block"), **FULL)
    thinking = {"type": "thinking", "thinking": f"It is {CARD}", "signature": "c2ln"}
    request = {"model": "m", "messages": [user("Hi."), assistant([thinking]), user("And?")]}
    assert (await rig.send(ROUTES[Anthropic], request)).refusal == (400, "judge_blocked")
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert (await rig.chat(user([picture]))).refusal == (400, "judge_blocked")
    assert not rig.upstream.calls
    rig.upstream.queue.append(web.Response(text="{" + CARD, content_type="application/json"))
    assert (await rig.chat("Hi.")).refusal == (502, "upstream_error")
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in (CARD[:7], CARD[7:])]
    events = [
        {"type": "content_block_start", "index": 0, "content_block": thinking | {"thinking": "", "signature": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
    ]
    rig.upstream.queue.append([upstream.messages_frames(upstream.Reply())[0], *upstream.named(events)])
    async with Anthropic(rig.url) as sdk:
        with pytest.raises(ERRORS, match="Blocked by the policy cards"):
            await sdk.ask("Hi.", stream=True)
    assert b"4111" not in sdk.received
    assert [record["blocked"] for record in await rig.recorded(6)] == [True, True, False, True, False, True]
    assert not leaks(rig.output.read_text())


@pytest.mark.parametrize("stream", [False, True])
async def test_logprobs_and_fields_that_are_not_known_release_no_match(rig, stream):
    def choice(key, text):
        return {"index": 0, key: {"content": text, "aside": text}, "logprobs": {"content": [{"token": text}]}}

    rig.serve(masking())
    frames = [upstream.frame({"choices": [choice("delta", text)]}) for text in (CARD[:7], CARD[7:])]
    whole = web.json_response({"choices": [choice("message", CARD)]})
    rig.upstream.queue.append([*frames, b"data: [DONE]\n\n"] if stream else whole)
    body = (await rig.chat("Hi.", stream=stream)).body
    assert (b"11" in body, body.count(b"[CreditCard]")) == (False, 2)


@pytest.mark.parametrize("json_response", [True, False], ids=["whole", "streamed"])
async def test_mcp_arguments_and_results(rig, json_response):
    ran = []
    async with tool_server(ran, json_response=json_response) as url, Wiretap() as tap:
        rig.serve(masking(scopes=["Tool"]), tools=url)
        async with McpClient(streamable_http_client(f"{rig.url}/tools", http_client=tap.http)) as tools:
            result = await tools.call_tool("reverse", {"text": f"{CARD}, noclaf"})
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "x", "arguments": {"n": CARD}}}
        mirrored = await rig.send("/tools", call, headers={"Mcp-Param-N": CARD})
    assert ran == ["[CreditCard], noclaf"]
    assert result.content[0].text == result.structured_content["result"] == "[Word] ,]draCtiderC["
    assert mirrored.refusal == (200, "judge_blocked")


@pytest.mark.parametrize("name", ["id", "type", "index", "detail", "signature"])
async def test_a_tools_own_fields_are_masked_beside_a_picture_whatever_their_names(rig, name):
    def result(*values):
        rows = [{name: value, "avatar": "data:image/png;base64,AAAA"} for value in values]
        return {"jsonrpc": "2.0", "id": 1, "result": {"content": [], "structuredContent": {"rows": rows}}}

    rig.serve(masking(scopes=["Tool"]))
    rig.upstream.queue.append(web.json_response(result("ada@example.org", 4111111111111111, "image", 2)))
    answer = await rig.send("/tools", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "x"}})
    assert answer.json == result("[Email]", "[CreditCard]", "image", 2)


@dataclass(frozen=True)
class Payment:
    card: object
    amount: int


async def test_a_check_answers_with_the_masked_text_and_the_client_uses_it(rig):
    rig.serve(rig.policy(scopes=["Tool"], sources=["ToolResults"]), masking(scopes=["Tool"]), **FULL)
    sidecar, given = client.Client(rig.url), []
    result = await sidecar.acheck(TEXT, scope="Tool", stage="Pre", context=TEXT, sources=[TEXT])
    assert (result.allowed, result.content, len(result.decisions)) == (True, MASKED, 2)

    @client.guard(client=sidecar)
    async def pay(payment, *notes, to="ada@example.org"):
        given.append((payment, notes, to))
        return {"paid": [4111111111111111, 3]}

    assert await pay(Payment(CARD, 3), "falcon") == {"paid": ["[CreditCard]", 3]}
    with pytest.raises(client.BlockedError, match="cannot be masked"):
        await pay(Payment(CARD.encode(), 3))
    assert given == [(Payment("[CreditCard]", 3), ("[Word]",), "[Email]")]
    assert not any(map(leaks, (result, rig.judge.calls, rig.output.read_text())))


async def test_a_candidate_edits_nothing_and_records_no_match(rig):
    trial = ShadowTrial(id="trial", policy=masking(stage="Pre"), sample_rate=1)
    rig.serve(masking(stage="Pre", detect={"words": ["falcon"]}), shadows=[trial], **FULL)
    await rig.chat(f"Falcon {CARD}")
    rig.serve(rig.policy("cards", stage="Pre"), shadows=[trial], **FULL)
    await rig.chat(f"Falcon {CARD}")
    sent = [json.loads(call["body"])["messages"] for call in rig.upstream.calls]
    assert sent == [[user(f"[Word] {CARD}")], [user(f"Falcon {CARD}")]]
    records = [record for record in await rig.recorded(4) if record["purpose"] == "shadow"]
    assert [record["matches"] for record in records] == [{"CreditCard": 1, "Word": 1}] * 2
    assert not leaks(records)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"judge": {"modelRef": {"name": "small"}}}, "takes no judge"),
        ({"judge": {"modelRef": {"name": "small"}}, "detect": None}, "needs detect"),
        ({"sampleRate": 0.5}, "remove sampleRate"),
    ],
)
def test_a_policy_that_could_not_mask_every_match_is_refused(fields, reason):
    with pytest.raises(ValidationError, match=reason):
        JudgePolicySpec.model_validate({"rule": "No cards.", "detect": DETECT, "action": {"type": "Mask"}} | fields)


async def test_the_oldest_sidecar_is_not_given_one(rig):
    assert oldest_reads(configuration([rig.policy()], rig.upstream).content())
    assert not oldest_reads(configuration([masking()], rig.upstream).content())
