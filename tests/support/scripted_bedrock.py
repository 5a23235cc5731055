"""Bedrock's runtime API, with scripted replies. It writes its frames with code of its own."""

import base64
import json
import struct
import zlib

from aiohttp import web
from botocore.eventstream import EventStreamBuffer

from tests.support.scripted_upstream import Reply, ScriptedUpstream, messages_body, messages_frames, stream

KEY = "bedrock-api-key-of-the-sidecar"
CLAUDE = "eu.anthropic.claude-sonnet-4-5-20250929-v1:0"
SPENT = {"usage": {"inputTokens": 5, "outputTokens": 7, "totalTokens": 12}, "metrics": {"latencyMs": 3}}
EVENT_STREAM = "application/vnd.amazon.eventstream"


def header(name, value, kind=7):
    size = struct.pack("!H", len(value)) if kind in (6, 7) else b""
    return struct.pack("!B", len(name)) + name + struct.pack("!B", kind) + size + value


def message(headers, payload):
    prelude = struct.pack("!II", len(headers) + len(payload) + 16, len(headers))
    data = prelude + struct.pack("!I", zlib.crc32(prelude)) + headers + payload
    return data + struct.pack("!I", zlib.crc32(data))


def event(name, data, sort="event"):
    headers = {f":{sort}-type": name, ":content-type": "application/json", ":message-type": sort}
    written = b"".join(header(key.encode(), value.encode()) for key, value in headers.items())
    return message(written, json.dumps(data | {"p": "abcdefghijkl"}).encode())


def delta(index, **member):
    return event("contentBlockDelta", {"contentBlockIndex": index, "delta": member})


def start(index, **member):
    return event("contentBlockStart", {"contentBlockIndex": index, "start": member})


def stop(index):
    return event("contentBlockStop", {"contentBlockIndex": index})


def around(*frames, reason="end_turn"):
    ending = [event("messageStop", {"stopReason": reason}), event("metadata", SPENT)]
    return [event("messageStart", {"role": "assistant"}), *frames, *ending]


def answer(*content, reason="end_turn"):
    return {"output": {"message": {"role": "assistant", "content": list(content)}}, "stopReason": reason, **SPENT}


def converse_body(reply):
    use = {"toolUseId": "call_1", "name": reply.tool, "input": json.loads(reply.arguments)}
    return answer(*[{"text": reply.text}] * bool(reply.text), *[{"toolUse": use}] * bool(reply.tool))


def converse_frames(reply):
    frames = [*(delta(0, text=piece) for piece in reply.pieces(reply.text)), stop(0)] if reply.text else []
    if reply.tool:
        index = int(bool(reply.text))
        frames.append(start(index, toolUse={"toolUseId": "call_1", "name": reply.tool}))
        frames += [*(delta(index, toolUse={"input": piece}) for piece in reply.pieces(reply.arguments)), stop(index)]
    return around(*frames)


def chunk(data):
    return event("chunk", {"bytes": base64.b64encode(data).decode()})


def invoke_frames(reply):
    *events, _ = (frame.partition(b"data: ")[2][:-2] for frame in messages_frames(reply))
    metrics = {"inputTokenCount": 5, "outputTokenCount": 7, "invocationLatency": 3, "firstByteLatency": 1}
    last = {"type": "message_stop", "amazon-bedrock-invocationMetrics": metrics}
    return [*map(chunk, events), chunk(json.dumps(last).encode())]


def payloads(data):
    """What a stream says, as botocore reads it, with chunks out of their base64."""
    buffer = EventStreamBuffer()
    buffer.add_data(bytes(data))
    documents = [json.loads(each.payload) for each in buffer if each.payload]
    return [json.loads(base64.b64decode(each["bytes"])) if "bytes" in each else each for each in documents]


def failure(status, kind, words):
    headers = {"x-amzn-ErrorType": f"{kind}:http://internal.amazon.com/coral/com.amazon.bedrock/"}
    return web.json_response({"message": words}, status=status, headers=headers)


WHOLE = {"converse": converse_body, "invoke": messages_body, "count-tokens": lambda reply: {"inputTokens": 5}}
STREAMED = {"converse-stream": converse_frames, "invoke-with-response-stream": invoke_frames}


class ScriptedBedrock(ScriptedUpstream):
    """`root` is its endpoint. It answers only those whom `admits` does."""

    def admits(self, call):
        """It is given an entry of `calls`."""
        return call["headers"].get("authorization") == f"Bearer {KEY}"

    async def answer(self, request, body, reply):
        headers = {name.lower(): value for name, value in request.headers.items()}
        if not self.admits({"method": request.method, "path": request.raw_path, "headers": headers, "body": body}):
            return failure(403, "AccessDeniedException", "The credentials are not valid.")
        action = request.path.rpartition("/")[2]
        if isinstance(reply, Reply):
            reply = STREAMED[action](reply) if action in STREAMED else WHOLE[action](reply)
        if isinstance(reply, list):
            return await stream(request, reply, EVENT_STREAM)
        return web.json_response(reply) if isinstance(reply, dict) else reply
