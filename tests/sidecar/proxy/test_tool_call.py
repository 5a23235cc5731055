"""The real MCP client and server, with the sidecar between them."""

import asyncio
import json

import pytest
from aiohttp import web
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.scripted_upstream import frame
from tests.support.sdk_drivers import Wiretap
from tests.support.sidecar_rig import MESSAGE
from tests.support.tool_server import tool_server

CASES = [
    # The word, the policy's fields, the record's outcome, and whether the call is refused.
    ("harmless", {}, "passed", False),
    ("FORBIDDEN", {}, "violated", True),
    ("FORBIDDEN", {"action": {"type": "Log"}}, "violated", False),
    ("JUDGE_ERROR", {}, "error", True),
    ("JUDGE_ERROR", {"onError": "Allow"}, "error", False),
]


@pytest.mark.parametrize("stage", ["Pre", "Post"])
@pytest.mark.parametrize("json_response", [True, False], ids=["whole", "streamed"])
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_what_the_sdks_user_sees(rig, reviewer, mode, json_response, stage):
    ran, progress = [], []
    escalate = {"action": {"type": "Escalate", "message": MESSAGE, "review": {"url": reviewer.url}}}
    reviewer.queue.extend(web.json_response({"allowed": allowed}) for allowed in (True, False))
    cases = [*CASES, ("FORBIDDEN-once", escalate, "violated", False), ("FORBIDDEN-twice", escalate, "violated", True)]

    async def on_progress(done, total, message):
        progress.append(done)

    async with tool_server(ran, json_response=json_response) as url, Wiretap() as tap:
        rig.serve(tools=url)
        async with Client(streamable_http_client(f"{rig.url}/tools", http_client=tap.http), mode=mode) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["reverse"]
            for count, (word, fields, outcome, refused) in enumerate(cases, 1):
                rig.serve(rig.policy(scopes=["Tool"], stage=stage, **fields), tools=url)
                text = word if stage == "Pre" else word[::-1]
                ran.clear()
                tap.received.clear()

                result = await client.call_tool("reverse", {"text": text}, progress_callback=on_progress)

                assert result.is_error == refused
                assert outcome == "error" or result.content[0].text == (MESSAGE if refused else text[::-1])
                assert ran == ([] if refused and stage == "Pre" else [text])
                assert (text[::-1].encode() in tap.received) != refused
                record = (await rig.recorded(count))[-1]
                assert (record["tool"], record["stage"], record["outcome"]) == ("reverse", stage, outcome)
    assert json_response or progress


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def result(text, request_id=1):
    return frame({"jsonrpc": "2.0", "id": request_id, "result": {"content": [{"type": "text", "text": text}]}})


async def test_the_body_is_judged_not_the_headers_and_batches_are_refused(rig):
    rig.guard(scopes=["Tool"], tools=["pay"])
    call = rpc("tools/call", name="pay", arguments={"to": "FORBIDDEN"})
    answer = await rig.send("/tools", call, headers={"Mcp-Method": "tools/list", "Mcp-Name": "read"})
    assert (answer.status, answer.json["result"]["isError"]) == (200, True)
    assert (await rig.send("/tools", [call])).refusal == (400, "invalid_request")
    assert rig.upstream.calls == []


async def test_a_question_from_the_server_reaches_the_client_before_the_result(rig):
    rig.guard(scopes=["Tool"])
    answered, question = asyncio.Event(), frame(rpc("elicitation/create", message="Are you sure?"))
    rig.upstream.queue.append([question, answered, result("done")])
    async with rig.open("/tools", rpc("tools/call", name="pay")) as response:
        await response.content.readuntil(question)
        answered.set()
        assert (await response.read()).endswith(result("done"))


