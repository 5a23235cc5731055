"""Gemini's routes, keys, blocked turns and token counts, in a real sidecar."""

import json

import anthropic
import pytest
from google import genai
from google.genai import errors, types
from google.oauth2.credentials import Credentials

from judgeguard.api.binding import JudgeBindingSpec
from judgeguard.api.spec.identity import WorkloadIdentity
from judgeguard.injection.variables import agent_variables
from judgeguard.wire.conversation import PLACEHOLDER
from tests.sidecar.proxy.test_masks import CARD, masking
from tests.support.gemini_drivers import DRIVERS, ERRORS, AnthropicVertex, Gemini, Vertex, options, refusal
from tests.support.scripted_cloud import scripted_cloud
from tests.support.scripted_gemini import KEY, SIGNATURE
from tests.support.scripted_upstream import DEFAULT
from tests.support.sdk_drivers import Wiretap
from tests.support.sidecar_rig import MESSAGE

MODEL = "/gemini/v1beta/models/m"
PICTURE = {"inline_data": {"mime_type": "image/png", "data": "iVBORw0KGgo="}}


def turn(*parts, role="user"):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def sent(rig):
    return json.loads(rig.upstream.calls[-1]["body"])


async def generate(rig, *contents, **fields):
    return await rig.send(f"{MODEL}:generateContent", {"contents": list(contents), **fields})


@pytest.mark.parametrize("driver", DRIVERS)
async def test_allowed_models_are_read_from_the_path(rig, driver):
    async with driver(rig.url) as sdk:
        rig.serve(rig.policy(), options={"allowedModels": ["m"]})
        assert (await sdk.ask("hello")).text == DEFAULT
        rig.serve(rig.policy(), options={"allowedModels": ["other-*"]})
        with pytest.raises(ERRORS) as caught:
            await sdk.ask("hello", stream=True)
    assert refusal(caught.value)[:2] == (403, "model_not_allowed")
    assert (sdk.attempts, len(rig.upstream.calls)) == (2, 1)


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        ("models/m:generateContent", {"model": "models/large"}),
        ("models/m:generateContent", {"generation_config": {"routingConfig": {"manualMode": {"model_name": "large"}}}}),
        ("models/m:countTokens", {"generateContentRequest": {"model": "models/large"}}),
        ("models/m:batchEmbedContents", {"requests": [{"model": "models/large"}]}),
        ("tunedModels/m:generateContent", {}),
        ("projects/m/locations/m/endpoints/m:generateContent", {}),
        ("publishers/anthropic/models/count-tokens:rawPredict", {"model": "large", "messages": []}),
        ("models/large:predictLongRunning", {}),
    ],
)
async def test_no_other_way_of_naming_a_model_gets_round_the_list(rig, route, fields):
    policy = rig.policy(scopes=["Llm", "Embedding"], stage="Pre")
    rig.serve(policy, options={"allowedModels": ["m"], "unjudgedRoutes": ["*:predictLongRunning"]})
    answer = await rig.send(f"/gemini/v1/{route}", {"contents": [turn("hello")], **fields})
    assert answer.refusal == (403, "model_not_allowed")


@pytest.mark.parametrize(
    "route",
    [
        "models/m:batchGenerateContent",
        "models/imagen-4:predict",
        "cachedContents",
        "interactions",
        "openai/chat/completions",
        "publishers/mistralai/models/m:rawPredict",
    ],
)
async def test_a_route_that_cannot_be_judged_is_refused(rig, route):
    rig.guard(scopes=["Llm", "Embedding"], stage="Pre")
    answer = await rig.send(f"/gemini/v1beta/{route}", {"contents": [turn("hello")]})
    assert (answer.refusal, answer.json["error"]["status"]) == ((403, "route_not_allowed"), "PERMISSION_DENIED")
    assert not rig.upstream.calls


@pytest.mark.parametrize("query", ["system_instruction.parts.text=a", "alt=sse&model=large", "%24httpMethod=GET"])
@pytest.mark.parametrize("method", ["generateContent", "embedContent"])
async def test_no_part_of_a_request_may_come_in_the_query(rig, method, query):
    rig.guard(scopes=["Llm", "Embedding"], stage="Pre")
    answer = await rig.send(f"{MODEL}:{method}?{query}", {"contents": [turn("hello")]})
    assert (answer.refusal, rig.upstream.calls) == ((400, "invalid_request"), [])


async def test_the_model_list_passes_and_a_key_in_the_query_does_not(rig):
    async with Gemini(rig.url) as sdk:
        assert [model.name async for model in await sdk.client.aio.models.list()] == ["models/m"]
    assert (await rig.send(f"{MODEL}:generateContent?key=callers", {"contents": turn("hello")})).status == 200
    assert rig.upstream.calls[-1]["path"] == "/v1beta/models/m:generateContent"


