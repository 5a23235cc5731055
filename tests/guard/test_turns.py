"""Shapes of conversation in which it is easy to mistake what is new, or what is the final answer."""

import pytest
from aiohttp import web

from judgeguard.sidecar import limits
from judgeguard.wire.formats import mcp
from tests.support.scripted_upstream import Reply, chat_chunk, responses_body
from tests.support.sidecar_rig import assistant, user


@pytest.mark.parametrize(
    ("route", "request_body"),
    [
        ("/openai/chat/completions", {"messages": [user("FORBIDDEN"), assistant(""), user("ok")]}),
        ("/openai/responses", {"input": [user("FORBIDDEN"), assistant(""), user("ok")]}),
        ("/anthropic/v1/messages", {"messages": [user("FORBIDDEN"), assistant([]), user("ok")]}),
        (
            "/openai/responses",
            {"input": [user("FORBIDDEN"), assistant("Sure")], "prompt": {"id": "p", "variables": {"a": "b"}}},
        ),
    ],
    ids=["empty reply", "empty response", "empty message", "prefill with variables"],
)
async def test_a_message_that_no_model_answered_is_still_new(rig, route, request_body):
    rig.guard(stage="Pre")

    assert (await rig.send(route, {"model": "m"} | request_body)).status == 400
    assert rig.upstream.calls == []


async def test_an_answer_after_a_tool_that_the_provider_ran_is_final(rig):
    rig.guard(scopes=["Agent"], stage="Post")
    reply = responses_body(Reply("FORBIDDEN"))
    reply["output"][:0] = [
        {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "c", "output": [{"stdout": "files"}]},
    ]
    rig.upstream.queue.append(web.json_response(reply))

    assert (await rig.send("/openai/responses", {"model": "m", "input": "hello"})).status == 400


async def test_approving_a_tool_is_not_a_message_of_the_user(rig):
    rig.guard(scopes=["Agent"], stage="Pre")
    approval = {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": True}

    assert (await rig.send("/openai/responses", {"model": "m", "input": [approval]})).status == 200
    assert rig.judge.count == 0


def test_a_replayed_error_or_question_counts_as_a_tools_result():
    assert mcp.is_tool_result({"id": 1, "error": {"message": "text"}})
    assert mcp.is_tool_result({"id": 1, "result": {"inputRequests": {}}})
    assert not mcp.is_tool_result({"id": 1, "result": {"tools": []}})


async def test_text_counts_against_the_memory_limit_at_its_size_in_memory(rig, monkeypatch):
    monkeypatch.setattr(limits, "BUFFERED_BYTES", 30_000)
    rig.guard(stage="Pre")

    assert (await rig.chat("a" * 10_000)).status == 200
    assert (await rig.chat("a" * 10_000 + "\N{GRINNING FACE}")).status == 413


def chat_call(name, arguments="{}", **fields):
    return {"id": "", "type": "function", "function": {"name": name, "arguments": arguments}, **fields}


def chat_step(*results):
    calls = [chat_call(name) for name, _ in results]
    return [
        {"role": "assistant", "content": "Looking.", "tool_calls": calls},
        *({"role": "tool", "tool_call_id": "", "content": text} for _, text in results),
    ]


def responses_step(*results):
    return [
        assistant("Looking."),
        *({"type": "function_call", "call_id": "", "name": name, "arguments": "{}"} for name, _ in results),
        *({"type": "function_call_output", "call_id": "", "output": text} for _, text in results),
    ]


def messages_step(*results):
    calls = [{"type": "tool_use", "id": "", "name": name, "input": {}} for name, _ in results]
    return [
        assistant([{"type": "text", "text": "Looking."}, *calls]),
        user([{"type": "tool_result", "tool_use_id": "", "content": text} for _, text in results]),
    ]


@pytest.mark.parametrize(
    ("route", "field", "step"),
    [
        ("/openai/chat/completions", "messages", chat_step),
        ("/openai/responses", "input", responses_step),
        ("/anthropic/v1/messages", "messages", messages_step),
    ],
)
async def test_a_result_may_be_that_of_any_unanswered_call_with_its_id(rig, route, field, step):
    rig.guard(scopes=["Tool"], stage="Post", tools=["fetch"])
    together = step(("fetch", "FORBIDDEN"), ("clock", "noon"))
    in_turn = step(("fetch", "a page")) + step(("clock", "FORBIDDEN"))

    answers = [await rig.send(route, {"model": "m", field: [user("hi"), *turns]}) for turns in (together, in_turn)]

    assert [answer.status for answer in answers] == [400, 200]


@pytest.mark.parametrize(
    "calls",
    [
        [chat_call("lookup"), chat_call("pay", '"FORBIDDEN"')],
        [chat_call("lookup", ""), chat_call("pay", '"FORBIDDEN"'), chat_call("clock", "")],
        [chat_call("lookup", index=0), chat_call("pay", '"FORBIDDEN"', index=0)],
        [chat_call("pa", '"FORBIDDEN"', index=0), chat_call("y", "", index=0)],
    ],
    ids=["no index", "no index or arguments", "one index", "a name that ends late"],
)
async def test_streamed_calls_that_cannot_be_told_apart_are_judged_as_any_tool(rig, calls):
    rig.guard(scopes=["Tool"], stage="Pre", tools=["pay"])
    rig.upstream.queue.append([*(chat_chunk({"tool_calls": [call]}) for call in calls), chat_chunk({}, "tool_calls")])

    assert (await rig.chat("hi", stream=True)).refusal == (400, "judge_blocked")
    (judged,) = rig.judged
    assert all(call["function"]["name"] in judged for call in calls)
