"""A Responses client goes on from a refusal, which no provider has stored."""

import json

import pytest

from judgeguard.wire.conversation import PLACEHOLDER
from tests.guard.test_blocked_turns import BAD, REPLY, Responses, replaced, sent
from tests.support import sidecar_rig
from tests.support.scripted_upstream import DEFAULT
from tests.support.sidecar_rig import user


async def respond(client, given, previous, stream):
    request = {"model": "m", "input": given, "previous_response_id": previous}
    if not stream:
        return await client.responses.create(**request)
    async with client.responses.stream(**request) as events:
        return await events.get_final_response()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("start", [None, "resp_stored"])
async def test_a_chain_of_stored_responses_goes_on_from_before_the_refusals(rig, tmp_path_factory, start, stream):
    rig.guard(action=REPLY)
    previous = start
    async with Responses(rig.url) as sdk:
        for _ in range(2):
            previous = (await respond(sdk.client, BAD, previous, stream)).id
    async with sidecar_rig.running(tmp_path_factory.mktemp("other")) as other, Responses(other.url) as there:
        assert (await respond(there.client, "ok", previous, stream)).output_text == DEFAULT
        body = json.loads(other.upstream.calls[-1]["body"])
    assert (body["previous_response_id"], body["input"]) == (start, "ok")


async def test_a_stored_call_whose_result_was_refused_gets_the_placeholder(rig):
    rig.guard(action=REPLY)
    async with Responses(rig.url) as sdk:
        result = sdk.step(BAD)[1]
        refused = await respond(sdk.client, [result], "resp_stored", False)
        refused = await respond(sdk.client, BAD, refused.id, False)
        await respond(sdk.client, "well?", refused.id, False)
        assert sent(rig) == replaced([result, user("well?")])
        await respond(sdk.client, again := sdk.step("fine")[1:], refused.id, False)
        assert sent(rig) == again
    assert all(json.loads(call["body"])["previous_response_id"] == "resp_stored" for call in rig.upstream.calls)


async def test_a_reference_to_a_refusal_becomes_a_message(rig):
    rig.guard(action=REPLY)
    async with Responses(rig.url) as sdk:
        reference = {"type": "item_reference", "id": (await respond(sdk.client, BAD, None, False)).output[0].id}
        await sdk.say([user("FORBIDDEN elsewhere"), reference, user("ok")])
    first, second, _ = sent(rig)
    assert (first, second.keys()) == (user(PLACEHOLDER), {"role", "content"})


@pytest.mark.parametrize("end", ["_", "_a", "_é", "_W10", "_WzEsW11d"])
async def test_an_id_that_only_looks_like_a_refusals_is_relayed(rig, end):
    body = json.dumps({"model": "m", "input": "ok", "previous_response_id": f"resp_judgeguard{'0' * 24}{end}"}).encode()
    assert (await rig.send("/openai/responses", body)).status == 200
    assert rig.upstream.calls[-1]["body"] == body
