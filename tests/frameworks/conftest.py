"""A sidecar process between scripted servers, and agents that know of it only by the variables that injection sets."""

import asyncio
import itertools
import json
import re
from pathlib import Path

import pytest
from aiohttp import web

from hack.devenv import ports, tools
from judgeguard.injection.pod import inject
from tests.support.kubelet import environment
from tests.support.objects import SETTINGS, binding, pod
from tests.support.scripted_judge import ScriptedJudge
from tests.support.scripted_upstream import FORMATS, Reply, ScriptedUpstream
from tests.support.sidecar_process import mount, spawned
from tests.support.sidecar_rig import MESSAGE, configuration, policy

PROGRAMS = Path(__file__).parent / "programs"
TELEMETRY_OFF = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}
KEY = {"credentialKey": "MODEL_KEY"}


class Bank(ScriptedUpstream):
    """Calls the tool when the newest thing that it reads is a question about savings, and otherwise answers that."""

    _numbers = itertools.count()

    async def answer(self, request, body, _):
        route, asked = request.path.rpartition("/")[2], json.loads(body)
        if route == "embeddings":
            texts = [asked["input"]] if isinstance(asked["input"], str) else asked["input"]
            vectors = [[1.0, 0.0] if "savings" in text else [0.0, 1.0] for text in texts]
            data = [{"object": "embedding", "index": at, "embedding": vector} for at, vector in enumerate(vectors)]
            usage = {"prompt_tokens": 1, "total_tokens": 1}
            return web.json_response({"object": "list", "model": "m", "data": data, "usage": usage})
        *_, newest = re.findall(r"Question \d|my savings|The \w+ account holds \d+ euros", body.decode())
        reply = Reply(f"Answer: {newest}.")
        if newest == "my savings":
            reply = Reply(tool="balance", arguments='{"account": "savings"}')
        whole, frames = FORMATS[route]
        text = b"".join(frames(reply)).decode() if asked.get("stream") else json.dumps(whole(reply))
        # Frameworks merge the messages and calls that share an id.
        text = re.sub(r'"(c1|m1|f1|call_1|msg_1|resp_1)"', rf'"\1_{next(self._numbers)}"', text)
        return web.Response(text=text, content_type="text/event-stream" if asked.get("stream") else "application/json")


class Pod:
    def __init__(self, judge, upstream, sidecar, folder, port):
        self.judge, self.upstream = judge, upstream
        self._sidecar, self._folder, self._port = sidecar, folder, port

    async def enforce(self, **fields):
        """ERRING is blocked with an error, and REPLYING with a reply."""
        policies = [
            policy(
                self.judge, way.lower(), rule=f"flag:{word}", action={"message": MESSAGE, "respondWith": way}, **fields
            )
            for word, way in (("ERRING", "Error"), ("REPLYING", "Reply"))
        ]
        self._config = configuration(policies, self.upstream, options=KEY)
        mount(self._folder, self._config.render())
        await self._sidecar.until("/readyz", lambda status, _: status == 200)

    async def run(self, program, conversations, **own):
        """`own` is what the pod's spec sets. Gives what the user saw of each turn, and standard error."""
        upstreams = [{"name": each.name, "api": each.api, "url": each.url} | KEY for each in self._config.upstreams]
        bound = binding(upstreams=upstreams, credentialsSecretRef={"name": "keys"}, sidecar={"port": self._port})
        env = [{"name": name, "value": value} for name, value in (TELEMETRY_OFF | own).items()]
        agent = {"name": "agent", "env": env, "envFrom": [{"configMapRef": {"name": "empty"}}]}
        (agent,) = inject(pod(containers=[agent]), bound, SETTINGS)["spec"]["containers"]
        python, node, modules = tools.frameworks()
        child = await asyncio.create_subprocess_exec(
            *(python if program.endswith(".py") else node, PROGRAMS / program),
            env=environment(agent) | {"HOME": str(self._folder.parent), "NODE_PATH": str(modules)},
            **dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE),
        )
        try:
            output, log = await child.communicate(json.dumps(conversations).encode())
        finally:
            if child.returncode is None:
                child.kill()
        assert child.returncode == 0, log.decode()
        return json.loads(output.splitlines()[-1]), log.decode()


@pytest.fixture(autouse=True)
def isolated():
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "there is a route out of this machine: run these tests with `make test-frameworks`"


@pytest.fixture
async def guarded(tmp_path):
    for name in ("config", "credentials"):
        (tmp_path / name).mkdir()
    (tmp_path / "credentials" / "MODEL_KEY").write_text("provider-key")
    port = ports.reserve(2)
    flags = [f"--{name}-dir={tmp_path / name}" for name in ("config", "credentials")]
    async with (
        ScriptedJudge() as judge,
        Bank() as upstream,
        spawned(port, "-m", "judgeguard.sidecar", "--health-host=127.0.0.1", *flags) as sidecar,
    ):
        # Decision records would otherwise fill the pipe.
        draining = asyncio.create_task(sidecar.child.stdout.read())
        yield Pod(judge, upstream, sidecar, tmp_path / "config", port)
        draining.cancel()
        await asyncio.wait([draining])
