"""A sidecar with no room says that it is busy, and what it admits takes no more for having more policies."""

import asyncio
import io
import json
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web

from judgeguard.api.spec.upstream import Audit
from judgeguard.client import BusyError, Client, UnavailableError
from judgeguard.guard import room
from judgeguard.sidecar import limits
from judgeguard.wire import documents, footprint
from tests.sidecar.proxy.test_clients import zstd
from tests.support.scripted_upstream import Reply, chat_body, chat_chunk
from tests.support.sdk_drivers import DRIVERS, ERRORS, Anthropic, details
from tests.support.sidecar_rig import CHAT, eventually, user

BUSY, TOO_LARGE = (503, "sidecar_busy"), (413, "request_too_large")
EMOJI = "\N{GRINNING FACE}"
TOOL_CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay"}}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(limits, "BUSY_RETRY_AFTER", 1)
    monkeypatch.setattr("judgeguard.client._pause", lambda _: 0)


@asynccontextmanager
async def occupied(rig, text="first"):
    """One call stays in flight until the block ends."""
    rig.judge.hang = True
    first = asyncio.create_task(rig.chat(text))
    await eventually(lambda: rig.judge.count)
    yield
    rig.judge.hang = False
    assert (await first).status == 200


async def refusals(rig):
    return "\n".join(line for line in (await rig.probe("/metrics"))[1].splitlines() if "refusals_total{" in line)


