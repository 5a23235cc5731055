"""A real sidecar on the test's loop, between real sockets."""

import asyncio
import json
from contextlib import asynccontextmanager
from decimal import Decimal

import aiohttp
from yarl import URL

from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.upstream import Upstream
from judgeguard.protocol.sidecar_config import ResolvedPolicy, SidecarConfig
from judgeguard.sidecar import app
from tests.support.scripted_judge import ScriptedJudge
from tests.support.scripted_upstream import ScriptedUpstream

MESSAGE = "I can only help with banking."
CHAT = "/openai/chat/completions"


async def eventually(condition):
    async with asyncio.timeout(30):
        while not (value := condition()):  # noqa: ASYNC110 - what is waited for may be in another process
            await asyncio.sleep(0.005)
    return value


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def policy(judge, name="banking", *, identity=None, resolved=None, **fields):
    spec = {
        "rule": f"The message must be about {name}.",
        "judge": {"endpoint": judge.url, "model": "judge-1", **(identity or {})},
        "action": {"message": MESSAGE},
    }
    configuration = Configuration.from_json(spec | fields)
    return ResolvedPolicy(name=name, configuration=configuration, model_name="small-judge", **(resolved or {}))


def configuration(policies, upstream, *, options=None, tools=None, **fields):
    addresses = [
        ("openai", "OpenAI", upstream.url),
        ("azure", "AzureOpenAI", upstream.root),
        ("anthropic", "Anthropic", upstream.root),
        ("tools", "MCP", tools or f"{upstream.root}/mcp"),
    ]
    upstreams = [Upstream.from_json({"name": n, "api": a, "url": u, **(options or {})}) for n, a, u in addresses]
    return SidecarConfig(binding="agent", namespace="shop", policies=policies, upstreams=upstreams, **fields).stamped()


def read_records(text):
    return [json.loads(line, parse_float=Decimal) for line in text.splitlines()]


class Answer:
    def __init__(self, response, body):
        self.status, self.headers, self.body = response.status, response.headers, body

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.headers.get("x-judgeguard-code")


class Caller:
    """Plain HTTP, for what no SDK would send or show."""

    def __init__(self, http, url, health):
        self.http, self.url, self.health = http, url, health

    def open(self, path, body, method="POST", **options):
        payload = {"json": body} if isinstance(body, dict | list) else {"data": body}
        address = URL(self.url + path, encoded=True)
        return self.http.request(method, address, allow_redirects=False, **payload, **options)

    async def send(self, path, body=None, method="POST", **options):
        async with self.open(path, body, method, **options) as response:
            return Answer(response, await response.read())

    async def chat(self, *messages, **fields):
        turns = [user(message) if isinstance(message, str) else message for message in messages]
        return await self.send(CHAT, {"model": "m", "messages": turns, **fields})

    async def probe(self, path):
        async with self.http.get(self.health + path) as response:
            return response.status, await response.text()


class Rig(Caller):
    def __init__(self, http, settings, sidecar, judge, upstream, output, keys):
        ports = settings.proxy_socket.getsockname()[1], settings.health_socket.getsockname()[1]
        super().__init__(http, *(f"http://127.0.0.1:{port}" for port in ports))
        self.sidecar, self.judge, self.upstream, self.output, self.keys = sidecar, judge, upstream, output, keys

    def policy(self, name="banking", **fields):
        return policy(self.judge, name, **fields)

    def serve(self, *policies, **fields):
        self.sidecar.apply(configuration(list(policies), self.upstream, **fields))

    def guard(self, **fields):
        self.serve(self.policy(**fields))

    @property
    def records(self):
        # A long record is written by a thread, perhaps after the call has been answered.
        writer = self.sidecar._writer
        with writer._changed:
            assert writer._changed.wait_for(lambda: not writer._backlog, timeout=60)
        return read_records(self.output.read_text())

    async def recorded(self, count):
        await eventually(lambda: len(self.records) >= count)
        return self.records

    @property
    def judged(self):
        return [call["text"] for call in self.judge.calls]


@asynccontextmanager
async def running(folder):
    """It starts with one policy that blocks at Pre and Post."""
    keys, output = {}, folder / "records.jsonl"
    async with ScriptedJudge() as judge, ScriptedUpstream() as upstream:
        with output.open("wb") as file:
            settings = app.SidecarSettings(
                config=configuration([policy(judge)], upstream),
                credentials=keys.get,
                proxy_socket=app.listen("127.0.0.1", 0),
                health_socket=app.listen("127.0.0.1", 0),
                pod="agent-0",
                records=file.fileno(),
                token_file=folder / "token",
            )
            async with app.Sidecar(settings) as sidecar, aiohttp.ClientSession() as http:
                try:
                    yield Rig(http, settings, sidecar, judge, upstream, output, keys)
                finally:
                    judge.hang = False
