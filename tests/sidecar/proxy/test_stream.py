import asyncio
import itertools
import json

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from judgeguard.wire import sse
from judgeguard.wire.formats.anthropic import Messages
from judgeguard.wire.formats.chat import Chat as ChatWire
from judgeguard.wire.formats.responses import Responses as ResponsesWire
from tests.support.scripted_upstream import FORMATS, Reply, chat_body, chat_chunk, chat_frames
from tests.support.sdk_drivers import ERRORS, Anthropic, Chat, Responses
from tests.support.sidecar_rig import CHAT, MESSAGE, user

WIRES = {"completions": ChatWire(), "responses": ResponsesWire(), "messages": Messages()}
STREAMED = {"model": "m", "stream": True, "messages": [user("hello")]}
TEXT = st.text(st.sampled_from('ab é😀\n\r\u2028"\\:{['), max_size=30) | st.just("data: [DONE]\n\nFORBIDDEN")


@settings(max_examples=200)
@given(
    route=st.sampled_from(list(WIRES)),
    text=TEXT,
    argument=st.none() | TEXT,
    step=st.integers(1, 12),
    newline=st.sampled_from([b"\n", b"\r\n", b"\r"]),
    sizes=st.lists(st.integers(1, 200), min_size=1, max_size=8),
)
def test_the_judge_reads_the_same_however_a_stream_is_cut(route, text, argument, step, newline, sizes):
    call = {} if argument is None else {"tool": "send", "arguments": json.dumps({"to": argument}, ensure_ascii=False)}
    reply, wire, (whole, frames) = Reply(text, step=step, **call), WIRES[route], FORMATS[route]
    data = b"".join(frames(reply)).replace(b"\n", newline)

    framer, draft, seen, start = sse.EventStream(), wire.draft(), [], 0
    for size in itertools.cycle(sizes):
        seen += framer.feed(data[start : start + size])
        if (start := start + size) >= len(data):
            break
    for frame in [*seen, bytes(framer.rest)]:
        draft.feed(frame)

    assert b"".join(seen) + framer.rest == data
    assert draft.ended
    assert [part for turn in draft.turns() for part in turn.parts] == wire.read_reply(whole(reply))[0].parts


@pytest.mark.parametrize("window", [None, 20])
@pytest.mark.parametrize("step", [1, 7, 23, 500])
async def test_the_verdict_is_the_same_over_sockets_and_with_windows(rig, step, window):
    rig.guard(stage="Post", releaseWindow=window)
    for word, allowed in (("FORBIDDEN", False), ("PERMITTED", True)):
        data = b"".join(chat_frames(Reply(f"a long start, {word}, and an end that goes on", step=step)))
        rig.upstream.queue.append([data[start : start + 61] for start in range(0, len(data), 61)])
        body = (await rig.send(CHAT, STREAMED)).body
        assert (body == data, b"judge_blocked" in body) == (allowed, not allowed)


@pytest.mark.parametrize(
    "fields", [{"stage": "Pre"}, {"action": {"type": "Log"}}, {"scopes": ["Tool"]}, {"releaseWindow": 20}]
)
async def test_text_flows_before_the_upstream_has_finished(rig, fields):
    rig.guard(**fields)
    resume, frames = asyncio.Event(), chat_frames(Reply("the first twenty ch. and all the rest", step=20))
    rig.upstream.queue.append([*frames[:2], resume, *frames[2:]])
    async with rig.open(CHAT, STREAMED) as response:
        first = await response.content.readuntil(frames[1])
        resume.set()
        assert first + await response.read() == b"".join(frames)


async def test_one_policy_without_windows_holds_the_whole_reply(rig):
    rig.serve(rig.policy("early", stage="Post", releaseWindow=20), rig.policy("whole", stage="Post"))
    rig.upstream.say("a harmless start that is long enough, then FORBIDDEN")
    assert b"delta" not in (await rig.send(CHAT, STREAMED)).body
    assert len(rig.records) == 2


@pytest.mark.parametrize("driver", [Chat, Responses, Anthropic])
@pytest.mark.parametrize(
    ("fields", "reply"),
    [
        ({"releaseWindow": 20}, {"text": "a harmless beginning" + "FORBIDDEN and so on and so on", "step": 10}),
        ({"scopes": ["Tool"]}, {"text": "a harmless beginning", "tool": "pay", "arguments": '{"to": "FORBIDDEN"}'}),
    ],
    ids=["window", "call"],
)
async def test_a_block_after_some_text_ends_the_stream_as_an_error_or_a_reply(rig, driver, fields, reply):
    async with driver(rig.url) as sdk:
        rig.guard(**fields)
        rig.upstream.say(**reply)
        with pytest.raises(ERRORS):
            await sdk.ask("hello", stream=True)
        assert b"delta" in sdk.received

        rig.guard(**fields, action={"respondWith": "Reply", "message": MESSAGE})
        rig.upstream.say(**reply)
        seen = await sdk.ask("hello", stream=True)
    assert seen.text.endswith(MESSAGE)
    assert seen.calls == []
    assert b"FORB" not in sdk.received
    assert b'"pay"' not in sdk.received


async def test_interleaved_choices_are_judged_apart(rig):
    pieces = [(0, "all "), (1, "FORB"), (0, "is well"), (1, "IDDEN")]
    rig.upstream.queue.append([*(chat_chunk({"content": text}, index=n) for n, text in pieces), b"data: [DONE]\n\n"])
    assert b"judge_blocked" in (await rig.send(CHAT, STREAMED)).body
    assert sorted(rig.judged) == ["FORBIDDEN", "all is well", "hello"]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (json.dumps(chat_body(Reply("FORBIDDEN"))).encode(), "application/json"),
        (json.dumps(chat_body(Reply("FORBIDDEN"))).encode(), "text/event-stream"),
        (b"".join(chat_frames(Reply("FORBIDDEN", step=9))), "text/plain"),
        (b"".join(chat_frames(Reply("FORBIDDEN", step=9))), "application/json"),
        (b"data: FORBIDDEN\n\ndata: [DONE]\n\n", "text/event-stream"),
        (b"data: [DONE]\n\n" + chat_chunk({"content": "FORBIDDEN"}).rstrip(), "text/event-stream"),
        (b'{"choices": [{"message": {"content": "FORBIDDEN", "content": "fine"}}]}', "application/json"),
        (b"<html>FORBIDDEN</html>", "text/html"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
async def test_a_reply_in_an_unexpected_form_is_judged_or_refused(rig, body, kind, stream):
    rig.guard(stage="Post")
    rig.upstream.queue.append(web.Response(body=body, content_type=kind))
    answer = await rig.chat("hello", stream=stream)
    assert b"FORBIDDEN" not in answer.body
    assert any(record["blocked"] for record in rig.records)


async def test_a_log_policy_judges_what_was_read_before_the_client_left(rig):
    rig.guard(stage="Post", action={"type": "Log"})
    frames = chat_frames(Reply("FORBIDDEN", step=9))
    rig.upstream.queue.append([*frames[:2], asyncio.Event()])
    async with rig.open(CHAT, STREAMED) as response:
        await response.content.readuntil(frames[1])
    assert [record["outcome"] for record in await rig.recorded(1)] == ["violated"]


def test_an_event_reads_the_same_after_a_chunk_that_ends_between_cr_and_lf():
    framer = sse.EventStream()
    frames = framer.feed(b"data: 1\r\n\r") + framer.feed(b"\n\xef\xbb\xbfdata: 2\r\n\r\n")
    assert [sse.EventStream.parse(frame)[1] for frame in frames] == [b"1", b"2"]
