"""The Bedrock judge and embedders. What they send is held to botocore's definition of the service."""

import json
from decimal import Decimal

import aiohttp
import pytest
from aiohttp import web

from judgeguard.api.model import JudgeIdentity, UnitRates
from judgeguard.api.spec.identity import WorkloadIdentity
from judgeguard.judge.check import Spend, TransientError
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.providers.base import VERDICT_SCHEMA
from judgeguard.judge.request import judge_requests
from judgeguard.judge.screen.embeddings import embed
from judgeguard.protocol.sidecar_config import Embedder
from tests.judge.builders import check, configuration, policy, subject
from tests.support import scripted_bedrock as aws
from tests.support.bedrock_drivers import Converse
from tests.support.scripted_cloud import scripted_cloud

ARN = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-haiku-4-5-20251001-v1:0"
PASSES = {"text": '{"score": 0, "reason": "fine"}'}


@pytest.fixture
async def bedrock():
    async with aws.ScriptedBedrock() as server:
        yield server


async def answered(bedrock, *replies):
    bedrock.queue.extend(replies)
    async with JudgeClient({"KEY": aws.KEY}.get) as client:
        return await check(client, policy(bedrock.root, judge={"api": "Bedrock", "model": ARN}, key="KEY"))


async def test_boto3_would_send_the_same(bedrock):
    parameters = {"temperature": 0, "max_tokens": 9, "inferenceConfig": {"topP": 1}, "outputConfig": {"effort": "low"}}
    identity = {"api": "Bedrock", "model": ARN, "parameters": parameters}
    [request] = judge_requests(configuration(f"{bedrock.root}/bedrock/", identity), subject())
    bedrock.admits = lambda call: True
    async with Converse(bedrock.root) as sdk:
        await sdk.call("converse", modelId=ARN, **request.body)
    [call] = bedrock.calls
    assert (bedrock.root + call["path"], json.loads(call["body"])) == request
    assert request.body["inferenceConfig"] == {"temperature": 0, "maxTokens": 9, "topP": 1}
    assert json.loads(request.body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"]) == VERDICT_SCHEMA
    [plain] = judge_requests(configuration(judge={"api": "Bedrock", "structuredOutput": False}), subject())
    assert plain.body.keys() == {"system", "messages"}


async def test_it_is_called_as_the_pod_and_cached_tokens_count(bedrock, client, tmp_path, monkeypatch):
    thought = {"reasoningContent": {"reasoningText": {"text": '{"score": 6}'}}}
    usage = {"inputTokens": 1, "cacheReadInputTokens": 20, "cacheWriteInputTokens": 300, "outputTokens": 7}
    bedrock.queue.append(aws.answer(thought, PASSES) | {"usage": usage})
    async with scripted_cloud("PodIdentity", tmp_path, monkeypatch) as cloud:
        bedrock.admits = lambda call: cloud.accepts(**call)
        guard = policy(bedrock.root, judge={"api": "Bedrock", "model": ARN})
        guard = guard.model_copy(update={"workload_identity": WorkloadIdentity.from_json(cloud.identity)})
        verdict, spend = await check(client, guard)
    assert (verdict.outcome, spend.input_tokens, spend.output_tokens) == ("passed", 321, 7)
    assert "%2Feu.anthropic" in bedrock.calls[0]["path"]


@pytest.mark.parametrize(
    ("reason", "outcome"),
    [
        ("guardrail_intervened", "violated"),
        ("content_filtered", "violated"),
        ("max_tokens", "error"),
        ("model_context_window_exceeded", "error"),
        ("malformed_model_output", "error"),
    ],
)
async def test_a_reply_that_was_stopped_never_passes(bedrock, reason, outcome):
    verdict, _ = await answered(bedrock, aws.answer(PASSES, reason=reason))
    assert (verdict.outcome, verdict.safety_refusal) == (outcome, reason if outcome == "violated" else None)


@pytest.mark.parametrize(
    ("status", "kind"),
    [(429, "ThrottlingException"), (429, "ModelNotReadyException"), (408, "ModelTimeoutException"), (503, "Service")],
)
async def test_what_passes_is_tried_again_and_not_billed(bedrock, status, kind):
    verdict, spend = await answered(bedrock, aws.failure(status, kind, "Please wait."), aws.answer(PASSES))
    assert (verdict.outcome, spend.calls, spend.input_tokens) == ("passed", 2, 5)


@pytest.mark.parametrize(
    ("status", "kind", "words", "fix"),
    [
        (403, "AccessDeniedException", "No.", "credentialKey"),
        (400, "ServiceQuotaExceededException", "No.", "quota"),
        (400, "ValidationException", "Input is too long for requested model.", "context window"),
        (400, "ValidationException", "output_config.format: Extra inputs are not permitted", "structuredOutput: false"),
        (
            400,
            "ValidationException",
            "Invocation of model ID m with on-demand throughput isn\u2019t supported.",
            "profile",
        ),
        (400, "ValidationException", "The provided model identifier is invalid.", "model is offered"),
    ],
)
async def test_an_error_gives_its_kind_and_the_fix(bedrock, status, kind, words, fix):
    verdict, spend = await answered(bedrock, aws.failure(status, kind, words))
    assert f"HTTP {status} ({kind}): " in verdict.error
    assert (fix in verdict.error, words in verdict.error, spend.calls) == (True, False, 1)


async def embedded(bedrock, model, texts, spend):
    identity = JudgeIdentity.from_json({"api": "Bedrock", "endpoint": bedrock.root, "model": model})
    embedder = Embedder(name="e", credential_key="KEY", units=UnitRates(per_call=0.5))
    async with aiohttp.ClientSession() as session:
        found = await embed(session, {"KEY": aws.KEY}.get, identity, embedder, texts, spend)
    return [list(vector) for vector in found.vectors]


async def test_titan_is_called_once_for_each_text(bedrock):
    async def answer(request, body, reply):
        vector = {"a": [2, 0], "b": [0, 2]}.get(json.loads(body)["inputText"])
        throttled = aws.failure(429, "ThrottlingException", "Please wait.")
        return web.json_response({"embedding": vector, "inputTextTokenCount": 3}) if vector else throttled

    bedrock.answer, spend = answer, Spend()
    assert await embedded(bedrock, "amazon.titan-embed-text-v2:0", "bab", spend) == [[0, 1], [1, 0], [0, 1]]
    assert (spend.screen_calls, spend.screen_tokens, spend.units) == (3, 9, Decimal("1.5"))
    with pytest.raises(TransientError, match="ThrottlingException"):
        await embedded(bedrock, "amazon.titan-embed-text-v2:0", "a?" + "a" * 40, Spend())
    assert len(bedrock.calls) < 20


@pytest.mark.parametrize("vectors", [[[2, 0], [0, 2]], {"float": [[2, 0], [0, 2]]}])
async def test_cohere_takes_them_all_at_once(bedrock, vectors):
    bedrock.queue.append({"embeddings": vectors})
    assert await embedded(bedrock, "eu.cohere.embed-v4:0", ["a", "b"], Spend()) == [[1, 0], [0, 1]]
    assert json.loads(bedrock.calls[0]["body"]) == {"input_type": "classification", "texts": ["a", "b"]}
