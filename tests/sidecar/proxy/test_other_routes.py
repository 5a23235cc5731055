"""Token counting, compaction and embeddings, through the real SDKs."""

import openai
import pytest
from aiohttp import web

from judgeguard.guard.checks import EMBEDDING_CHECKS
from tests.support.sdk_drivers import ERRORS, Anthropic, AzureChat, Chat, details
from tests.support.sidecar_rig import MESSAGE, user

EMBEDDINGS = "/openai/embeddings"
CARRIERS = {
    "count_tokens": (Anthropic, lambda client, turns: client.messages.count_tokens(model="m", messages=turns)),
    "beta": (Anthropic, lambda client, turns: client.beta.messages.count_tokens(model="m", messages=turns)),
    "input_tokens": (Chat, lambda client, turns: client.responses.input_tokens.count(model="m", input=turns)),
    "compact": (Chat, lambda client, turns: client.responses.compact(model="m", input=turns)),
    "azure": (AzureChat, lambda client, turns: client.responses.compact(model="m", input=turns)),
}


def places(rig):
    return [(record["scope"], record["stage"], record["outcome"]) for record in rig.records]


@pytest.mark.parametrize("route", CARRIERS)
async def test_a_call_that_carries_a_conversation_is_judged_at_pre_and_refused_with_an_error(rig, route):
    driver, send = CARRIERS[route]
    rig.guard(action={"message": MESSAGE, "respondWith": "Reply"})
    rig.upstream.queue.append(web.json_response({"input_tokens": 9, "usage": {"input_tokens": 77, "output_tokens": 1}}))
    async with driver(rig.url) as sdk:
        assert (await send(sdk.client, [user("hello")])).input_tokens == 9
        with pytest.raises(ERRORS) as refusal:
            await send(sdk.client, [user("FORBIDDEN")])
    assert details(refusal.value) == ("judge_blocked", MESSAGE)
    assert places(rig) == [("Llm", "Pre", "passed"), ("Llm", "Pre", "violated")]
    assert len(rig.upstream.calls) == 1
    metered = [line for line in (await rig.probe("/metrics"))[1].splitlines() if line.startswith("judgeguard_agent")]
    assert any(line.endswith((" 77", " 77.0")) for line in metered) == (route in ("compact", "azure"))


@pytest.mark.parametrize("route", CARRIERS)
async def test_a_binding_that_leaves_such_a_call_unjudged_still_does(rig, route):
    driver, send = CARRIERS[route]
    rig.serve(rig.policy(), options={"unjudgedRoutes": ["/messages/count_tokens", "/responses*"]})
    async with driver(rig.url) as sdk:
        await send(sdk.client, [user("FORBIDDEN")])
    assert [record["skipReason"] for record in rig.records] == ["UnjudgedRoute"]
    assert (await rig.send("/openai/responses", {"input": "FORBIDDEN"})).refusal == (400, "judge_blocked")


@pytest.mark.parametrize("driver", [Chat, AzureChat])
@pytest.mark.parametrize("unjudged", [[], ["/embeddings"]])
async def test_each_input_of_an_embeddings_call_is_judged(rig, driver, unjudged):
    action = {"message": MESSAGE, "respondWith": "Reply"}
    rig.serve(rig.policy(scopes=["Embedding"], action=action), rig.policy("llm"), options={"unjudgedRoutes": unjudged})
    rig.upstream.queue.append(web.json_response({"data": [{"embedding": [0.5], "index": 0}]}))
    async with driver(rig.url) as sdk:
        assert (await sdk.client.embeddings.create(model="m", input=["a", "b", "a"])).data[0].embedding == [0.5]
        assert places(rig) == [("Embedding", "Pre", "passed")] * 2
        for given in ("FORBIDDEN", ["c", "FORBIDDEN"]):
            with pytest.raises(openai.BadRequestError, match=MESSAGE):
                await sdk.client.embeddings.create(model="m", input=given)
    assert len(rig.upstream.calls) == 1


async def test_an_embedding_policy_judges_no_conversation(rig):
    rig.guard(scopes=["Embedding"])
    rig.upstream.say("FORBIDDEN")
    assert (await rig.chat("FORBIDDEN")).status == 200
    assert rig.records == []
    answer = await rig.send("/v1/check", {"scope": "Embedding", "stage": "Pre", "content": "FORBIDDEN"})
    assert answer.json["allowed"] is False


@pytest.mark.parametrize("fields", [{}, {"scopes": ["Llm", "Embedding"], "stage": "Post"}])
async def test_embeddings_are_refused_with_the_fix_while_no_policy_judges_them(rig, fields):
    rig.guard(**fields)
    answer = await rig.send(EMBEDDINGS, {"model": "m", "input": "hello"})
    assert answer.refusal == (403, "route_not_allowed")
    assert "scope Embedding" in answer.json["error"]["message"]


@pytest.mark.parametrize(("size", "most", "made"), [(2048, 2048, 2048), (7, 3, 3)])
async def test_a_full_batch_is_judged_to_its_end(rig, monkeypatch, size, most, made):
    monkeypatch.setattr("judgeguard.guard.checks.EMBEDDING_CHECKS", min(most, EMBEDDING_CHECKS))
    rig.guard(scopes=["Embedding"])
    texts = [f"text {number}" for number in range(size)]
    assert (await rig.send(EMBEDDINGS, {"model": "m", "input": texts})).status == 200
    assert [record["outcome"] for record in await rig.recorded(made)] == ["passed"] * made
    answer = await rig.send(EMBEDDINGS, {"model": "m", "input": [*texts[:-1], "FORBIDDEN"]})
    assert answer.refusal == (400, "judge_blocked")


@pytest.mark.parametrize("tokens", [[1, 2], [[1, 2], [3]], [[7] * 1000] * 200, ["hello", [1.0]]], ids=range(4))
async def test_token_ids_are_never_recorded_as_passed(rig, tokens):
    rig.guard(scopes=["Embedding"], onError="Allow")
    answer = await rig.send(EMBEDDINGS, {"model": "m", "input": tokens})
    assert answer.refusal == (400, "invalid_request")
    assert "check_embedding_ctx_length=False" in answer.json["error"]["message"]
    rig.guard(scopes=["Embedding"], action={"type": "Log"})
    assert (await rig.send(EMBEDDINGS, {"model": "m", "input": tokens})).status == 200
    await rig.recorded(2 + 2 * ("hello" in tokens))
    assert [record["skipReason"] for record in rig.records if record["outcome"] == "skipped"] == ["TokenIds"] * 2
    assert set(rig.judged) <= {"hello"}


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        (EMBEDDINGS, {"model": "small"}, 200),
        (EMBEDDINGS, {"model": "large"}, 403),
        (EMBEDDINGS, {}, 403),
        ("/azure/openai/deployments/small/embeddings", {}, 200),
        ("/azure/openai/deployments/large/embeddings", {"model": "small"}, 403),
        ("/openai/responses/input_tokens", {"model": "large"}, 403),
        ("/openai/responses/compact", {"model": "large"}, 403),
    ],
)
async def test_allowed_models_hold(rig, path, body, status):
    rig.serve(rig.policy(scopes=["Embedding"]), options={"allowedModels": ["small"]})
    assert (await rig.send(path, body | {"input": "hello"})).status == status
