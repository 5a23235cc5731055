from decimal import Decimal
from typing import get_args

import pytest

from judgeguard.api.model import LOGPROB_APIS, JudgeApi
from judgeguard.judge.check import Spend
from judgeguard.judge.providers import PROVIDERS
from tests.judge.builders import QUESTION, check, policy

APIS = {
    "OpenAI": ("/v1", "/v1/chat/completions", "Bearer sk-secret"),
    "AzureOpenAI": ("", "/openai/deployments/eu/chat/completions?api-version=2024-10-21", "sk-secret"),
    "Anthropic": ("", "/v1/messages", "sk-secret"),
    "Bedrock": ("", "/model/small/converse", "Bearer sk-secret"),
    "Gemini": ("", "/v1beta/models/small:generateContent", "sk-secret"),
}
MODES = [(api, None) for api in APIS] + [(api, QUESTION) for api in sorted(LOGPROB_APIS)]


def test_every_api_has_a_provider_and_is_tested_here():
    assert set(get_args(JudgeApi)) == PROVIDERS.keys() == APIS.keys()


@pytest.mark.parametrize(("api", "question"), MODES)
@pytest.mark.parametrize(
    ("content", "outcome", "score"),
    [("hello", "passed", 0), ("score=2", "violated", 2), ("FORBIDDEN", "violated", 6), ("JUDGE_ERROR", "error", None)],
)
async def test_each_api_gives_a_verdict_and_counts_its_tokens(judge, client, api, question, content, outcome, score):
    suffix, path, auth = APIS[api]
    identity = {"api": api, "deployment": "eu"}
    guard = policy(judge.root + suffix, judge=identity, question=question, key="KEY", units={"perCall": 0.2})

    verdict, spend = await check(client, guard, content, context="FORBIDDEN")

    # Converse's reply names no model.
    assert (verdict.outcome, verdict.score, verdict.model) == (outcome, score, None if api == "Bedrock" else "small")
    assert spend == Spend(calls=1, input_tokens=100, output_tokens=10, units=Decimal("0.2"))
    assert [(call["path"], call["auth"], call["text"]) for call in judge.calls] == [(path, auth, content)]
