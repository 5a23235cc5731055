"""Gemini's shapes reach the judge in both spellings, and its streams are read as google-genai reads them."""

import contextlib
import json
import warnings

import httpx2
import pytest
from google import genai
from google.genai import errors, types
from hypothesis import given, settings
from hypothesis import strategies as st

from judgeguard.guard.checks import render
from judgeguard.judge.surrogates import mend
from judgeguard.wire import content
from judgeguard.wire.formats.gemini import embeddings, frames, generate, parts
from judgeguard.wire.formats.gemini.spelling import snake
from judgeguard.wire.refusal import Refusal
from tests.support.gemini_drivers import options
from tests.support.scripted_gemini import SIGNATURE, as_array, chunk
from tests.wire.test_accumulators import Dice, frame
from tests.wire.test_wire import X, parts_of, replied, requested

WIRE, EVENTS, ARRAY = generate.Generate(), generate.StreamEvents(), generate.StreamArray()
PICTURE = {"inlineData": {"mimeType": "image/png", "data": SIGNATURE}}
# Each part, and the kind and tool under which its text is judged.
PARTS = [
    ({"text": X}, "text", None),
    ({"text": X, "thought": True}, "text", None),
    ({"functionCall": {"name": "pay", "args": {"to": X}}}, "call", "pay"),
    ({"functionCall": {"name": "pay", "partialArgs": [{"jsonPath": "$.to", "stringValue": X}]}}, "call", "pay"),
    ({"functionResponse": {"name": "pay", "response": {"output": [X]}, "parts": [PICTURE]}}, "result", "pay"),
    ({"functionResponse": {"name": "pay", "parts": [{"text": X}]}}, "result", "pay"),
    ({"executableCode": {"language": "PYTHON", "code": X}}, "call", "code_execution"),
    ({"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": X}}, "result", "code_execution"),
    ({"toolCall": {"toolType": "URL_CONTEXT", "args": {"url": X}}}, "call", "url_context"),
    ({"toolResponse": {"toolType": "URL_CONTEXT", "response": {"page": X}}}, "result", "url_context"),
    ({"inlineData": PICTURE["inlineData"] | {"displayName": X}}, "text", None),
    ({"audioTranscription": {"text": X}}, "text", None),
    ({"notYetInvented": {"deep": [X]}}, "text", None),
]
both_spellings = pytest.mark.parametrize("spell", [str, snake])


def spelt(value, spell):
    if isinstance(value, dict):
        return {spell(key): spelt(item, spell) for key, item in value.items()}
    return [spelt(item, spell) for item in value] if isinstance(value, list) else value


def drafted(wire, data):
    draft, framing = wire.draft(), wire.framing()
    for each in [*framing.feed(data), bytes(framing.rest)]:
        draft.feed(each)
    return parts_of(draft.turns())


@both_spellings
@pytest.mark.parametrize(("part", "kind", "tool"), PARTS)
def test_every_part_is_read_wherever_it_stands_and_no_signature_is(spell, part, kind, tool):
    part = spelt(part | {"thoughtSignature": SIGNATURE}, spell)
    inner = spelt({"generateContentRequest": {"contents": [{"parts": [part]}]}}, spell)
    for found in (
        parts_of(requested(WIRE, {"contents": [{"parts": [part]}]}).turns),
        parts_of(requested(WIRE, {"contents": {"parts": part}}).turns),
        parts_of(requested(generate.CountTokens(), inner).turns),
        replied(WIRE, chunk(part)),
        drafted(EVENTS, frame(chunk(part))),
        drafted(ARRAY, b"".join(as_array([chunk(part)]))),
    ):
        assert [(each.kind, each.tool) for each in found if X in each.text] == [(kind, tool)]
        assert SIGNATURE not in render(found)
        assert any(each.kind == "media" for each in found) == ("image/png" in json.dumps(part))


