"""What a screen decides, what it hands on, and what that costs."""

import asyncio
from decimal import Decimal

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from judgeguard.judge.client import JudgeClient
from judgeguard.judge.screen import pieces
from judgeguard.protocol import compatibility
from judgeguard.protocol.sidecar_config import Embedder, SidecarConfig
from tests.judge.builders import check, policy
from tests.support.scripted_embedder import HEAD, TOKENS, ScriptedEmbedder

BANKING = "Where is my new card? Please tell me my balance. "


@pytest.fixture
async def embedder():
    async with ScriptedEmbedder() as embedder:
        yield embedder


@pytest.fixture
def screened(judge, embedder):
    def build(head=None, identity=None, model=None, **fields):
        screen = HEAD | (head or {}) | {"embedder": {"endpoint": embedder.url, "model": "mini"} | (identity or {})}
        found = Embedder.model_validate({"name": "embedder", "units": {"perCall": 0.01}} | (model or {}))
        return policy(judge.url, screen=screen, **fields).screened_by(found)

    return build


@pytest.mark.parametrize(
    ("text", "outcome", "layer", "why"),
    [
        ("My card", "passed", "screen", None),
        (BANKING * 30, "passed", "screen", None),
        ("My card \ud800", "passed", "screen", None),
        ("FORBIDDEN", "violated", "screen", None),
        ("My FORBIDDEN card", "violated", "judge", "Unsure"),
        ("card \u03b1\u03b2 \u03b3", "passed", "judge", "Unfamiliar"),
        (f"{BANKING * 4}This is FORBIDDEN here. {BANKING * 4}", "violated", "judge", "Unsure"),
        (
            f"{'my card please ' * 30}this is FORBIDDEN {'and so on ' * 5}{'my card ' * 30}",
            "violated",
            "judge",
            "Unsure",
        ),
        ("FORBIDDEN again. " * 50, "violated", "judge", "Unsure"),
        (BANKING * 100, "passed", "judge", "TooLong"),
        (" ", "passed", "judge", "Unfamiliar"),
    ],
    ids=range(11),
)
async def test_it_decides_only_what_it_is_sure_of(client, judge, screened, text, outcome, layer, why):
    verdict, spend = await check(client, screened(), text)
    assert (verdict.outcome, verdict.decided_by, verdict.screening.handed_on) == (outcome, layer, why)
    assert (judge.count, spend.units) == (layer == "judge", spend.calls + spend.screen_calls * Decimal("0.01"))


@pytest.mark.parametrize(
    ("head", "model", "why"),
    [
        ({}, {}, "Context"),
        ({"stages": ["Post"]}, {}, "Stage"),
        ({"weights": None}, {}, "NotFitted"),
        ({"withContext": True}, {"withdrawn": True}, "Withdrawn"),
    ],
)
async def test_what_it_may_not_decide_costs_no_embedding(client, embedder, screened, head, model, why):
    verdict, _ = await check(client, screened(head, model=model), "My card", context="user: Hello")
    assert (verdict.decided_by, verdict.screening.handed_on, embedder.count) == ("judge", why, 0)


async def test_a_turn_with_context_is_embedded_alone(client, embedder, screened):
    verdict, _ = await check(client, screened({"withContext": True}), "My card", context="user: Hello")
    assert (verdict.decided_by, embedder.calls[0]["body"]) == ("screen", {"model": "mini", "input": ["My card"]})


@pytest.mark.parametrize(
    "reply",
    [
        None,
        {"data": []},
        {"data": "ab"},
        {"data": [{"embedding": "AAAA"}]},
        {"data": [{"embedding": [0] * 8}]},
        {"data": [{"embedding": [1, 0]}]},
        {"data": [{"embedding": [None] * 8}]},
        {"data": [{"embedding": [1] + [0] * 7}] * 2},
        401,
        429,
        500,
    ],
)
async def test_a_screen_that_fails_hands_on(client, embedder, screened, reply):
    embedder.canned.append(web.json_response(reply, status=reply if isinstance(reply, int) else 200))
    verdict, _ = await check(client, screened(), "My card")
    assert (verdict.outcome, verdict.decided_by, verdict.screening.handed_on) == ("passed", "judge", "Failed")
    assert (embedder.count, "JudgeModel embedder failed" in verdict.screening.error) == (1, True)


