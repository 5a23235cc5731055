import json

import pytest
from aiohttp import web

from judgeguard.sidecar import limits
from judgeguard.sidecar.usage.meter import Meter
from judgeguard.wire.formats.chat import Chat
from tests.support import scripted_upstream as script
from tests.support.sidecar_rig import CHAT, eventually, user

REPLY = script.Reply('Say "usage": {} now, if you will..')
RESPONSE = script.responses_body(REPLY) | {"usage": {"input_tokens": 5, "output_tokens": 7, "total_tokens": 12}}
COMPLETED = script.named([{"type": "response.completed", "response": RESPONSE}])
CHAT_USAGE = script.frame({"choices": [], "usage": script.chat_body(REPLY)["usage"]})
CACHED = {"input_tokens": 1, "cache_read_input_tokens": 3, "cache_creation_input_tokens": 1, "output_tokens": 7}
RESPONSES, MESSAGES = "/openai/responses", "/anthropic/v1/messages"


async def usage_of(rig, operator, path, reply, stage="Pre"):
    rig.serve(rig.policy(stage=stage), operator=operator.link)
    rig.upstream.queue.append(web.json_response(reply) if isinstance(reply, dict) else reply)
    body = json.dumps({"model": "m", "messages": [user("hi")], "stream": isinstance(reply, list)}).ljust(400).encode()
    await rig.send(path, body)
    assert rig.upstream.calls[-1]["body"] == body
    [agent] = await eventually(lambda: [report["agent"] for report in operator.batches if report["agent"]["calls"]])
    return agent["calls"], agent["inputTokens"], agent["outputTokens"], agent["estimatedCalls"]


@pytest.mark.parametrize("stage", ["Pre", "Post"])
@pytest.mark.parametrize(
    ("path", "reply"),
    [
        (CHAT, script.chat_body(REPLY)),
        (CHAT, script.chat_body(script.Reply("long " * 100_000))),
        (CHAT, [*script.chat_frames(REPLY)[:-1], CHAT_USAGE, b"data: [DONE]\n\n"]),
        (RESPONSES, RESPONSE),
        (RESPONSES, [*script.responses_frames(REPLY)[:-1], *COMPLETED]),
        (MESSAGES, script.messages_body(REPLY) | {"usage": CACHED}),
        (MESSAGES, script.messages_frames(REPLY)),
    ],
)
async def test_the_providers_count_is_reported(operator, rig, path, reply, stage):
    assert await usage_of(rig, operator, path, reply, stage) == (1, 5, 7, 0)
    metrics = (await rig.probe("/metrics"))[1]
    assert f'agent_tokens_total{{direction="output",upstream="{path.split("/")[1]}",usage="reported"}} 7.0' in metrics


@pytest.mark.parametrize(
    ("path", "reply", "sent"),
    [
        (CHAT, script.chat_frames(REPLY), 100),
        (CHAT, script.chat_body(REPLY) | {"usage": None}, 100),
        (RESPONSES, script.responses_frames(REPLY), 100),
        (MESSAGES, script.messages_frames(REPLY)[:-2], 5),
    ],
)
async def test_with_no_count_it_is_estimated_and_marked(operator, rig, path, reply, sent):
    assert await usage_of(rig, operator, path, reply) == (1, sent, 9, 1)


async def test_a_call_that_is_blocked_or_fails_is_not_counted(rig):
    await rig.chat("FORBIDDEN")
    rig.upstream.queue.append(web.json_response({}, status=500))
    await rig.chat("hello")
    assert "agent_calls_total{" not in (await rig.probe("/metrics"))[1]


def test_a_string_that_is_not_closed_does_not_run_into_the_next_event():
    meter = Meter(Chat(), 0)
    meter.frames([b'data: {"content": "four\n\n', b"data: [DONE]\n\n"])
    assert meter.tokens().output == 1


@pytest.mark.parametrize(("room", "estimated"), [(1000, False), (100, True)])
def test_a_passing_reply_is_kept_only_while_there_is_room_to_spare(room, estimated):
    body, meter = json.dumps(script.chat_body(REPLY)).encode(), Meter(Chat(), 0)
    load = limits.Load(buffered=limits.BUFFERED_BYTES // 2 - room)
    with limits.Lease(load) as lease:
        for start in range(0, len(body), 50):
            meter.chunk(body[start : start + 50], lease)
        assert load.buffered == limits.BUFFERED_BYTES // 2 - room + min(room, len(body))
    assert meter.tokens().estimated == estimated
