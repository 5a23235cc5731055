"""Gemini's streams in both framings: held, windowed, refused and masked."""

import asyncio
import json
import random

import pytest
from google.genai import errors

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
from tests.support.gemini_drivers import DRIVERS, Gemini, refusal
from tests.support.scripted_gemini import SIGNATURE, as_array, as_events, chunk, generate_body, generate_chunks
from tests.support.scripted_upstream import Reply
from tests.support.sdk_drivers import Seen
from tests.support.sidecar_rig import MESSAGE, eventually

ARRAY = "/gemini/v1beta/models/m:streamGenerateContent"
ROUTES = {as_array: ARRAY, as_events: f"{ARRAY}?alt=sse"}
HELLO = {"contents": [{"parts": [{"text": "hello"}]}]}
LONG = "Your card is on its way. " * 12
REPLY = {"message": MESSAGE, "respondWith": "Reply"}
both_framings = pytest.mark.parametrize("framed", ROUTES)


def chunks_of(framed, body):
    if framed is as_array:
        return json.loads(body)
    return [json.loads(line[5:]) for line in body.splitlines() if line.startswith(b"data:")]


def parts_of(chunks, index=0):
    candidates = [found for each in chunks for found in each.get("candidates", ()) if found.get("index", 0) == index]
    return [part for candidate in candidates for part in candidate["content"]["parts"]]


def text_of(chunks, index=0, thought=None):
    return "".join(part.get("text", "") for part in parts_of(chunks, index) if part.get("thought") == thought)


async def relayed(rig, framed, chunks):
    rig.upstream.queue.append(framed(chunks))
    return chunks_of(framed, (await rig.send(ROUTES[framed], HELLO)).body)


@both_framings
async def test_however_its_bytes_are_cut_a_stream_is_judged_whole_and_relayed_as_it_came(rig, framed):
    rig.guard(stage="Post")
    for seed in range(10):
        chance = random.Random(seed)
        text = f'{seed} "a}}]\\" é😀\n{{[,' + " FORBIDDEN" * (seed % 2)
        data = b"".join(framed(generate_chunks(CutAtRandom(text, chance=chance))))
        rig.upstream.queue.append([step for piece in cut(data, chance) for step in (piece, Pause())])
        answer = await rig.send(ROUTES[framed], HELLO)
        assert rig.judged[-1] == text
        assert answer.refusal == (400, "judge_blocked") if seed % 2 else answer.body == data


@both_framings
@pytest.mark.parametrize("action", [{"message": MESSAGE}, REPLY], ids=["error", "reply"])
async def test_a_block_after_a_window_ends_the_stream_in_its_own_framing(rig, framed, action):
    rig.guard(stage="Post", releaseWindow=200, action=action)
    chunks = await relayed(rig, framed, generate_chunks(Reply(f"{LONG}FORBIDDEN", step=100)))
    if action is REPLY:
        assert text_of(chunks) == f"{LONG[:200]}\n\n{MESSAGE}"
        assert chunks[-1]["candidates"][0]["finishReason"] == "STOP"
    else:
        assert (text_of(chunks), chunks[-1]["error"]["message"]) == (LONG[:200], MESSAGE)


async def test_a_reply_in_place_of_an_array_is_an_array(rig):
    rig.guard(stage="Pre", action=REPLY)
    answer = await rig.send(ARRAY, {"contents": {"parts": {"text": "FORBIDDEN"}}})
    assert (text_of(answer.json), answer.headers["Content-Type"]) == (MESSAGE, "application/json")


@pytest.mark.parametrize("word", ["fine", "FORBIDDEN"])
@pytest.mark.parametrize("action", [{"message": MESSAGE}, REPLY], ids=["error", "reply"])
async def test_clients_read_past_keepalives(rig, monkeypatch, word, action):
    monkeypatch.setattr("judgeguard.sidecar.proxy.exchange.KEEPALIVE_INTERVAL", 0.005)
    rig.guard(stage="Post", action=action)
    expected, raises = MESSAGE if word == "FORBIDDEN" else word, word == "FORBIDDEN" and action is not REPLY

    rig.upstream.queue.append([go_on := asyncio.Event(), *as_array(generate_chunks(Reply(word)))])
    async with rig.open(ARRAY, HELLO) as response:
        go_on.set()
        chunks = json.loads(await response.read())
    assert (chunks[0]["error"]["message"] if raises else text_of(chunks)) == expected

    rig.upstream.queue.append([go_on := asyncio.Event(), *as_events(generate_chunks(Reply(word)))])
    async with Gemini(rig.url) as sdk:
        asked = asyncio.create_task(sdk.ask("hello", stream=True))
        await eventually(lambda: sdk.received)
        go_on.set()
        if raises:
            with pytest.raises(errors.ClientError) as caught:
                await asked
            assert refusal(caught.value) == (400, "judge_blocked", MESSAGE)
        else:
            assert await asked == Seen(expected)


@both_framings
async def test_a_stream_that_stops_short_is_an_error(rig, framed):
    rig.upstream.queue.append(framed(generate_chunks(Reply("Your card")))[:2])
    assert (await rig.send(ROUTES[framed], HELLO)).refusal == (502, "upstream_error")


