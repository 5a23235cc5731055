"""Replies as real upstreams send them: with media, signatures, tool lists, wrong labels and odd deltas."""

import json

import pytest
from aiohttp import web

from tests.support.scripted_upstream import FORMATS, Reply, chat_chunk, chat_frames, frame, named
from tests.support.sdk_drivers import ERRORS, Anthropic, Chat, Responses
from tests.support.sidecar_rig import CHAT, MESSAGE, assistant, user

PATHS = {"completions": CHAT, "responses": "/openai/responses", "messages": "/anthropic/v1/messages"}
BLOCKED = (400, "judge_blocked")
BLOB = "iVBORw0KGgo" + "QUJD" * 50
PICTURE = f"data:image/png;base64,{BLOB}"
DONE = b"data: [DONE]\n\n"


async def replied(rig, route, stream, fields=None, item=None):
    """The model says "Here." These fields are in its message or its first block, or this item comes before it."""
    body = FORMATS[route][0](Reply("Here."))
    if route == "completions":
        message = body["choices"][0]["message"]
        message |= fields
        frames = [chat_chunk(message, "stop"), DONE]
    else:
        items = body["output" if route == "responses" else "content"]
        items[0] |= fields or {}
        items[:0] = [item] if item else []
        if route == "responses":
            events = [{"type": "response.output_item.done", "output_index": n, "item": i} for n, i in enumerate(items)]
            frames = named([*events, {"type": "response.completed", "response": body}])
        else:
            events = [{"type": "content_block_start", "index": n, "content_block": i} for n, i in enumerate(items)]
            frames = named([*events, {"type": "message_stop"}])
    rig.upstream.queue.append(frames if stream else web.json_response(body))
    turns = {"input" if route == "responses" else "messages": [user("hello")]}
    return await rig.send(PATHS[route], {"model": "m", "stream": stream, **turns})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", PATHS)
async def test_media_is_media_wherever_it_stands(rig, route, stream):
    for fields in (
        {"images": [{"type": "image_url", "index": 0, "image_url": {"url": PICTURE}}]},
        {"images": [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]},
        {"images": [BLOB]},
        {"image": PICTURE},
        {"extra": {"parts": [{"inline_data": {"mime_type": "image/png", "data": "QUJD"}}]}},
        {"generated": [{"b64_json": "QUJD"}]},
    ):
        rig.guard(stage="Post")
        assert (await replied(rig, route, stream, fields)).status == 200
        assert (rig.judged[-1], rig.records[-1]["unjudged"]) == ("Here.", ["image"])
        rig.guard(stage="Post", onMedia="Block")
        assert (await replied(rig, route, stream, fields)).refusal == BLOCKED


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", PATHS)
async def test_opaque_blobs_are_not_judged_and_the_text_beside_blobs_is(rig, route, stream):
    rig.guard(stage="Post")
    for fields in (
        {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "SEALED"}]},
        {"thinking_blocks": [{"type": "redacted_thinking", "data": "SEALED"}]},
        {"provider_specific_fields": {"thought_signatures": ["SEALED"], "a": {"encrypted_content": "SEALED"}}},
        {"extra_content": {"google": {"thought_signature": "SEALED"}}},
        {"reasoning_opaque": "SEALED"},
    ):
        assert (await replied(rig, route, stream, fields)).status == 200
    assert "SEALED" not in "".join(rig.judged)
    for fields in (
        {"thinking_blocks": [{"type": "thinking", "thinking": "FORBIDDEN", "signature": "SEALED"}]},
        {"images": [{"type": "image_url", "image_url": {"url": PICTURE}, "alt": "FORBIDDEN"}, "more"]},
        {"email": {"signature": "FORBIDDEN"}},
        {"encrypted_content": None, "note": {"encrypted_content": "it says FORBIDDEN"}},
        {"files": [{"type": "file", "data": "it says FORBIDDEN"}]},
    ):
        assert (await replied(rig, route, stream, fields)).refusal == BLOCKED