async def test_without_a_key_of_its_own_the_sidecar_relays_the_callers(rig):
    rig.serve(rig.policy(), options={"credentialKey": None})
    body = b'{ "contents": {"parts": {"text": "hello"}} }'
    assert (await rig.send(f"{MODEL}:generateContent", body, headers={"x-goog-api-key": KEY})).status == 200
    assert rig.upstream.calls[0]["body"] == body
    assert (await rig.send(f"{MODEL}:generateContent", body, headers={"x-goog-api-key": "wrong"})).status == 401


@pytest.mark.parametrize("driver", DRIVERS)
async def test_token_counting_is_judged_and_not_metered(rig, driver):
    rig.guard(action={"message": MESSAGE, "respondWith": "Reply"})

    async def count(text):
        if driver is AnthropicVertex:
            messages = [{"role": "user", "content": text}]
            return (await sdk.client.messages.count_tokens(model="m", messages=messages)).input_tokens
        return (await sdk.client.aio.models.count_tokens(model="m", contents=text)).total_tokens

    async with driver(rig.url) as sdk:
        assert await count("hello") == 5
        with pytest.raises(ERRORS, match=MESSAGE):
            await count("FORBIDDEN")
    assert "judgeguard_agent_tokens_total{" not in (await rig.probe("/metrics"))[1]


@pytest.mark.parametrize(
    ("driver", "model"),
    [(Gemini, "gemini-embedding-2"), (Vertex, "text-embedding-005"), (Vertex, "gemini-embedding-2")],
)
async def test_embeddings_are_judged_and_masked(rig, driver, model):
    async with driver(rig.url) as sdk:
        embed = sdk.client.aio.models.embed_content
        with pytest.raises(errors.ClientError, match="the scope Embedding"):
            await embed(model=model, contents="hello")
        place = {"scopes": ["Embedding"], "stage": "Pre"}
        rig.serve(rig.policy(**place), masking(**place), options={"allowedModels": [model]})
        assert (await embed(model=model, contents=f"Pay {CARD}")).embeddings[0].values == [0.5]
        with pytest.raises(errors.ClientError, match=MESSAGE):
            await embed(model=model, contents="hello", config={"title": "FORBIDDEN"})
    assert rig.judged[0] == "Pay [CreditCard]"
    [call] = rig.upstream.calls
    assert b"Pay [CreditCard]" in call["body"]


@pytest.mark.parametrize(
    ("route", "body"),
    [
        (f"{MODEL}:generateContent", {"contents": [turn("Hi")]}),
        ("/gemini/v1/publishers/google/models/text-embedding-005:predict", {"instances": [{"content": "Hi"}]}),
    ],
)
async def test_labels_are_masked_in_the_characters_that_google_takes(rig, route, body):
    rig.serve(masking(scopes=["Llm", "Embedding"], stage="Pre"))
    card, other = CARD.replace(" ", "-"), "5555555555554444"
    await rig.send(route, body | {"labels": {"paid-with": card, f"of-{card}": "a", f"of-{other}": "b"}})
    assert sent(rig)["labels"] == {"paid-with": "creditcard", "of-creditcard": "a", "of-creditcard_3": "b"}


@pytest.mark.parametrize("route", ["generateContent", "streamGenerateContent", "streamGenerateContent?alt=sse"])
async def test_the_agents_tokens_are_counted_with_its_thoughts(rig, route):
    await rig.send(f"{MODEL}:{route}", {"contents": [turn("hello")]})
    metrics = (await rig.probe("/metrics"))[1]
    for direction, count in (("input", 5), ("output", 7)):
        assert f'agent_tokens_total{{direction="{direction}",upstream="gemini",usage="reported"}} {count}.0' in metrics


@pytest.mark.parametrize("stream", [False, True])
async def test_a_chat_goes_on_after_a_block_and_keeps_its_signatures(rig, stream):
    rig.guard(stage="Pre", action={"message": MESSAGE, "respondWith": "Reply"})

    async def say(text):
        if stream:
            return "".join([chunk.text async for chunk in await chat.send_message_stream(text)])
        return (await chat.send_message(text)).text

    async with Gemini(rig.url) as sdk:
        chat = sdk.client.aio.chats.create(model="m")
        assert [await say(text) for text in ("hello", "FORBIDDEN", "and now?")] == [DEFAULT, MESSAGE, DEFAULT]
    parts = [part for content in sent(rig)["contents"] for part in content["parts"]]
    assert [part["text"] for part in parts[-3:]] == [PLACEHOLDER, MESSAGE, "and now?"]
    assert parts[-4]["thoughtSignature"] == SIGNATURE
    assert SIGNATURE not in json.dumps(rig.judge.calls)


