"""Requests as real clients send them: compressed, over a WebSocket, or with a clipped emoji."""

import gzip
import hashlib
import json
import sys
import zlib

import aiohttp
import brotli
import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from judgeguard.judge import surrogates
from judgeguard.sidecar import limits
from judgeguard.wire import documents
from tests.support.scripted_upstream import FORMATS, Reply
from tests.support.sidecar_rig import CHAT, assistant, user

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ENCODERS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "deflate": lambda data: zlib.compress(data, 1),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
}
MODELS = [CHAT, "/openai/responses", "/anthropic/v1/messages"]
PATHS = [*MODELS, "/tools"]
BLOCKED = "judge_blocked"


def request(path, *turns, **fields):
    if path == "/tools":
        call = {"name": "pay", "arguments": {"to": turns[-1]}}
        return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}).encode()
    turns = [user(turn) if isinstance(turn, str) else turn for turn in turns]
    return json.dumps({"model": "m", "input" if "responses" in path else "messages": turns, **fields}).encode()


def in_its_dialect(path, answer):
    return ("type" in answer.json, "jsonrpc" in answer.json) == ("anthropic" in path, "tools" in path)


@pytest.mark.parametrize("encoding", ENCODERS)
async def test_a_compressed_request_is_judged_and_relayed(rig, encoding):
    rig.guard(scopes=["Llm", "Tool"], stage="Pre")
    for path in PATHS:
        for name in (encoding, encoding.upper()):
            body, headers = request(path, "hello"), {"Content-Encoding": name}
            assert (await rig.send(path, ENCODERS[encoding](body), headers=headers)).refusal == (200, None)
            sent = rig.upstream.calls.pop()
            assert (sent["body"], sent["headers"].get("content-encoding")) == (body, None)
            answer = await rig.send(path, ENCODERS[encoding](request(path, "FORBIDDEN")), headers=headers)
            assert (answer.refusal[1], rig.upstream.calls) == (BLOCKED, [])


@pytest.mark.parametrize("encoding", ENCODERS)
async def test_a_compressed_body_is_bounded_when_expanded(rig, monkeypatch, encoding):
    monkeypatch.setattr(limits, "BODY_BYTES", 2**20)
    body = ENCODERS[encoding](request(CHAT, "a" * 2**22))
    assert (await rig.send(CHAT, body, headers={"Content-Encoding": encoding})).refusal == (413, "request_too_large")


@pytest.mark.parametrize("encoding", [*ENCODERS, "compress", "gzip, br"])
async def test_a_body_that_cannot_be_decoded_is_refused_in_the_callers_dialect(rig, encoding):
    for path in PATHS:
        headers = {"Content-Encoding": encoding, "Connection": "close"}
        answer = await rig.send(path, request(path, "hello"), headers=headers)
        assert answer.refusal == (400, "invalid_request")
        assert in_its_dialect(path, answer)
    assert rig.upstream.calls == []


@pytest.mark.parametrize("path", MODELS)
async def test_an_edited_request_has_the_headers_of_its_new_body(rig, path):
    blocked = user("FORBIDDEN \ud83d") | {"note \ud83d": "FORBIDDEN"}
    assert (await rig.send(path, request(path, blocked))).refusal[1] == BLOCKED
    headers = {"Content-Encoding": "zstd", "Content-Digest": "sha-256=:AAAA:"}
    assert (await rig.send(path, zstd.compress(request(path, blocked, "And \ud83d")), headers=headers)).status == 200
    [sent] = rig.upstream.calls
    assert b"FORBIDDEN" not in sent["body"]
    assert b"And \\ud83d" in sent["body"]
    assert int(sent["headers"]["content-length"]) == len(sent["body"])
    assert not {"content-encoding", "content-digest"} & sent["headers"].keys()


@pytest.mark.parametrize("path", [*PATHS, "/azure/openai/v1/responses"])
async def test_a_websocket_is_told_to_use_http(rig, path):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await rig.http.ws_connect(rig.url + path)
    assert (refusal.value.status, rig.upstream.calls) == (426, [])
    assert (await rig.chat("hello")).status == 200


@pytest.mark.parametrize("action", ["Block", "Log"])
@pytest.mark.parametrize("path", PATHS)
async def test_a_clipped_emoji_is_judged_recorded_and_relayed(rig, path, action):
    rig.serve(rig.policy(scopes=["Llm", "Tool"], stage="Pre", action={"type": action}), audit={"content": "Full"})
    body = request(path, "cut \ud83d", assistant("\ude00"), "again \ud83d")
    assert (await rig.send(path, body)).refusal == (200, None)
    [record] = await rig.recorded(1)
    assert (rig.upstream.calls[0]["body"], record["outcome"]) == (body, "passed")
    assert "again \ufffd" in rig.judged[0]
    assert record["contentHash"] == "sha256:" + hashlib.sha256(record["content"].encode()).hexdigest()
    await rig.send(path, request(path, "\ud83dFORBIDDEN"))
    assert (await rig.recorded(2))[1]["outcome"] == "violated"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", MODELS)
async def test_a_reply_may_hold_one_too(rig, path, stream):
    rig.guard(stage="Post")
    whole, frames = FORMATS[path.rpartition("/")[2]]
    for word, outcome in (("fine", "passed"), ("FORBIDDEN", "violated")):
        reply = Reply(f"{word} @")
        body = (b"".join(frames(reply)) if stream else json.dumps(whole(reply)).encode()).replace(b"@", b"\\ud83d")
        rig.upstream.queue.append([body] if stream else web.Response(body=body, content_type="application/json"))
        answer = await rig.send(path, request(path, "hello", stream=stream))
        assert (answer.body == body, rig.records[-1]["outcome"]) == (outcome == "passed", outcome)
        assert rig.judged[-1] == f"{word} \ufffd"


async def test_so_may_a_check_and_a_judges_answer(rig):
    message = {"role": "assistant", "content": '{"reason": "it says \ud83d", "score": 6}'}
    rig.judge.canned.append(web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]}))
    answer = await rig.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": "\ud83d", "context": "\ude00"})
    assert answer.json["decisions"][0]["outcome"] == "violated"


@settings(max_examples=200, derandomize=True)
@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "\\", "ud83d", "\\ude00", "a", '"']), max_size=8).map("".join))
def test_only_lone_halves_are_replaced(text):
    expected = "".join("\ufffd" if "\ud800" <= each <= "\udfff" else each for each in json.loads(json.dumps(text)))
    assert documents.loads(json.dumps(text).encode()) == surrogates.mend(text) == expected
