"""The Gemini judge and embedder. Requests and replies are held to google-genai's own types."""

import json
from decimal import Decimal

import aiohttp
import httpx2
import pytest
from aiohttp import web
from google import genai
from google.genai import types
from google.oauth2.credentials import Credentials

from judgeguard.api.model import JudgeIdentity
from judgeguard.judge.check import JudgeError, Spend
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.providers.gemini import GeminiProvider
from judgeguard.judge.request import judge_requests
from judgeguard.judge.screen.embeddings import embed, embeddings_request
from judgeguard.protocol.sidecar_config import Embedder
from tests.judge.builders import QUESTION, check, configuration, policy, subject
from tests.support.gemini_drivers import options
from tests.support.scripted_gemini import KEY, TOKEN, ScriptedGemini, chunk

STUDIO, VERTEX = "https://generativelanguage.googleapis.com", "https://aiplatform.googleapis.com"
PLACE = "/projects/shop/locations/eu"
VERDICT = '{"score": 0, "reason": "fine"}'


@pytest.fixture
async def gemini():
    async with ScriptedGemini() as server:
        yield server


@pytest.fixture
async def client():
    async with JudgeClient({"KEY": KEY}.get) as client:
        yield client


def request_of(endpoint=STUDIO, question=None, **judge):
    [request] = judge_requests(configuration(endpoint, {"api": "Gemini", **judge}, question=question), subject())
    return request


async def answered(gemini, client, *replies, question=None):
    gemini.queue.extend(web.json_response(body, status=body.get("error", {}).get("code", 200)) for body in replies)
    return await check(client, policy(gemini.root, judge={"api": "Gemini"}, key="KEY", question=question))


@pytest.mark.parametrize(
    ("endpoint", "model", "url"),
    [
        (STUDIO, "m", f"{STUDIO}/v1beta/models/m"),
        (f"{STUDIO}/v1/", "models/m", f"{STUDIO}/v1/models/m"),
        (STUDIO, "a?key=b", f"{STUDIO}/v1beta/models/a%3Fkey%3Db"),
        (VERTEX, "m", f"{VERTEX}/v1/publishers/google/models/m"),
        (f"{VERTEX}{PLACE}", "m", f"{VERTEX}/v1{PLACE}/publishers/google/models/m"),
        (f"{VERTEX}/v1beta1{PLACE}/publishers/google", "m", f"{VERTEX}/v1beta1{PLACE}/publishers/google/models/m"),
        ("https://gateway.example", f"{PLACE[1:]}/endpoints/7", f"https://gateway.example/v1{PLACE}/endpoints/7"),
    ],
)
def test_the_address_of_a_model(endpoint, model, url):
    assert request_of(endpoint, model=model).url == f"{url}:generateContent"


@pytest.mark.parametrize("question", [None, QUESTION])
def test_parameters_join_the_additions_in_either_spelling(question):
    thinking = {"thinkingConfig": {"thinkingBudget": 0}}
    parameters = {"temperature": 0, "generation_config": {"max_output_tokens": 9, **thinking}, "safety_settings": []}
    body = request_of(question=question, parameters=parameters | {"contents": "theirs"}).body
    assert body.keys() == {"generationConfig", "safetySettings", "systemInstruction", "contents"}
    config = types.GenerationConfig.model_validate(body["generationConfig"])
    assert (config.temperature, config.max_output_tokens, config.thinking_config.thinking_budget) == (0, 9, 0)
    assert (bool(config.response_logprobs), not config.response_json_schema) == (bool(question), bool(question))
    assert "hello" in types.Content.model_validate(body["contents"][-1]).parts[0].text


def test_without_structured_output_nothing_is_added():
    assert "generationConfig" not in request_of(structuredOutput=False).body


async def test_thoughts_are_paid_for_and_are_no_part_of_the_verdict(gemini, client):
    reply = chunk(
        {"text": '{"score": 6}', "thought": True}, {"text": VERDICT[:5]}, {"text": VERDICT[5:]}, finish="STOP"
    )
    verdict, spend = await answered(gemini, client, reply)
    assert (verdict.outcome, verdict.model, spend.input_tokens, spend.output_tokens) == ("passed", "m", 5, 7)


async def test_a_certain_token_comes_with_no_logprob(gemini, client):
    likeliest = [{"token": "No"}, {"token": "Yes", "logProbability": -30}]
    logprobs = {"chosenCandidates": likeliest[:1], "topCandidates": [{"candidates": likeliest}]}
    types.GenerateContentResponse.model_validate(reply := chunk(finish="MAX_TOKENS", logprobsResult=logprobs))
    assert (await answered(gemini, client, reply, question=QUESTION))[0].score == 6