@pytest.mark.parametrize("stream", [False, True])
async def test_a_signature_on_a_call_is_not_part_of_its_arguments(rig, stream):
    rig.guard(scopes=["Tool"])
    call = {"name": "mail", "arguments": json.dumps({"thought_signature": BLOB})}
    signed = {"provider_specific_fields": {"thought_signature": "SEALED"}}
    await replied(rig, "completions", stream, {"tool_calls": [{"index": 0, "id": "a", "function": call, **signed}]})
    await replied(rig, "responses", stream, item={"type": "function_call", "call_id": "a", **call, **signed})
    assert (set(rig.judged), len(rig.records)) == ({f"mail({call['arguments']})"}, 2)


async def test_the_same_holds_in_a_request_and_a_blocked_picture_is_taken_out(rig):
    rig.guard(stage="Pre", onMedia="Block")
    earlier = assistant("Hi.") | {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "SEALED"}]}
    turns = ["hello", earlier, user("Look.") | {"images": [BLOB]}]
    assert (await rig.chat(*turns)).refusal == BLOCKED
    assert (await rig.chat(*turns, "And now?")).status == 200
    assert BLOB.encode() not in rig.upstream.calls[0]["body"]
    assert not any("SEALED" in str(call["body"]) or BLOB in str(call["body"]) for call in rig.judge.calls)


async def test_a_tools_data_may_hold_media_but_hides_no_text(rig):
    rig.guard(scopes=["Tool"], stage="Post")
    picture = {"content": [{"type": "image", "mimeType": "image/png", "data": BLOB}]}
    data = {"chart": PICTURE, "thought_signature": "shown", "link": {"type": "file", "url": "a:b"}}
    for method, result in (("tools/call", {"structuredContent": data}), ("tasks/get", {"result": picture})):
        rig.upstream.queue.append(web.json_response({"jsonrpc": "2.0", "id": 1, "result": result}))
        await rig.send("/tools", {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"name": "draw"}})
    assert [record["unjudged"] for record in rig.records if record["outcome"] == "skipped"] == [["image"]] * 2
    assert [json.loads(text) for text in rig.judged] == [{key: data[key] for key in ("thought_signature", "link")}]


async def test_a_files_name_is_judged(rig):
    part = {"type": "file", "file": {"filename": "FORBIDDEN.pdf", "file_data": f"data:application/pdf;base64,{BLOB}"}}
    assert (await rig.chat(user([part]))).refusal == BLOCKED
    assert rig.judged == ["FORBIDDEN.pdf"]
    assert (await rig.chat(user([part]), "And now?")).status == 200
    assert b"FORBIDDEN" not in rig.upstream.calls[0]["body"]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_list_of_tools_is_not_the_models_answer(rig, stream):
    rig.guard(scopes=["Agent", "Llm"], stage="Post")
    for route, kind in (
        ("responses", "mcp_list_tools"),
        ("responses", "additional_tools"),
        ("responses", "tool_search_output"),
        ("messages", "mcp_tool_listing"),
    ):
        item = {"type": kind, "id": "t", "tools": [{"name": "a", "description": "FORBIDDEN"}]}
        assert (await replied(rig, route, stream, item=item)).status == 200
    assert set(rig.judged) == {"Here."}


@pytest.mark.parametrize("stage", ["Pre", "Post"])
@pytest.mark.parametrize(("stream", "label"), [(True, "application/json"), (False, "text/event-stream")])
@pytest.mark.parametrize(
    ("driver", "route"), [(Chat, "completions"), (Responses, "responses"), (Anthropic, "messages")]
)
async def test_a_reply_under_the_wrong_label_is_read_as_the_sdk_reads_it(rig, driver, route, stream, label, stage):
    rig.guard(stage=stage)
    whole, frames = FORMATS[route]
    for reply in (Reply("All is well. " * 100, step=300), Reply("FORBIDDEN")):
        body = b"".join(frames(reply)) if stream else b"\n\n" + json.dumps(whole(reply)).encode()
        rig.upstream.queue.append(web.Response(body=body, content_type=label))
    async with driver(rig.url) as sdk:
        assert (await sdk.ask("hello", stream=stream)).text == "All is well. " * 100
        if stage == "Post":
            with pytest.raises(ERRORS, match=MESSAGE):
                await sdk.ask("hello", stream=stream)


