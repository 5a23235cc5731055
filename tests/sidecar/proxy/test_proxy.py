"""Routes, keys, and input that is malformed or too large."""

import asyncio
import gzip
import io
import json

import pytest
from aiohttp import web

from hack.devenv import ports
from judgeguard.api.spec.upstream import Audit
from judgeguard.guard.checks import CHECKS_A_POLICY
from judgeguard.sidecar import limits
from judgeguard.wire import documents
from tests.support.scripted_upstream import Reply, ScriptedUpstream, frame, responses_body
from tests.support.sdk_drivers import DRIVERS, ERRORS, Anthropic, Chat, details
from tests.support.sidecar_rig import CHAT, user

HELLO = {"model": "m", "messages": [user("hello")]}
TOO_LARGE = (413, "request_too_large")
ROUTES = [CHAT, "/openai/responses", "/anthropic/v1/messages", "/tools", "/v1/check"]


@pytest.mark.parametrize("driver", DRIVERS)
async def test_the_sidecars_key_takes_the_place_of_the_callers(rig, driver):
    header = "api-key" if "Azure" in driver.__name__ else "authorization"
    rig.keys["KEY"] = "the-real-key"
    async with driver(rig.url) as sdk:
        await sdk.ask("hello")
        rig.serve(options={"credentialKey": "KEY"})
        await sdk.ask("FORBIDDEN")
    relayed, held = (call["headers"][header].removeprefix("Bearer ") for call in rig.upstream.calls)
    assert (relayed, held) == ("callers-key", "the-real-key")
    assert "callers-key" not in str(rig.upstream.calls[1])
    assert rig.upstream.calls[1]["headers"].get("x-api-key") == (held if driver is Anthropic else None)


async def test_custody_strips_every_credential_and_keeps_the_key_out_of_errors(rig):
    rig.keys["KEY"] = "the-real-key"
    rig.serve(rig.policy(), options={"credentialKey": "KEY"})
    rig.upstream.queue.append(web.json_response({"error": {"message": "bad key the-real-key"}}, status=401))
    headers = dict.fromkeys(("Authorization", "api-key", "X-Api-Key", "Cookie", "Proxy-Authorization"), "mine")
    answer = await rig.send(f"{CHAT}?api-version=1&api%2Dkey=mine&KEY=mine", HELLO, headers=headers)
    assert "mine" not in str(rig.upstream.calls)
    assert rig.upstream.calls[0]["path"] == "/v1/chat/completions?api-version=1"
    assert (answer.status, answer.json) == (401, {"error": {"message": "bad key [redacted]"}})


KEY = "sk-made-up-for-this-test"
QUOTING = {"jsonrpc": "2.0", "id": 1, "error": {"code": -1, "message": f"bad key {KEY}"}}
TOOL_CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay"}}


@pytest.mark.parametrize("stage", ["Pre", "Post"])
@pytest.mark.parametrize(
    ("path", "body", "reply"),
    [
        (CHAT, HELLO, lambda: web.json_response(QUOTING)),
        (CHAT, HELLO | {"stream": True}, lambda: [frame(QUOTING)]),
        (CHAT, HELLO, lambda: web.json_response(QUOTING, status=401, headers={"WWW-Authenticate": f"Bearer {KEY}"})),
        ("/tools", TOOL_CALL, lambda: web.json_response(QUOTING, status=401)),
        ("/tools", TOOL_CALL, lambda: [frame(QUOTING)]),
    ],
)
async def test_a_key_that_the_upstream_quotes_reaches_no_agent_judge_or_record(rig, stage, path, body, reply):
    rig.keys["KEY"] = KEY
    policy = rig.policy(scopes=["Llm", "Tool"], stage=stage)
    rig.serve(policy, options={"credentialKey": "KEY"}, audit=Audit(content="Full"))
    rig.upstream.queue.append(reply())

    answer = await rig.send(path, body)

    assert b"bad key [redacted]" in answer.body
    assert KEY not in f"{answer.headers} {answer.body} {rig.judged} {rig.records}"


async def test_a_word_that_stands_in_for_a_key_is_left_in_a_reply(rig):
    rig.keys["KEY"] = "anything"
    rig.serve(rig.policy(), options={"credentialKey": "KEY"})
    rig.upstream.queue.append(Reply("Ask me anything."))
    assert b"Ask me anything." in (await rig.chat("hello")).body