def test_every_stop_and_block_of_the_sdk_is_read_as_one():
    replies = {stop.value: GeminiProvider.read_reply(chunk(finish=stop.value)) for stop in types.FinishReason}
    assert [stop for stop, reply in replies.items() if not reply.cut_off] == ["STOP"]
    refusals = {stop for stop, reply in replies.items() if reply.safety_refusal}
    assert refusals >= {stop for stop in replies if "SAFETY" in stop or "PROHIBITED" in stop} | {"SPII", "BLOCKLIST"}
    assert refusals.isdisjoint({"STOP", "MAX_TOKENS", "OTHER"})
    for reason in list(types.BlockedReason)[1:]:
        assert GeminiProvider.read_reply({"promptFeedback": {"blockReason": reason.value}}).safety_refusal


async def test_a_blocked_prompt_is_a_violation(gemini, client):
    verdict, _ = await answered(gemini, client, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})
    assert (verdict.outcome, verdict.safety_refusal) == ("violated", "PROHIBITED_CONTENT")


def error(code, status, message="", *details):
    return {"error": {"code": code, "status": status, "message": message, "details": list(details)}}


def throttled(quota):
    return error(429, "RESOURCE_EXHAUSTED", "", {"violations": [{"quotaId": quota}]}, {"retryDelay": "0.01s"})


async def test_a_minutes_limit_is_waited_out(gemini, client):
    replies = throttled("GenerateRequestsPerMinutePerProjectPerModel"), chunk({"text": VERDICT}, finish="STOP")
    verdict, spend = await answered(gemini, client, *replies)
    assert (verdict.outcome, spend.calls) == ("passed", 2)


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (throttled("GenerateRequestsPerDayPerProjectPerModel"), "(RESOURCE_EXHAUSTED): the account's quota"),
        (error(400, "INVALID_ARGUMENT", "API key not valid.", {"reason": "API_KEY_INVALID"}), "check the key"),
        (error(400, "INVALID_ARGUMENT", "Logprobs is not enabled for this model"), "remove the policy's question"),
        (error(400, "INVALID_ARGUMENT", "The input token count (9) exceeds the maximum number"), "context window"),
    ],
)
async def test_an_error_that_will_not_pass_says_what_to_do(gemini, client, reply, advice):
    verdict, spend = await answered(gemini, client, reply)
    assert advice in verdict.error
    assert spend.calls == 1


@pytest.mark.parametrize(
    ("place", "model"),
    [
        ("", "gemini-embedding-001"),
        (PLACE, "gemini-embedding-001"),
        (PLACE, "text-embedding-005"),
        (PLACE, "publishers/intfloat/models/multilingual-e5-small-maas"),
    ],
)
async def test_an_embedder_is_called_as_the_sdk_calls_it(gemini, place, model):
    texts, settings, sent = ["one", "two"], {"task_type": "CLASSIFICATION", "output_dimensionality": 1}, []
    batches = [texts[:1], texts[1:]] if model.endswith("maas") else [texts]
    transport = httpx2.MockTransport(lambda request: sent.append(request) or httpx2.Response(200, json={}))
    http = options(None, base_url=gemini.root, api_version="v1", httpx_client=httpx2.Client(transport=transport))
    vertex = {"vertexai": True, "project": "shop", "location": "eu", "credentials": Credentials("token")}
    sdk = genai.Client(http_options=http, **(vertex if place else {"api_key": "key"}))
    sdk.models.embed_content(model=model, contents=batches[0], config=settings)

    identity = JudgeIdentity(api="Gemini", endpoint=f"{gemini.root}/v1{place}", model=model, parameters=settings)
    expected = json.loads(sent[0].content.replace(b', "role": "user"', b"").replace(b'"role": "user", ', b""))
    assert embeddings_request(identity, batches[0]) == (str(sent[0].url), expected)

    embedder, keys, spend = Embedder(name="e", credential_key="KEY"), {"KEY": TOKEN if place else KEY}, Spend()
    async with aiohttp.ClientSession() as session:
        embedded = await embed(session, keys.get, identity, embedder, texts, spend)
        assert (list(map(list, embedded.vectors)), spend.screen_units) == ([[1], [1]], Decimal(len(batches)))
        gemini.queue.append(web.json_response({"embeddings": [{"values": [1]}], "predictions": 1}))
        with pytest.raises(JudgeError, match="one vector for each text"):
            await embed(session, keys.get, identity, embedder, texts, spend)
