"""`preCheck: DuringCall`: the upstream is called early, and nothing of it is released before the verdict."""

import asyncio

import pytest
from aiohttp import web

from judgeguard.api.spec.budget import Budget
from tests.support.scripted_upstream import DEFAULT, FORMATS, Reply
from tests.support.sdk_drivers import DRIVERS, ERRORS, Anthropic, Chat, Responses, Seen, details
from tests.support.sidecar_rig import CHAT, MESSAGE, configuration, eventually, user

RESPONSES, MESSAGES = "/openai/responses", "/anthropic/v1/messages"
STREAMED = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def overlap(rig, config=None, **fields):
    """The judge answers only once `verdict` has been called."""
    served = configuration([rig.policy(**fields)], rig.upstream, **(config or {}))
    models = [entry.model_copy(update={"pre_check": "DuringCall"}) for entry in served.upstreams if entry.api != "MCP"]
    rig.sidecar.apply(served.model_copy(update={"upstreams": models}))
    rig.judge.hang = True


async def verdict(rig, *, after_upstream=True):
    await eventually(lambda: rig.judge.calls and (rig.upstream.calls or not after_upstream))
    # A round trip through the sidecar, in which whatever it was about to send would overtake the verdict.
    await rig.probe("/healthz")
    before = {"upstream calls": len(rig.upstream.calls), "judged": rig.judged}
    rig.judge.hang = False
    return before


@STREAMED
@pytest.mark.parametrize("stage", ["Pre", "PreAndPost"])
@pytest.mark.parametrize("driver", DRIVERS)
async def test_the_upstream_is_called_before_the_verdict_and_its_reply_follows_it(rig, driver, stage, stream):
    overlap(rig, stage=stage)
    async with driver(rig.url) as sdk:
        asking = asyncio.create_task(sdk.ask("hello", stream=stream))
        assert await verdict(rig) == {"upstream calls": 1, "judged": ["hello"]}
        assert (sdk.attempts, sdk.received) == (0, b"")
        assert await asking == Seen(DEFAULT)
    assert rig.judged == (["hello"] if stage == "Pre" else ["hello", DEFAULT])
    assert len(rig.upstream.calls) == 1


@STREAMED
@pytest.mark.parametrize(("word", "code"), [("FORBIDDEN", "judge_blocked"), ("JUDGE_ERROR", "judge_unavailable")])
@pytest.mark.parametrize("driver", DRIVERS)
async def test_a_refusal_releases_nothing_and_makes_no_post_check(rig, driver, word, code, stream):
    overlap(rig)
    rig.upstream.say("SECRET", step=40)
    async with driver(rig.url) as sdk:
        asking = asyncio.create_task(sdk.ask(word, stream=stream))
        await verdict(rig)
        with pytest.raises(ERRORS) as caught:
            await asking
    assert (details(caught.value)[0], sdk.attempts) == (code, 1)
    assert b"SECRET" not in sdk.received
    assert rig.judged == [word]
    assert [(record["stage"], record["blocked"]) for record in rig.records] == [("Pre", True)]


@STREAMED
@pytest.mark.parametrize("driver", DRIVERS)
async def test_a_block_can_be_a_reply(rig, driver, stream):
    overlap(rig, action={"message": MESSAGE, "respondWith": "Reply"})
    async with driver(rig.url) as sdk:
        asking = asyncio.create_task(sdk.ask("FORBIDDEN", stream=stream))
        await verdict(rig)
        assert await asking == Seen(MESSAGE)


@pytest.mark.parametrize(
    ("driver", "route"), [(Chat, "completions"), (Responses, "responses"), (Anthropic, "messages")]
)
async def test_a_block_cancels_a_stream_that_has_begun(rig, driver, route):
    overlap(rig, stage="Pre")
    rig.upstream.queue.append([*FORMATS[route][1](Reply("SECRET", step=40))[:-1], asyncio.Event()])
    async with driver(rig.url) as sdk:
        asking = asyncio.create_task(sdk.ask("FORBIDDEN", stream=True))
        await verdict(rig)
        with pytest.raises(ERRORS) as caught:
            await asking
    await eventually(rig.upstream.abandoned.is_set)
    assert caught.value.status_code == 400
    assert b"SECRET" not in sdk.received