@pytest.mark.parametrize("stream", [False, True])
async def test_the_upstreams_errors_are_relayed_and_cost_no_post_check(rig, stream):
    rig.upstream.queue.append(web.Response(status=429, body=b"slow down", headers={"Retry-After": "7"}))
    answer = await rig.chat("hello", stream=stream)
    assert (answer.status, answer.body, answer.headers["Retry-After"]) == (429, b"slow down", "7")
    assert rig.judged == ["hello"]


async def test_an_upstream_that_is_down_is_an_error_worth_retrying(rig):
    rig.serve(options={"url": f"http://127.0.0.1:{ports.reserve()}"})
    answer = await rig.chat("hello")
    assert (answer.refusal, answer.headers["x-should-retry"]) == ((502, "upstream_error"), "true")


async def test_a_redirect_is_followed_by_neither_the_sidecar_nor_the_sdk(rig):
    async with ScriptedUpstream() as elsewhere, Chat(rig.url) as sdk:
        rig.upstream.queue.append(web.Response(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"}))
        with pytest.raises(ERRORS) as caught:
            await sdk.ask("hello")
    assert (details(caught.value)[0], elsewhere.calls) == ("upstream_error", [])


async def test_the_model_list_passes(rig):
    async with Chat(rig.url) as sdk:
        assert [model.id for model in (await sdk.client.models.list()).data] == ["m"]
    assert rig.records == []


async def test_a_stored_response_is_judged_when_it_is_fetched(rig):
    rig.upstream.queue.append(web.json_response(responses_body(Reply("FORBIDDEN"))))
    assert (await rig.send("/openai/responses/resp_1", method="GET")).refusal == (400, "judge_blocked")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/elsewhere/chat/completions", 404),
        ("/", 404),
        ("/openai/files/../chat/completions", 400),
        ("/openai/files/%2e%2e/chat/completions", 400),
        ("/openai/files%2F..%2Fchat/completions", 400),
        ("/openai/files/%252e%252e/chat/completions", 400),
        ("/openai/files\\..\\chat/completions", 400),
        ("/openai/chat/completions;x", 400),
        ("/openai//chat/completions/", 400),
        ("/openai/Chat/%63ompletions", 400),
        ("/openai/chat%2Fcompletions", 400),
        ("/openai/v1/chat/completions", 400),
    ],
)
async def test_no_spelling_of_a_path_gets_past_the_judge(rig, path, status):
    rig.serve(rig.policy(), options={"unjudgedRoutes": ["*"]})
    assert (await rig.send(path, {"model": "m", "messages": [user("FORBIDDEN")]})).status == status
    assert rig.upstream.calls == []


async def test_websockets_are_refused(rig):
    rig.serve(options={"unjudgedRoutes": ["*"]})
    answer = await rig.send("/openai/realtime", method="GET", headers={"Upgrade": "websocket", "Connection": "Upgrade"})
    assert (answer.refusal, rig.upstream.calls) == ((426, "route_not_allowed"), [])


@pytest.mark.parametrize(
    ("path", "fields", "status"),
    [
        (CHAT, {"model": "gpt-4o-mini"}, 200),
        (CHAT, {"model": "o3"}, 403),
        (CHAT, {"model": ["gpt-4o"]}, 403),
        (CHAT, {}, 403),
        (CHAT, {"model": "gpt-4o", "Model": "o3"}, 400),
        ("/azure/openai/deployments/gpt-4o/chat/completions", {}, 200),
        ("/azure/openai/deployments/o3/chat/completions", {"model": "gpt-4o"}, 403),
        ("/anthropic/v1/messages", {"model": "gpt-4o", "fallbacks": [{"model": "o3"}]}, 403),
        ("/openai/embeddings", {"model": "o3"}, 403),
    ],
)
async def test_allowed_models(rig, path, fields, status):
    rig.serve(rig.policy(), options={"allowedModels": ["gpt-4o*"], "unjudgedRoutes": ["/embeddings"]})
    answer = await rig.send(path, {"messages": [user("hello")], **fields})
    assert answer.status == status
    assert status != 403 or answer.json["error"]["code"] == "model_not_allowed"
    assert bool(rig.upstream.calls) == bool(rig.judge.calls) == (status == 200)


async def test_allowed_models_covers_uploads(rig):
    rig.serve(options={"allowedModels": ["whisper-1"], "unjudgedRoutes": ["/audio/*"]})
    async with Chat(rig.url) as sdk:
        await sdk.client.audio.transcriptions.create(model="whisper-1", file=b"sound")
        with pytest.raises(ERRORS, match="403"):
            await sdk.client.audio.transcriptions.create(model="other", file=b"sound")
    assert len(rig.upstream.calls) == 1