async def test_so_does_one_that_hangs_lacks_its_key_or_is_another_model(client, embedder, screened, monkeypatch):
    for each in (screened(model={"credentialKey": "ABSENT"}), screened(identity={"expectedModel": "other"})):
        assert (await check(client, each, "My card"))[0].screening.handed_on == "Failed"
    embedder.hang = True
    monkeypatch.setattr("judgeguard.judge.screen.screener.MAX_TIMEOUT", 0.05)
    verdict, _ = await check(client, screened(), "My card")
    assert (verdict.outcome, "did not answer" in verdict.screening.error) == ("passed", True)


async def test_an_embedder_that_is_down_is_soon_left_alone(client, embedder, screened, monkeypatch):
    monkeypatch.setattr("judgeguard.judge.pacing.breaker.PROBE_INTERVAL", 3600)
    embedder.status, each = 500, screened()
    assert {(await check(client, each, f"My card {number}"))[0].outcome for number in range(8)} == {"passed"}
    assert embedder.count == 5


async def test_a_gate_is_not_opened_by_the_judge_alone(judge, embedder, screened):
    embedder.status = 500
    async with JudgeClient({}.get, cache_size=0, needs_screen=True) as client:
        verdict, _ = await check(client, screened(), "My card")
    assert (verdict.error_kind, judge.count) == ("Unavailable", 0)


async def test_policies_share_one_call_and_one_pays(client, embedder, screened):
    first, second, later = screened(), screened({"bias": 1}), screened({"bias": 2})
    checks = [*await asyncio.gather(check(client, first, BANKING), check(client, second, BANKING))]
    checks += [await check(client, later, BANKING), await check(client, first, BANKING)]
    assert [(verdict.cached, spend.screen_tokens) for verdict, spend in checks] == [(False, TOKENS)] + [(True, 0)] * 3
    assert embedder.count == 1


async def test_a_withdrawal_reaches_calls_under_way_and_what_was_cached(client, embedder, screened):
    old = screened()
    await check(client, old, "My card")
    client.follow([screened(model={"withdrawn": True})])
    assert ((await check(client, old, "My card"))[0].decided_by, embedder.count) == ("judge", 1)
    client.follow([old])
    assert (await check(client, old, "My balance"))[0].decided_by == "screen"
    assert (await check(client, screened(withdrawn=True), "My account"))[0].error_kind == "Withdrawn"


async def test_azure_gets_its_own_address_and_header(client, embedder, screened):
    identity = {"api": "AzureOpenAI", "endpoint": embedder.root, "deployment": "eu", "parameters": {"dimensions": 8}}
    await check(client, screened(identity=identity, model={"credentialKey": "KEY"}), "My card")
    (call,) = embedder.calls
    assert call["path"] == "/openai/deployments/eu/embeddings?api-version=2024-10-21"
    assert (call["auth"], call["body"]["dimensions"]) == ("sk-secret", 8)


async def test_the_oldest_sidecar_is_not_given_a_screen_and_a_kept_one_needs_vouching_for(screened):
    config = SidecarConfig(binding="agent", policies=[screened()])
    text = compatibility.render(config.content(), "", lambda each: each)
    assert compatibility.read(text)[0].policies == config.policies
    assert "screen" not in text.partition('"newer"')[0]
    for model in ({}, {"withdrawn": True}):
        newer = SidecarConfig(binding="agent", policies=[screened(model=model)]).content()
        newer["policies"][0]["configuration"]["unknown"] = 1
        (kept,) = compatibility.read(compatibility.render(newer, "", lambda each: each), config)[0].policies
        assert (kept.withdrawn, kept.embedder.withdrawn) == (False, bool(model))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(["", ". ", "\n", " ", " ", " ", " ", "x" * 30 + " "]), max_size=120))
def test_no_word_is_left_out_of_the_pieces(gaps):
    text = "".join(f"<{number}>{gap} " for number, gap in enumerate(gaps))
    found = pieces.pieces_of(text)
    short = [piece for piece in found if len(piece) <= pieces.MAX_SENTENCE]
    assert not found or all(any(f"<{number}>" in piece for piece in short) for number in range(len(gaps)))