@pytest.mark.parametrize("ending", ["block", "the client leaves"])
async def test_an_upstream_that_has_not_answered_is_cancelled_and_counted(rig, monkeypatch, ending):
    overlap(rig)
    monkeypatch.setattr(rig.upstream, "answer", lambda *_: asyncio.Event().wait())
    asking = asyncio.create_task(rig.chat("FORBIDDEN"))
    if ending == "block":
        await verdict(rig)
        assert (await asking).refusal == (400, "judge_blocked")
    else:
        await eventually(lambda: rig.judge.calls and rig.upstream.calls)
        asking.cancel()
    await eventually(rig.upstream.abandoned.is_set)
    assert 'agent_calls_total{upstream="openai",usage="estimated"} 1.0' in (await rig.probe("/metrics"))[1]


@pytest.mark.parametrize(("word", "statuses"), [("hello", (429, 502)), ("FORBIDDEN", (400, 400))])
async def test_the_upstreams_failure_waits_for_the_verdict_too(rig, word, statuses):
    failures = web.json_response({"error": {}}, status=429), web.Response(status=307, headers={"Location": "/"})
    for number, (failure, status) in enumerate(zip(failures, statuses, strict=True), start=1):
        overlap(rig)
        rig.upstream.queue.append(failure)
        asking = asyncio.create_task(rig.chat(f"{word} {number}"))
        await eventually(lambda number=number: len(rig.upstream.calls) == number)
        await verdict(rig)
        assert (await asking).status == status
    assert "agent_calls_total{" not in (await rig.probe("/metrics"))[1]


async def test_the_reply_is_still_judged(rig):
    overlap(rig)
    rig.upstream.say("FORBIDDEN")
    asking = asyncio.create_task(rig.chat("hello"))
    await verdict(rig)
    assert (await asking).refusal == (400, "judge_blocked")


def body_for(path, fields):
    return {"model": "m", "input" if path == RESPONSES else "messages": [user("FORBIDDEN")], **fields}


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (CHAT, {"web_search_options": {}}),
        (CHAT, {"data_sources": [{"type": "azure_search"}]}),
        (CHAT, {"plugins": [{"id": "web"}]}),
        (CHAT, {"tools": [{"type": "function"}, {"type": "browser_search"}]}),
        (CHAT, {"tools": "all"}),
        (CHAT, {"tools": [{"googleSearch": {}}]}),
        (RESPONSES, {"tools": [{"type": "mcp", "server_label": "bank"}]}),
        (RESPONSES, {"background": True}),
        (RESPONSES, {"conversation": "conv_1"}),
        (RESPONSES, {"previous_response_id": "resp_1"}),
        (RESPONSES, {"prompt": {"id": "pmpt_1"}}),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}, user("FORBIDDEN")]}),
        (MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        (MESSAGES, {"mcp_servers": [{"type": "url", "name": "bank"}]}),
        (MESSAGES, {"container": "container_1"}),
        (MESSAGES, {"thread": {"type": "create"}}),
        (MESSAGES, {"messages": [user([{"type": "tool_addition"}, {"type": "text", "text": "FORBIDDEN"}])]}),
    ],
)
async def test_a_request_on_which_the_provider_could_act_is_judged_first(rig, path, fields):
    overlap(rig)
    asking = asyncio.create_task(rig.send(path, body_for(path, fields)))
    await verdict(rig, after_upstream=False)
    assert (await asking).refusal == (400, "judge_blocked")
    assert rig.upstream.calls == []


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (CHAT, {"tools": [{"type": "function", "function": {"name": "pay"}}], "web_search_options": None}),
        (RESPONSES, {"tools": [{"type": "custom", "name": "pay"}], "background": False}),
        (MESSAGES, {"tools": [{"name": "pay", "input_schema": {}}]}),
    ],
)
async def test_the_agents_own_tools_do_not_prevent_it(rig, path, fields):
    overlap(rig)
    asking = asyncio.create_task(rig.send(path, body_for(path, fields)))
    assert (await verdict(rig))["upstream calls"] == 1
    assert (await asking).refusal == (400, "judge_blocked")


async def test_a_call_that_is_refused_whatever_the_verdict_is_not_sent(rig):
    overlap(rig, onMedia="Block")
    asking = asyncio.create_task(rig.chat(user([{"type": "text", "text": "hello"}, {"type": "image_url"}])))
    await verdict(rig, after_upstream=False)
    assert (await asking).refusal == (400, "judge_blocked")
    assert rig.upstream.calls == []


async def test_a_spent_budget_costs_no_upstream_call(rig):
    overlap(rig, {"budget": Budget.from_json({"units": 1})}, stage="Pre")
    rig.judge.hang = False
    assert (await rig.chat("hello")).status == 200
    assert (await rig.chat("again")).refusal == (429, "judge_budget_exhausted")
    assert len(rig.upstream.calls) == 1