@pytest.mark.parametrize("path", ROUTES)
async def test_malformed_json_is_a_400_in_the_callers_dialect(rig, path):
    duplicate = b'{"messages": [{"role": "user", "content": "FORBIDDEN", "c\\u006fntent": "hi"}]}'
    wrong_shape = b'{"messages": "a", "input": 7, "method": "tools/call", "params": []}'
    for body in (b"", b"{", b"[]", b"{} {}", b'{"a": "\xff"}', "{}".encode("utf-16"), duplicate, wrong_shape):
        answer = await rig.send(path, body)
        assert answer.refusal == (400, "invalid_request")
        assert ("type" in answer.json, "jsonrpc" in answer.json) == ("anthropic" in path, "tools" in path)
    assert rig.upstream.calls == []


async def test_a_charset_cannot_change_what_the_upstream_reads(rig):
    await rig.send(CHAT, json.dumps(HELLO), headers={"Content-Type": "application/json; charset=utf-7"})
    assert rig.upstream.calls[0]["headers"]["content-type"] == "application/json"


async def test_a_body_may_reach_the_limit_but_not_pass_it_even_when_compressed(rig):
    template = json.dumps({"messages": [user([{"type": "image_url", "image_url": {"url": "@"}}])]}).encode()
    body = template.replace(b"@", b"A" * (limits.BODY_BYTES - len(template) + 1))
    assert (await rig.send(CHAT, io.BytesIO(body))).status == 200
    assert (await rig.send(CHAT, io.BytesIO(body + b" "))).refusal == TOO_LARGE
    zipped = {"Content-Encoding": "gzip"}
    assert (await rig.send(CHAT, gzip.compress(body + b" ", 1), headers=zipped)).refusal == TOO_LARGE
    assert (await rig.send(CHAT, b"not gzip at all", headers=zipped)).status == 400
    assert [len(call["body"]) for call in rig.upstream.calls] == [limits.BODY_BYTES]


async def test_nesting_and_the_number_of_values_are_limited(rig):
    def nested(depth):
        return b'{"messages": [{"role": "user", "content": ' + b"[" * depth + b'"a"' + b"]" * depth + b"}]}"

    assert (await rig.send(CHAT, nested(documents.NESTING - 3))).status == 200
    assert (await rig.send(CHAT, nested(documents.NESTING))).refusal == TOO_LARGE
    assert (await rig.send(CHAT, nested(100_000))).refusal == TOO_LARGE
    assert (await rig.send(CHAT, io.BytesIO(b'{"a": [' + b"{}," * 600_000 + b"1]}"))).refusal == TOO_LARGE


async def test_the_checks_of_one_call_are_limited(rig):
    rig.guard(scopes=["Tool"])
    results = [{"role": "tool", "content": str(number)} for number in range(CHECKS_A_POLICY + 1)]
    assert (await rig.chat(*results)).refusal == TOO_LARGE
    assert rig.judged == []


async def test_an_unfinished_event_counts_against_the_memory_limit(rig, monkeypatch):
    monkeypatch.setattr(limits, "BUFFERED_BYTES", 100_000)
    rig.guard(stage="Pre")
    rig.upstream.queue.append([b"data: " + b"a" * 150_000, asyncio.Event()])
    async with asyncio.timeout(30):
        answer = await rig.chat("hello", stream=True)
    assert b"request_too_large" in answer.body
    assert b"aaaa" not in answer.body


async def test_an_event_gives_its_room_back_once_it_is_relayed(rig, monkeypatch):
    monkeypatch.setattr(limits, "BUFFERED_BYTES", 100_000)
    rig.guard(stage="Pre")
    half, gates = b"data: " + b"a" * 60_000, [asyncio.Event() for _ in range(3)]
    rig.upstream.queue.append([step for gate in gates for step in (b"\n\n" + half, gate)])
    async with rig.open(CHAT, HELLO | {"stream": True}) as response:
        assert await response.content.readexactly(2) == b"\n\n"
        for gate in gates[:-1]:
            gate.set()
            assert await response.content.readexactly(len(half) + 2) == half + b"\n\n"
        gates[-1].set()
        assert await response.read() == half


async def test_log_checks_past_their_limit_are_recorded_as_skipped(rig, monkeypatch):
    monkeypatch.setattr("judgeguard.guard.guard.BACKGROUND_CHECKS", 1)
    rig.guard(action={"type": "Log"})
    rig.judge.hang = True
    assert (await rig.chat("hello")).status == 200
    assert [record["skipReason"] for record in rig.records] == ["Overloaded"]