async def test_googles_own_refusals_and_errors_reach_the_sdk(rig):
    blocked = {"promptFeedback": {"blockReason": "SAFETY"}}
    assert await relayed(rig, as_events, [blocked]) == [blocked]
    error = json.dumps({"error": {"code": 499, "message": "Cancelled.", "status": "CANCELLED"}}, indent=2)
    rig.upstream.queue.append([*as_events([chunk({"text": "Your"})]), error.encode()])
    async with Gemini(rig.url) as sdk:
        with pytest.raises(errors.ClientError, match="Cancelled"):
            await sdk.ask("hello", stream=True)


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("stream", [False, True])
async def test_nobody_sees_a_match(rig, driver, stream):
    rig.serve(rig.policy(scopes=["Llm", "Tool"]), masking(), audit={"content": "Full"})
    rig.upstream.say(TEXT, tool="pay", arguments=ARGUMENTS)
    async with driver(rig.url) as sdk:
        assert await sdk.ask(TEXT, stream=stream, result=ARGUMENTS) == Seen(MASKED, [("pay", CALLED)])
    sent = json.dumps(json.loads(rig.upstream.calls[0]["body"]), ensure_ascii=False)
    assert MASKED in sent
    await rig.recorded(6)
    assert not any(map(leaks, (sent, sdk.received, rig.judge.calls, rig.output.read_text())))


@both_framings
async def test_however_a_stream_is_cut_it_is_masked_alike(rig, framed):
    rig.serve(masking(stage="Post"))
    for seed in range(10):
        chance = random.Random(seed)
        said = [{"text": piece, "thought": True} for piece in cut(TEXT, chance)]
        said += [{"text": piece} for piece in cut(TEXT, chance)]
        said += generate_body(Reply(tool="pay", arguments=ARGUMENTS))["candidates"][0]["content"]["parts"]
        data = b"".join(framed([*(chunk(*parts) for parts in cut(said, chance)), chunk(finish="STOP")]))
        rig.upstream.queue.append([step for piece in cut(data, chance) for step in (piece, Pause())])
        body = (await rig.send(ROUTES[framed], HELLO)).body
        chunks = chunks_of(framed, body)
        assert (text_of(chunks, thought=True), text_of(chunks)) == (MASKED, MASKED), seed
        kinds = [0 if part.get("thought") else 1 if "text" in part else 2 for part in parts_of(chunks)]
        assert kinds == sorted(kinds), seed
        assert parts_of(chunks)[-1] == {"functionCall": {"name": "pay", "args": CALLED}, "thoughtSignature": SIGNATURE}
        assert not leaks(body), seed


@both_framings
async def test_arguments_in_pieces_and_side_by_side_candidates_are_masked(rig, framed):
    def piece(value, **fields):
        argument = {"jsonPath": "$.card", "stringValue": value, **fields}
        return chunk({"functionCall": {"partialArgs": [argument], "willContinue": True}})

    rig.serve(masking(stage="Post"))
    opening = chunk({"functionCall": {"name": "pay", "willContinue": True}})
    other = [chunk({"text": text}, index=1) for text in (CARD[:7], CARD[7:])]
    pieces = [piece(CARD[:9], willContinue=True), other[0], piece(CARD[9:], willContinue=True), other[1]]
    chunks = await relayed(rig, framed, [opening, *pieces, chunk({"functionCall": {}}, finish="STOP")])
    calls = [part["functionCall"] for part in parts_of(chunks)]
    assert "".join(each["stringValue"] for call in calls for each in call.get("partialArgs", ())) == "[CreditCard]"
    assert (calls[-1], text_of(chunks, 1)) == ({}, "[CreditCard]")


@both_framings
async def test_what_repeats_a_match_is_masked_or_removed(rig, framed):
    rig.serve(masking(stage="Post"))
    grounding = {
        "webSearchQueries": [CARD],
        "groundingSupports": [{"segment": {"text": CARD}}],
        "searchEntryPoint": {"renderedContent": f"<style>a {{}}</style><a>{CARD}</a>"},
    }
    logprobs = {"chosenCandidates": [{"token": token} for token in CARD.split()]}
    last = chunk({"text": CARD}, finish="STOP", groundingMetadata=grounding, logprobsResult=logprobs)
    assert "1111" not in json.dumps(chunks := await relayed(rig, framed, [last]))
    assert text_of(chunks) == "[CreditCard]"


@pytest.mark.parametrize("said", [[], ["Here it is. "]])
async def test_an_array_that_cannot_be_masked_is_still_json(rig, said):
    rig.serve(masking(stage="Post"))
    frames, go_on = as_array([*(chunk({"text": text}) for text in said), {"candidates": 1}]), asyncio.Event()
    rig.upstream.queue.append([*frames[:-2], go_on, *frames[-2:]])
    async with rig.open(ARRAY, HELLO) as response:
        head = await response.content.readany() if said else b""
        go_on.set()
        chunks = json.loads(head + await response.content.read())
    assert (len(chunks), chunks[-1]["error"]["code"]) == (len(said) + 1, 424)