@pytest.mark.parametrize(("limit", "value"), [("CALLS", 1), ("BUFFERED_BYTES", 30_000), ("WORKING_BYTES", 110_000)])
async def test_load_past_a_limit_is_busy_until_calls_end(rig, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    async with occupied(rig, "a" * 10_000):
        answer = await rig.chat("b" * 10_000)
    assert (answer.refusal, answer.headers["x-should-retry"], answer.headers["retry-after"]) == (BUSY, "true", "1")
    assert "sidecar is busy" in answer.json["error"]["message"]
    assert (await rig.chat("b" * 10_000)).status == 200


@pytest.mark.parametrize(("limit", "value"), [("BUFFERED_BYTES", 50_000), ("WORKING_BYTES", 150_000)])
async def test_a_call_that_would_not_fit_alone_is_too_large_even_when_others_run(rig, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    async with occupied(rig):
        answer = await rig.chat("b" * 15_000 + EMOJI)
    assert (answer.refusal, answer.headers["x-should-retry"]) == (TOO_LARGE, "false")
    assert "retry-after" not in answer.headers
    assert (await rig.chat("b" * 15_000)).status == 200


async def test_each_sdk_tries_again_and_then_reports_that_the_sidecar_is_busy(rig, monkeypatch):
    async def ask(driver):
        async with driver(rig.url) as sdk:
            with pytest.raises(ERRORS) as raised:
                await sdk.ask("hello")
        assert (sdk.attempts, raised.value.status_code, details(raised.value)[0]) == (3, *BUSY)
        assert raised.value.type == ("overloaded_error" if driver is Anthropic else "server_error")

    monkeypatch.setattr(limits, "CALLS", 0)
    await asyncio.gather(*map(ask, DRIVERS))


@pytest.mark.parametrize(("limit", "value"), [("CALLS", 1), ("BUFFERED_BYTES", 5000)])
async def test_mcp_and_the_check_route_are_busy_in_their_own_shapes(rig, monkeypatch, limit, value):
    rig.guard(scopes=["Llm", "Tool"])
    monkeypatch.setattr(limits, limit, value)
    async with occupied(rig):
        tool = await rig.send("/tools", TOOL_CALL)
        check = await rig.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": "hello"})
    assert [(answer.refusal, answer.headers["retry-after"]) for answer in (tool, check)] == [(BUSY, "1")] * 2
    assert (tool.json["jsonrpc"], tool.json["error"]["data"]["code"]) == ("2.0", "sidecar_busy")
    assert check.json["error"]["code"] == "sidecar_busy"


async def test_the_python_client_tries_again_and_then_raises(rig, monkeypatch):
    client, where = Client(rig.url), {"scope": "Llm", "stage": "Pre"}
    monkeypatch.setattr(limits, "CALLS", 0)
    for checking in (client.acheck("hello", **where), asyncio.to_thread(client.check, "hello", **where)):
        with pytest.raises(BusyError, match="busy") as raised:
            await checking
        assert (isinstance(raised.value, UnavailableError), raised.value.retry_after) == (True, 1)
    assert 'code="sidecar_busy"} 6.0' in await refusals(rig)

    monkeypatch.setattr("judgeguard.client._pause", lambda _: monkeypatch.setattr(limits, "CALLS", 1) or 0)
    assert (await client.acheck("hello", **where)).allowed


async def test_policies_share_one_copy_of_a_text(rig, monkeypatch):
    monkeypatch.setattr(limits, "BUFFERED_BYTES", 150_000)
    rig.serve(*(rig.policy(f"p{number}", stage="Pre") for number in range(8)))
    assert (await rig.chat(user([{"type": "text", "text": "a" * 10_000 + EMOJI}] * 2))).status == 200
    assert rig.judge.count == 8


async def test_many_small_checks_count_too(rig, monkeypatch):
    monkeypatch.setattr(limits, "BUFFERED_BYTES", 100_000)
    rig.guard(scopes=["Tool"])
    assert (await rig.chat(*({"role": "tool", "content": str(number)} for number in range(200)))).refusal == TOO_LARGE


async def test_checks_wait_for_room_outside_their_timeout_and_hold_up_no_short_text(rig, monkeypatch):
    monkeypatch.setattr(rig.sidecar._proxy.guard._room, "_long", queue := room.RoomQueue(1))
    rig.serve(*(rig.policy(name, stage="Pre", onError="Allow") for name in ("one", "two")))
    await queue.take(1)
    long = asyncio.create_task(rig.chat("FORBIDDEN " * 3000))
    await eventually(lambda: len(queue._waiting) == 2)
    assert ((await rig.chat("hello")).status, rig.judged) == (200, ["hello"] * 2)
    queue.give_back(1)
    assert (await long).refusal == (400, "judge_blocked")


async def test_a_queue_serves_in_order_and_loses_no_room_to_those_who_leave():
    queue = room.RoomQueue(10)
    await queue.take(6)
    large, leaves, late, small = (asyncio.create_task(queue.take(size)) for size in (20, 10, 10, 1))
    await asyncio.sleep(0)
    assert not small.done()
    leaves.cancel()
    queue.give_back(6)
    await large
    assert not late.done()
    queue.give_back(20)
    late.cancel()
    async with asyncio.timeout(30):
        await small
        await queue.take(9)


@pytest.mark.parametrize("ascii_only", [False, True])
def test_the_estimate_of_a_document_follows_its_widest_character_and_spares_media(ascii_only):
    def of(*strings):
        return round(footprint.of(json.dumps(strings, ensure_ascii=ascii_only).encode()) / 100_000)

    text, image = "{a, " * 25_000, "data:image/png;base64," + "A" * 100_000
    assert [of(text), of(text, "中"), of("中" * 100_000), of(text, EMOJI)] == [3, 6, 6, 12]
    assert (of(image, EMOJI), of("A" * 100_000, EMOJI)) == (4, 12)


async def test_an_unknown_block_that_is_too_long_to_judge_is_refused_whatever_its_ends_say(rig):
    block = {"type": "new", "note": "a" * 2_100_000 + "FORBIDDEN" + "a" * 2_100_000}
    assert ((await rig.chat(user([block]))).refusal, rig.judged) == (TOO_LARGE, [])


async def test_numbers_in_a_message_count_as_blocks(rig):
    assert (await rig.chat(user([1] * (documents.ITEMS + 1)))).refusal == TOO_LARGE


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("crowd", [{"content": ["a"] * (documents.ITEMS + 1)}, {"other": [[]] * 100_000}])
async def test_a_reply_that_would_take_too_much_to_read_is_not_relayed(rig, monkeypatch, crowd, stream):
    monkeypatch.setattr(footprint, "LARGEST", 10_000_000)
    whole = web.json_response({"choices": [{"index": 0, "message": {"role": "assistant", **crowd}}]})
    rig.upstream.queue.append([chat_chunk(crowd, "stop"), b"data: [DONE]\n\n"] if stream else whole)
    assert (await rig.chat("hello", stream=stream)).refusal == (502, "upstream_error")


async def test_text_that_a_stream_has_released_still_counts(rig, monkeypatch):
    monkeypatch.setattr(limits, "BUFFERED_BYTES", 300_000)
    rig.guard(scopes=["Tool"])
    rig.upstream.queue.append(Reply("a" * 100_000, step=1000))
    assert b"request_too_large" in (await rig.chat("hello", stream=True)).body


async def test_a_large_reply_counts_until_its_caller_has_read_it(rig):
    rig.guard(stage="Post")
    body = json.dumps(chat_body(Reply("hello"))).encode() + b" " * (20 * limits.MIB)
    rig.upstream.queue.append(web.Response(body=io.BytesIO(body), content_type="application/json"))
    load = rig.sidecar._proxy.load
    async with rig.open(CHAT, {"messages": [user("hello")]}) as response:
        assert load.buffered >= len(body)
        assert await response.read() == body
    await eventually(lambda: not load.buffered)


async def test_a_long_text_comes_back_whole_in_each_record_and_reaches_the_reviewer_whole(rig, reviewer):
    escalate = {"type": "Escalate", "review": {"url": reviewer.url}}
    rig.serve(rig.policy("one"), rig.policy("two", action=escalate, rule="flag:odd"), audit=Audit(content="Full"))
    reviewer.queue.append(web.json_response({"allowed": True}))
    text = f'odd "\\\n{EMOJI}' * 8000
    answer = (await rig.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": text})).json
    assert (answer["allowed"], [record["content"] for record in answer["decisions"]]) == (True, [text, text])
    (asked,) = reviewer.calls
    assert (json.loads(asked["body"])["content"], "content-length" in asked["headers"]) == (text, True)


@pytest.mark.parametrize(("size", "kept_open"), [(2 * limits.MIB, True), (24 * limits.MIB, False)])
async def test_a_refused_body_is_decoded_only_so_far(rig, monkeypatch, size, kept_open):
    monkeypatch.setattr(limits, "CALLS", 0)
    answer = await rig.send(CHAT, zstd.compress(b" " * size), headers={"Content-Encoding": "zstd"})
    assert (answer.refusal, answer.headers.get("connection") != "close") == (BUSY, kept_open)


async def test_a_caller_that_does_not_read_loses_its_stream_when_there_is_no_room(rig, monkeypatch):
    monkeypatch.setattr(limits, "WORKING_BYTES", limits.STALLED_BYTES)
    rig.guard(stage="Pre")
    rig.upstream.queue.append([*[chat_chunk({"content": "a" * 8000})] * 3000, asyncio.Event()])
    async with rig.open(CHAT, {"messages": [user("hello")], "stream": True}) as response:
        await eventually(lambda: not rig.sidecar._proxy.load.calls)
        with pytest.raises(aiohttp.ClientError):
            await response.read()