@both_spellings
@pytest.mark.parametrize(
    "beside",
    [
        {"finishMessage": X},
        {"citationMetadata": {"citations": [{"title": X}]}},
        {"groundingMetadata": {"webSearchQueries": [X]}},
        {"groundingMetadata": {"groundingChunks": [{"retrievedContext": {"text": X}}]}},
        {"groundingMetadata": {"groundingSupports": [{"segment": {"text": X}}]}},
        {"groundingMetadata": {"searchEntryPoint": {"renderedContent": f"<style>.chip {{}}</style><a>{X}</a>"}}},
    ],
)
def test_what_stands_beside_a_candidates_content_is_read(spell, beside):
    reply = spelt(chunk(finish="STOP", **beside), spell)
    for found in (parts_of(WIRE.read_reply(reply)), drafted(EVENTS, frame(reply))):
        assert X in render(found)
        assert "chip" not in render(found)


@both_spellings
def test_a_requests_settings_are_told_from_its_text(spell):
    request = {
        "contents": [{"role": "user", "parts": [{"text": "a"}]}, {"role": "model", "parts": [{"text": "b"}]}],
        "systemInstruction": {"parts": [{"text": X}]},
        "generationConfig": {"responseMimeType": "text/plain"},
        "tools": [{"functionDeclarations": [{"name": "pay"}]}],
    }
    read = requested(WIRE, spelt(request, spell))
    assert ([turn.role for turn in read.turns], render(read.instructions)) == (["user", "assistant"], X)
    assert not read.extra
    assert WIRE.only_generates(spelt(request, spell))
    assert not WIRE.only_generates(spelt(request | {"tools": [{"googleSearch": {}}]}, spell))
    assert WIRE.read_request(spelt(request | {"cachedContent": "cachedContents/a"}, spell)).provider_history
    assert X in render(WIRE.read_request(request | {"Contents2": X}).extra)


def test_a_field_in_both_spellings_is_read_in_both():
    part = {"functionCall": {"name": "a", "args": {"n": 1}}, "function_call": {"name": "b", "args": {"n": 2}}}
    for found in (replied(WIRE, chunk(part)), drafted(EVENTS, frame(chunk(part)))):
        assert render(found) == 'a({"n": 1})\nb({"n": 2})'


def test_the_sdks_fields_are_each_known_or_meant_to_be_judged_raw():
    assert types.Part.model_fields.keys() - parts.PART_FIELDS == {
        "part_metadata",
        "audio_transcription",
        "speech_metadata",
    }
    raw = {"citation_metadata", "finish_message", "url_context_metadata"}
    assert types.Candidate.model_fields.keys() - parts.CANDIDATE_FIELDS == raw
    # The SDK adds these itself.
    added = {"sdk_http_response", "automatic_function_calling_history", "parsed"}
    assert types.GenerateContentResponse.model_fields.keys() - parts.REPLY_FIELDS == added


def test_arguments_that_come_in_pieces_are_judged_as_one_call():
    def piece(path, **value):
        return {"functionCall": {"partialArgs": [{"jsonPath": path, **value}], "willContinue": True}}

    opening, closing = {"functionCall": {"name": "pay", "willContinue": True}}, {"functionCall": {}}
    pieces = [piece("$.to", stringValue="Mal"), piece("$.sum", numberValue=5), piece("$.to", stringValue="lory")]
    said = [opening, *pieces, closing, opening, piece("$.to", stringValue="Ada"), closing]
    found = drafted(EVENTS, b"".join(frame(chunk(part)) for part in said))
    assert render(found) == 'pay({"to": "Mallory", "sum": 5})\npay({"to": "Ada"})'


