"""An embedder for tests. A text's vector counts its words by topic: banking, FORBIDDEN, Greek, and a little noise."""

import asyncio
import re
import zlib

from aiohttp import web

from judgeguard.api.spec.screen import pack_direction
from tests.support import manifests
from tests.support.scripted_judge import ScriptedJudge

TOPICS = (r"(?i)card|balance|account", "FORBIDDEN", "[\u03b1-\u03c9]+")
DIMENSIONS = 8
TOKENS = 7


def vector(text):
    noise = zlib.crc32(text.encode())
    topics = [len(re.findall(topic, text)) for topic in TOPICS]
    return topics + [0.05 + (noise >> 4 * index & 15) / 100 for index in range(DIMENSIONS - len(TOPICS))]


def _direction(*start):
    return pack_direction([*start, *[0] * (DIMENSIONS - len(start))])


HEAD = {
    "weights": _direction(-1, 1),
    "scale": 8,
    "bias": 0,
    "passBelow": 0.1,
    "flagAbove": 0.9,
    "compliant": {"centres": [_direction(1)], "minSimilarity": 0.8},
    "violating": {"centres": [_direction(0, 1)], "minSimilarity": 0.8},
    "decidedShare": 0.8,
}


def embedder_model(name="embedder", **spec):
    return manifests.model(name, **{"task": "Embeddings", "model": "mini", "units": {"perCall": 0.01}} | spec)


def screened(policy, embedder="embedder", **head):
    policy["spec"]["judge"]["screen"] = {"modelRef": {"name": embedder}} | HEAD | head
    return policy


class ScriptedEmbedder(ScriptedJudge):
    """A scripted judge that embeds too, with the same controls. See `calls` for each path, key and body."""

    fails_on = None

    async def handle(self, request):
        if not request.path.endswith("/embeddings"):
            return await super().handle(request)
        body = await request.json()
        auth = request.headers.get("Authorization") or request.headers.get("api-key")
        self.record({"path": request.path_qs, "auth": auth, "body": body})
        await asyncio.sleep(self.delay)
        while self.hang:  # noqa: ASYNC110 - it is a plain attribute, which any thread may set
            await asyncio.sleep(0.01)
        if self.canned:
            return self.canned.popleft()
        if self.fails_on in body["input"]:
            return web.json_response({"error": {"message": "scripted failure"}}, status=400)
        if self.status != 200:
            return web.json_response({"error": {"message": "scripted failure"}}, status=self.status)
        data = [{"index": index, "embedding": vector(text)} for index, text in enumerate(body["input"])]
        reply = {"data": data[::-1], "model": self.model or body["model"], "usage": {"prompt_tokens": TOKENS}}
        return web.json_response(reply)