def calls(*pieces):
    entries = [{"index": 0, "id": call_id, "function": {"name": n, "arguments": text}} for call_id, n, text in pieces]
    return [chat_chunk({"tool_calls": [entry]}) for entry in entries]


@pytest.mark.parametrize(
    "frames",
    [
        calls(("a", "pay", '{"to": "FORB'), ("b", "pay", 'IDDEN"}')),
        calls(("a", "read", '{"to": "FORB'), ("b", "pay", 'IDDEN"}')),
        calls(("a", "p", '{"to": "FORB'), ("b", "ay", 'IDDEN"}')),
        calls(("a", "pay", '{"to": "FORB'), ("b", "read", "{}"), ("a", None, 'IDDEN"}')),
        calls(("a", "read", ""), (None, "pay", '{"to": "FORBIDDEN"}')),
    ],
)
async def test_a_call_is_judged_as_any_client_would_assemble_it(rig, frames):
    rig.guard(scopes=["Tool"], tools=["pay"])
    rig.upstream.queue.append([*frames, DONE])
    assert (await rig.chat("hello", stream=True)).refusal == BLOCKED


@pytest.mark.parametrize(
    "frames",
    [
        [chat_chunk({"thinking_blocks": [{"index": 0, "thinking": piece}]}) for piece in ("FORB", "IDDEN")],
        [chat_chunk({"novel": {"deep": piece}}) for piece in ("FORB", "IDDEN")],
        [chat_chunk({"content": "FORB"}), chat_chunk({"content": "IDDEN"}, index=-1)],
        [
            chat_chunk({"content": "FORB"}),
            frame({"choices": [{"delta": {"content": "-"}}]}),
            chat_chunk({"content": "IDDEN"}),
        ],
        [b"x-trace: 1\n" + each for each in chat_frames(Reply("FORBIDDEN"))],
    ],
    ids=range(5),
)
async def test_text_is_judged_as_the_sdk_assembles_it(rig, frames):
    rig.guard(stage="Post", onError="Allow")
    rig.upstream.queue.append([*frames, DONE])
    assert (await rig.chat("hello", stream=True)).refusal == BLOCKED


def in_blocks(route, stream, *texts):
    """A reply of several blocks of text, each with a citation."""
    body = FORMATS[route][0](Reply("Here."))
    if route == "responses":
        message = body["output"][0]
        message["content"] = [{"type": "output_text", "text": t, "annotations": [{"title": "Book"}]} for t in texts]
        events = [
            {"type": "response.output_text.delta", "output_index": 0, "content_index": n, "delta": text}
            for n, text in enumerate(texts)
        ]
        events.append({"type": "response.completed", "response": body})
    else:
        body["content"] = [{"type": "text", "text": text, "citations": [{"title": "Book"}]} for text in texts]
        events = []
        for n, block in enumerate(body["content"]):
            events.append({"type": "content_block_start", "index": n, "content_block": block | {"text": ""}})
            delta = {"type": "text_delta", "text": block["text"]}
            events.append({"type": "content_block_delta", "index": n, "delta": delta})
        events.append({"type": "message_stop"})
    return named(events) if stream else web.json_response(body)


@pytest.mark.parametrize(("stream", "window"), [(False, None), (True, None), (True, 20)])
@pytest.mark.parametrize("route", ["responses", "messages"])
async def test_blocks_of_text_are_judged_as_the_sdk_joins_them(rig, route, stream, window):
    async def ask(*texts):
        rig.upstream.queue.append(in_blocks(route, stream, *texts))
        turns = {"input" if route == "responses" else "messages": [user("hello")]}
        return (await rig.send(PATHS[route], {"model": "m", "stream": stream, **turns})).body

    rig.guard(stage="Post", releaseWindow=window)
    body = await ask("A start that fills a window: FORB", "IDDEN, and an end that fills another")
    assert (b"judge_blocked" in body, b"IDDEN" in body) == (True, False)

    await ask("The book says ", "it is blue", ".")
    assert "The book says it is blue." in rig.judged[-1]
    assert rig.judged[-1].count("blue") == 1

    await ask("one", "two")
    assert {"one", "two", "onetwo"} <= set(rig.judged[-1].splitlines())