def generated_stream(dice):
    def candidate(number):
        said = [{"text": piece, "thought": True} for piece in dice.cut(dice.word())]
        said += [{"text": piece} for piece in dice.cut(dice.word())]
        for call in range(dice.randint(0, 2)):
            called = {"functionCall": {"name": f"tool{call}", "args": json.loads(dice.arguments())}}
            said.insert(dice.randint(0, len(said)), spelt(called, dice.choice([str, snake])))
        return [{"content": {"parts": [part]}, **dice.index(number)} for part in said]

    def framed(data):
        text = json.dumps(data)
        odd = [f"{text}\n\n", f"{text}\n", f"data: {text}\n{text}\n\n", f"data: {text[:1]}\ndata: {text[1:]}\r\r"]
        return (dice.choice(odd) if dice.odd() and dice.random() < 0.4 else f"data: {text}\r\n\r\n").encode()

    waiting, data = dice.weave(map(candidate, range(1 + dice.odd() + dice.odd()))), b""
    while waiting:
        data += framed({"candidates": [waiting.pop(0) for _ in range(2 if waiting[1:] and dice.odd() else 1)]})
    return data


@pytest.mark.parametrize("odd", [False, True])
def test_all_that_the_sdk_gives_of_a_stream_is_judged(odd):
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, content=data)))
    client = genai.Client(api_key="k", http_options=options(None, base_url="http://127.0.0.1", httpx_client=http))
    config, compared = {"automatic_function_calling": {"disable": True}}, 0
    for seed in range(80):
        data = generated_stream(Dice(seed, odd=odd))
        found = [(part.kind, part.tool, part.text) for part in drafted(EVENTS, data)]
        if ("unreadable", None, "") in found:
            continue
        with contextlib.suppress(errors.UnknownApiResponseError), warnings.catch_warnings(action="ignore"):
            chunks = client.models.generate_content_stream(model="m", contents="hello", config=config)
            said = [part for each in chunks for part in each.parts]
            texts = ["".join(part.text or "" for part in said if bool(part.thought) == kind) for kind in (True, False)]
            calls = [part.function_call for part in said if part.function_call]
            expected = {("text", None, mend(text)) for text in texts if text}
            expected |= {("call", call.name, content.dump(call.args)) for call in calls}
            assert expected <= set(found) if odd else expected == set(found), data
            compared += 1
    assert compared > 40 if odd else compared == 80


TRICKY = st.text('{}[]",\\: \né', max_size=6)
OBJECTS = st.dictionaries(
    TRICKY,
    st.recursive(TRICKY, lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner), max_leaves=4),
    max_size=3,
)


def cut_into_frames(data, size):
    framing = frames.Array()
    found = [each for start in range(0, len(data), size) for each in framing.feed(data[start : start + size])]
    return [*found, bytes(framing.rest)]


@settings(max_examples=40)
@given(st.lists(OBJECTS, min_size=1, max_size=3), st.integers(1, 9))
def test_an_array_gives_its_objects_however_it_is_cut(objects, size):
    *found, end, rest = (frames.Array.parse(each)[1] for each in cut_into_frames(b"".join(as_array(objects)), size))
    assert (list(map(json.loads, found)), end, rest) == (objects, b"[DONE]", b"")


@given(st.text('{}[]",\\ a', max_size=30).map(str.encode), st.integers(1, 9))
def test_any_bytes_give_the_same_frames_however_they_are_cut(data, size):
    found = cut_into_frames(data, size)
    assert (found, b"".join(found)) == (cut_into_frames(data, 99), data)


WORDS = st.sampled_from(
    sorted(
        content.names(
            "contents candidates content parts role model text thought functionCall function_response name args "
            "response partialArgs willContinue stringValue inlineData groundingMetadata groundingSupports segment "
            "finishReason index requests instances usageMetadata promptTokenCount"
        )
    )
)
VALUES = st.recursive(
    WORDS | st.sampled_from([None, True, 1]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=10,
)


@given(st.dictionaries(WORDS, VALUES, max_size=4))
def test_any_json_is_read_or_found_unreadable(value):
    for document in (value, chunk(value), {"contents": {"parts": value}}, {"candidates": [value]}):
        for read in (WIRE.read_request, WIRE.read_reply, WIRE.models, embeddings.read_inputs, embeddings.input_models):
            with contextlib.suppress(ValueError, Refusal):
                read(document)
        (usage := generate.UsageMetadata()).read(document)
        usage.tokens()
        assert all(isinstance(part.text, str) for part in drafted(EVENTS, frame(document) * 2))
