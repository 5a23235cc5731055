import asyncio
import random

import pytest

from tests.support.scripted_upstream import Reply, chat_frames
from tests.support.sidecar_rig import CHAT, user


async def test_one_draw_covers_pre_and_post_and_neither_text_nor_trace_decides_it(rig):
    rig.guard(sampleRate=0.5)
    headers = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
    for _ in range(40):
        random.seed(1)
        await rig.send(CHAT, {"model": "m", "messages": [user("hello")]}, headers=headers)
    random.seed()
    outcomes = [record["outcome"] for record in rig.records]
    assert set(zip(outcomes[::2], outcomes[1::2], strict=True)) == {("passed", "passed"), ("skipped", "skipped")}


@pytest.mark.parametrize(("chance", "status", "reasons"), [(0.24, 400, [None]), (0.25, 200, ["NotSampled"] * 2)])
async def test_only_the_sample_is_judged_and_paid_for(rig, monkeypatch, chance, status, reasons):
    monkeypatch.setattr("judgeguard.guard.sampling._chance", lambda: chance)
    rig.guard(sampleRate=0.25)
    assert (await rig.chat("FORBIDDEN")).status == status
    assert [record.get("skipReason") for record in rig.records] == reasons
    assert sum(record["units"] for record in rig.records) == rig.judge.count == reasons.count(None)


async def test_a_stream_outside_the_sample_is_not_held(rig, monkeypatch):
    monkeypatch.setattr("judgeguard.guard.sampling._chance", lambda: 0.9)
    rig.guard(sampleRate=0.5)
    frames, go_on = chat_frames(Reply("hello")), asyncio.Event()
    rig.upstream.queue.append([frames[0], go_on, *frames[1:]])
    async with rig.open(CHAT, {"model": "m", "messages": [user("hi")], "stream": True}) as response:
        assert await response.content.readexactly(len(frames[0])) == frames[0]
        go_on.set()
        assert await response.read() == b"".join(frames[1:])
