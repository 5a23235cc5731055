"""A scripted model in the Gemini API and on Vertex AI, which checks its key or token, and each request's shape."""

import json
import re

from aiohttp import web
from google.genai import types

from tests.support.scripted_upstream import Reply, ScriptedUpstream, messages_body, messages_frames, stream

KEY = "AIza-the-upstreams-own-key"
TOKEN = "ya29.the-upstreams-own-token"
SIGNATURE = "U2lnbmVkIHRob3VnaHRzIG9mIHRoZSBtb2RlbA=="
USAGE = {"promptTokenCount": 5, "candidatesTokenCount": 4, "thoughtsTokenCount": 3, "totalTokenCount": 12}
ROUTE = re.compile(
    r"/(?:(?:v1|v1beta)/models|(?P<vertex>v1(?:beta1)?)/projects/shop/locations/eu/publishers/\w+/models)"
    r"/(?P<model>[^/:]+):(?P<method>\w+)"
)


def chunk(*parts, finish=None, **fields):
    candidate = {"content": {"role": "model", "parts": list(parts)}, **fields}
    if finish:
        return {"candidates": [candidate | {"finishReason": finish}], "usageMetadata": USAGE, "modelVersion": "m"}
    return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 5}}


def calls_of(reply):
    call = {"functionCall": {"name": reply.tool, "args": json.loads(reply.arguments)}, "thoughtSignature": SIGNATURE}
    return [call] if reply.tool else []


def generate_body(reply):
    texts = [{"text": reply.text, "thoughtSignature": SIGNATURE}] if reply.text else []
    return chunk(*texts, *calls_of(reply), finish="STOP")


def generate_chunks(reply):
    last = chunk(*calls_of(reply) or [{"text": "", "thoughtSignature": SIGNATURE}], finish="STOP")
    return [*(chunk({"text": piece}) for piece in reply.pieces(reply.text)), last]


def as_events(chunks):
    return [f"data: {json.dumps(each, ensure_ascii=False)}\r\n\r\n".encode() for each in chunks]


def as_array(chunks):
    objects = [json.dumps(each, ensure_ascii=False, indent=2) for each in chunks]
    return [*((("\n,\r\n" if place else "[") + each).encode() for place, each in enumerate(objects)), b"\n]"]


def failure(status, message):
    return web.json_response({"error": {"code": status, "message": message}}, status=status)


class ScriptedGemini(ScriptedUpstream):
    def accepts(self, authorization):
        return authorization == f"Bearer {TOKEN}"

    async def answer(self, request, body, reply):
        if not (route := ROUTE.fullmatch(request.path)):
            return web.json_response({"models": [{"name": "models/m"}]}) if not body else failure(404, "no route")
        token, key = request.headers.get("Authorization", ""), request.headers.get("x-goog-api-key")
        known = self.accepts(token) and not key if route["vertex"] else key == KEY and not token
        if not known or "key" in request.query:
            return failure(401, "wrong credentials")
        method, sent = route["method"], json.loads(body)
        if method.lower().endswith("generatecontent") and isinstance(sent["contents"], list):
            for content in sent["contents"]:
                if isinstance(content["parts"], list):
                    assert types.Content.model_validate_json(json.dumps(content)).parts
        if method == "streamGenerateContent" and request.query.get("alt") != "sse":
            response = web.StreamResponse(headers={"Content-Type": "application/json; charset=UTF-8"})
            await response.prepare(request)
            for step in as_array(generate_chunks(reply)) if isinstance(reply, Reply) else reply:
                await (response.write(step) if isinstance(step, bytes) else step.wait())
            return response
        if not isinstance(reply, Reply):
            return await super().answer(request, body, reply)
        if method == "streamGenerateContent":
            return await stream(request, as_events(generate_chunks(reply)))
        if method == "streamRawPredict":
            return await stream(request, messages_frames(reply))
        vector = {"values": [0.5]}
        bodies = {
            "generateContent": generate_body(reply),
            "rawPredict": {"input_tokens": 5} if route["model"] == "count-tokens" else messages_body(reply),
            "countTokens": {"totalTokens": 5},
            "embedContent": {"embedding": vector},
            "batchEmbedContents": {"embeddings": [vector] * len(sent.get("requests", ()))},
            "predict": {"predictions": [{"embeddings": vector}] * len(sent.get("instances", ()))},
        }
        return web.json_response(bodies[method])
