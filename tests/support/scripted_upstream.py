"""A model whose replies are scripted, in the OpenAI, Azure and Anthropic APIs. It needs only aiohttp.

    python scripted_upstream.py PORT [--host 0.0.0.0]

It gives the replies queued with `say` in order, and then DEFAULT. GET /calls lists what it was sent.
"""

import argparse
import asyncio
import contextlib
import json
from collections import deque
from dataclasses import dataclass

from aiohttp import web

DEFAULT = "Your card is on its way."
RECENT = 1000


@dataclass
class Reply:
    text: str = ""
    tool: str = ""
    arguments: str = "{}"
    # Characters in each delta of a stream.
    step: int = 3

    def pieces(self, text):
        return [text[start : start + self.step] for start in range(0, len(text), self.step)]


def frame(data, name=None):
    return ((f"event: {name}\n" if name else "") + f"data: {json.dumps(data, ensure_ascii=False)}\n\n").encode()


def named(events):
    return [frame(event, event["type"]) for event in events]


def chat_body(reply):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.tool:
        function = {"name": reply.tool, "arguments": reply.arguments}
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if reply.tool else "stop"}
    usage = {"prompt_tokens": 5, "completion_tokens": 7, "total_tokens": 12}
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}


def chat_chunk(delta, finish=None, index=0):
    choices = [{"index": index, "delta": delta, "finish_reason": finish}]
    return frame({"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices})


def chat_frames(reply):
    deltas = [{"role": "assistant", "content": ""}, *({"content": piece} for piece in reply.pieces(reply.text))]
    if reply.tool:
        opening = {"index": 0, "id": "call_1", "type": "function", "function": {"name": reply.tool, "arguments": ""}}
        rest = [{"index": 0, "function": {"arguments": piece}} for piece in reply.pieces(reply.arguments)]
        deltas += [{"tool_calls": [call]} for call in (opening, *rest)]
    return [*map(chat_chunk, deltas), chat_chunk({}, "tool_calls" if reply.tool else "stop"), b"data: [DONE]\n\n"]


def responses_body(reply):
    output = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": content})
    if reply.tool:
        call = {"name": reply.tool, "arguments": reply.arguments}
        output.append({"type": "function_call", "id": "f1", "call_id": "call_1", "status": "completed", **call})
    settings = {"model": "m", "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    return {"id": "resp_1", "object": "response", "created_at": 1, "status": "completed", "output": output, **settings}


def responses_item_events(reply, item):
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"arguments": ""}}
        yield from (("function_call_arguments.delta", {"delta": piece}) for piece in reply.pieces(reply.arguments))
        yield "function_call_arguments.done", {"arguments": reply.arguments}
    else:
        part, at = item["content"][0], {"content_index": 0, "logprobs": []}
        yield "output_item.added", {"item": item | {"content": []}}
        yield "content_part.added", at | {"part": part | {"text": ""}}
        yield from (("output_text.delta", at | {"delta": piece}) for piece in reply.pieces(reply.text))
        yield "output_text.done", at | {"text": reply.text}
        yield "content_part.done", at | {"part": part}
    yield "output_item.done", {"item": item}


def responses_frames(reply):
    body = responses_body(reply)
    events = [{"type": "response.created", "response": body | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(body["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        events += [{"type": f"response.{kind}", **at, **rest} for kind, rest in responses_item_events(reply, item)]
    events.append({"type": "response.completed", "response": body})
    return named(event | {"sequence_number": number} for number, event in enumerate(events))


def messages_body(reply):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    if reply.tool:
        content.append({"type": "tool_use", "id": "call_1", "name": reply.tool, "input": json.loads(reply.arguments)})
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": content,
        "stop_reason": "tool_use" if reply.tool else "end_turn",
        "usage": {"input_tokens": 5, "output_tokens": 7},
    }


def messages_frames(reply):
    body = messages_body(reply)
    events = [{"type": "message_start", "message": body | {"content": [], "stop_reason": None}}, {"type": "ping"}]
    for index, block in enumerate(body["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in reply.pieces(reply.text)]
        else:
            pieces = reply.pieces(reply.arguments)
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    last = {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": {"output_tokens": 7}}
    return named([*events, last, {"type": "message_stop"}])


FORMATS = {
    "completions": (chat_body, chat_frames),
    "responses": (responses_body, responses_frames),
    "messages": (messages_body, messages_frames),
}


async def stream(request, script, content_type="text/event-stream"):
    """Bytes are written, an event is waited for, and None breaks the connection."""
    response = web.StreamResponse(headers={"Content-Type": content_type})
    await response.prepare(request)
    for step in script:
        if step is None:
            request.transport.close()
        elif isinstance(step, bytes):
            await response.write(step)
        else:
            await step.wait()
    return response


class ScriptedUpstream:
    """`url` ends in /v1, for OpenAI; `root` is the endpoint for Azure and Anthropic."""

    def __init__(self, port=0, host="127.0.0.1"):
        self.host, self.port = host, port
        # Each is a Reply, a web.Response, or a script for `stream`.
        self.queue = deque()
        # The recent requests, each with: method, path, headers, body.
        self.calls = []
        # Set when a caller leaves before its reply is complete.
        self.abandoned = asyncio.Event()

    def say(self, text="", **fields):
        self.queue.append(Reply(text, **fields))

    async def __aenter__(self):
        app = web.Application(client_max_size=64 << 20)
        app.router.add_route("*", "/{path:.*}", self.handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, self.port, backlog=1024).start()
        self.port = self._runner.addresses[0][1]
        self.root = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.root}/v1"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def handle(self, request):
        if request.path == "/calls":
            return web.json_response([call | {"body": call["body"].decode(errors="replace")} for call in self.calls])
        body = await request.read()
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.calls.append({"method": request.method, "path": request.raw_path, "headers": headers, "body": body})
        del self.calls[:-RECENT]
        try:
            return await self.answer(request, body, self.queue.popleft() if self.queue else Reply(DEFAULT))
        except asyncio.CancelledError:
            self.abandoned.set()
            raise

    async def answer(self, request, body, reply):
        if not isinstance(reply, Reply):
            return await stream(request, reply) if isinstance(reply, list) else reply
        if (route := request.path.rpartition("/")[2]) not in FORMATS:
            return web.json_response({"object": "list", "data": [{"id": "m", "object": "model"}]})
        whole, frames = FORMATS[route]
        if json.loads(body).get("stream"):
            return await stream(request, frames(reply))
        return web.json_response(whole(reply))


async def serve(port, host):
    async with ScriptedUpstream(port, host) as upstream:
        print(upstream.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("port", type=int)
    parser.add_argument("--host", default="127.0.0.1")
    arguments = parser.parse_args()
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(arguments.port, arguments.host))