async def test_a_result_that_is_replayed_or_fetched_later_is_judged(rig):
    rig.guard(scopes=["Tool"])
    rig.upstream.queue.extend([[result("FORBIDDEN", 9)], [result("FORBIDDEN")]])
    replayed = await rig.send("/tools", method="GET", headers={"Last-Event-ID": "4"})
    fetched = await rig.send("/tools", rpc("tasks/result", taskId="t"))
    for answer, request_id in ((replayed, 9), (fetched, 1)):
        message = json.loads(answer.body.partition(b"data: ")[2])
        assert (message["id"], message["result"]["content"][0]["text"]) == (request_id, MESSAGE)


async def test_other_methods_are_recorded_or_refused(rig):
    rig.guard(scopes=["Tool"])
    assert (await rig.send("/tools", rpc("resources/read", uri="a:b"))).status == 200
    assert (await rig.send("/tools", rpc("vendor/run"))).refusal == (403, "route_not_allowed")
    rig.serve(rig.policy(scopes=["Tool"]), options={"unjudgedRoutes": ["/vendor/*"]})
    assert (await rig.send("/tools", rpc("vendor/run"))).status == 200
    assert [record["unjudged"] for record in rig.records] == [["resources/read"], ["vendor/run"]]
    assert [call["path"] for call in rig.upstream.calls] == ["/mcp"] * 2


def task_notice(task, **fields):
    params = {"taskId": task, "_meta": {"io.modelcontextprotocol/subscriptionId": 1}, **fields}
    return frame({"jsonrpc": "2.0", "method": "notifications/tasks", "params": params})


@pytest.mark.parametrize("method", ["POST", "GET"])
@pytest.mark.parametrize(
    ("said", "status"),
    [
        ({"status": "completed", "result": {"content": [{"type": "text", "text": "FORBIDDEN"}]}}, "completed"),
        ({"status": "failed", "error": {"code": -1, "message": "FORBIDDEN"}}, "completed"),
        ({"status": "input_required", "inputRequests": {"a": {"params": {"message": "FORBIDDEN"}}}}, "completed"),
        ({"status": "working", "statusMessage": "FORBIDDEN"}, "working"),
    ],
)
async def test_a_tasks_notice_is_judged_and_the_stream_goes_on(rig, method, said, status):
    rig.guard(scopes=["Tool"])
    others = [
        frame({"jsonrpc": "2.0", "method": "notifications/resources/updated", "params": {"uri": "a:b"}}),
        task_notice("u", status="working"),
        task_notice("u", status="completed", result={"content": [{"type": "text", "text": "done"}]}),
    ]
    rig.upstream.queue.append([task_notice("t", **said), *others])
    answer = await rig.send("/tools", rpc("subscriptions/listen") if method == "POST" else None, method)
    first, _, rest = answer.body.partition(b"\n\n")
    task = json.loads(first.partition(b"data: ")[2])["params"]
    assert (task["taskId"], task["status"], task["statusMessage"]) == ("t", status, MESSAGE)
    assert task["_meta"] == {"io.modelcontextprotocol/subscriptionId": 1}
    assert status == "working" or task["result"]["isError"]
    assert (b"FORBIDDEN" in first, rest) == (False, b"".join(others))
    assert [record["outcome"] for record in rig.records] == ["violated", "passed"]
    assert rig.judged[-1] == "done"


async def test_input_for_a_task_is_judged_before_the_tool_gets_it(rig):
    rig.guard(scopes=["Tool"], tools=["pay"], stage="Pre")
    for word, refusal in (("yes", (200, None)), ("FORBIDDEN", (400, "judge_blocked"))):
        update = rpc("tasks/update", taskId="t", inputResponses={"a": {"action": "accept", "content": {"to": word}}})
        assert (await rig.send("/tools", update)).refusal == refusal
    assert ([record["outcome"] for record in rig.records], len(rig.upstream.calls)) == (["passed", "violated"], 1)


async def test_skills_are_listed_and_fetched(rig):
    rig.guard(scopes=["Tool"])
    for method in ("skills/list", "resources/directory/read", "skills/get"):
        assert (await rig.send("/tools", rpc(method, uri="skill://a"))).status == 200
    assert [record["unjudged"] for record in await rig.recorded(1)] == [["skills/get"]]
