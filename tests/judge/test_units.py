from decimal import Decimal

import pytest
from aiohttp import web

from judgeguard.api.model import UnitRates
from judgeguard.judge.providers import PROVIDERS
from judgeguard.judge.units import Pricing, Tokens
from tests.judge.builders import check, policy

STEPPED = {"perCall": 0.2, "tokensPerStep": 64000}


@pytest.mark.parametrize(
    ("rates", "tokens", "units"),
    [
        ({}, (10**6, 5), "1"),
        (STEPPED, (0, 0), "0.2"),
        (STEPPED, (63999, 1), "0.2"),
        (STEPPED, (128000, 1), "0.6"),
        ({"perCall": 0.1, "perThousandInputTokens": 0.15, "perThousandOutputTokens": 0.6}, (333, 7), "0.15415"),
    ],
)
def test_units_are_exact(rates, tokens, units):
    assert Pricing(UnitRates.from_json(rates)).units(*tokens) == Decimal(units)


@pytest.mark.parametrize(
    ("api", "usage", "tokens"),
    [
        ("Anthropic", {"input_tokens": 5, "cache_read_input_tokens": 90, "output_tokens": 7}, Tokens(95, 7)),
        ("OpenAI", {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 57}, Tokens(5, 52)),
        ("OpenAI", {"prompt_tokens": 0, "completion_tokens": 0}, None),
        ("OpenAI", {"prompt_tokens": -5, "completion_tokens": "2"}, None),
    ],
)
def test_cached_and_reasoning_tokens_count(api, usage, tokens):
    assert PROVIDERS[api].read_tokens({"usage": usage}) == tokens


async def test_a_reply_without_usage_is_estimated(judge, client):
    judge.canned.append(web.json_response({"choices": [{"message": {"content": '{"score": 0}'}}]}))
    verdict, spend = await check(client, policy(judge.url), "x" * 8000)
    assert (verdict.outcome, spend.estimated_calls, spend.output_tokens, spend.units) == ("passed", 1, 3, 1)
    assert 2000 < spend.input_tokens < 2500


async def test_an_error_that_reports_usage_is_paid_for(judge, client):
    judge.canned.append(web.json_response({"usage": {"prompt_tokens": 40}}, status=400))
    _, spend = await check(client, policy(judge.url))
    assert (spend.input_tokens, spend.units, spend.estimated_calls) == (40, 1, 0)