async def test_another_pod_knows_a_block_by_the_error_that_the_agent_kept(rig):
    rig.guard(stage="Pre")
    async with Gemini(rig.url) as sdk:
        with pytest.raises(errors.ClientError) as caught:
            await sdk.ask("FORBIDDEN")
    await generate(rig, turn("FORBIDDEN elsewhere"), turn(str(caught.value), role="model"), turn("hello"))
    assert sent(rig)["contents"][0] == turn(PLACEHOLDER)


async def test_a_blocked_result_or_picture_is_replaced_by_a_valid_part(rig):
    rig.guard(scopes=["Llm"], stage="Pre", onMedia="Block")
    call = turn({"functionCall": {"name": "read"}, "thoughtSignature": SIGNATURE}, role="model")
    result = {"name": "read", "id": "a", "response": {"FORBIDDEN": [1]}, "parts": [PICTURE]}
    history = [turn("hello"), call, turn({"function_response": result})]
    assert (await generate(rig, *history)).status == 400
    assert (await generate(rig, *history, turn("go on"))).status == 200
    replaced = result | {"response": {"output": PLACEHOLDER}, "parts": []}
    assert sent(rig)["contents"][1:3] == [call, turn({"function_response": replaced})]

    picture = {"fileData": {"fileUri": "gs://shop/a.png", "mimeType": "image/png"}}
    assert (await generate(rig, turn(picture))).status == 400
    assert (await generate(rig, turn(picture), turn("go on"))).status == 200
    assert sent(rig)["contents"][0] == turn(PLACEHOLDER)


async def test_too_many_parts_are_refused_unread(rig):
    assert (await generate(rig, turn(*[{}] * 50_001))).refusal == (413, "request_too_large")


async def test_the_sdks_find_the_sidecar_by_the_injected_variables_alone(rig, monkeypatch):
    def inject(**upstreams):
        listed = [{"name": name, "api": "Gemini", "url": url, "credentialKey": "K"} for name, url in upstreams.items()]
        spec = {"podSelector": {"matchLabels": {"app": "a"}}, "policies": [{"name": "p"}], "upstreams": listed}
        spec |= {"credentialsSecretRef": {"name": "keys"}, "sidecar": {"port": int(rig.url.rpartition(":")[2])}}
        for name, value in agent_variables(JudgeBindingSpec.from_json(spec)).items():
            monkeypatch.setenv(name, value)

    async def path_of(**arguments):
        client = genai.Client(http_options=options(tap.http), **arguments)
        # Where a variable is not obeyed, the call would go to Google.
        assert client._api_client._http_options.base_url.startswith(rig.url)
        await client.aio.models.generate_content(model="m", contents=types.Part(text="hello"))
        return rig.upstream.calls[-1]["path"]

    on_vertex, token = "/projects/shop/locations/eu/publishers/google/models/m:generateContent", Credentials("callers")
    async with Wiretap() as tap:
        inject(vertex="https://aiplatform.eu.rep.googleapis.com", gemini="https://generativelanguage.googleapis.com")
        assert await path_of() == "/v1/models/m:generateContent"
        monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
        monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "eu")
        assert await path_of(vertexai=True, credentials=token) == f"/v1beta1{on_vertex}"
        inject(vertex="https://aiplatform.eu.rep.googleapis.com")
        monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
        assert await path_of(credentials=token) == f"/v1beta1{on_vertex}"
        claude = anthropic.AsyncAnthropicVertex(region="eu", project_id="shop", access_token="a", http_client=tap.http)
        assert str(claude.base_url).startswith(rig.url)
        reply = await claude.messages.create(model="m", max_tokens=9, messages=[{"role": "user", "content": "hello"}])
        assert reply.content[0].text == DEFAULT


@pytest.mark.parametrize("driver", [Vertex, AnthropicVertex])
async def test_vertex_ai_is_called_as_the_pod_for_the_agent_and_for_the_judge(rig, driver, tmp_path, monkeypatch):
    async with scripted_cloud("GoogleFile", tmp_path, monkeypatch) as cloud, driver(rig.url) as sdk:
        rig.upstream.accepts = lambda token: cloud.is_live(token.removeprefix("Bearer "))
        judge = {"api": "Gemini", "endpoint": cloud.gated(f"{rig.judge.url}/projects/shop/locations/eu")}
        policy = rig.policy(identity=judge, resolved={"workload_identity": WorkloadIdentity.from_json(cloud.identity)})
        rig.serve(policy, options={"credentialKey": None, "identity": cloud.identity})
        assert (await sdk.ask("hello", stream=True)).text == DEFAULT
    assert (rig.judged, cloud.turned_away) == (["hello", DEFAULT], 0)
