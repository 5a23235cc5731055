"""The proxies that are compared, each as a process of its own."""

import asyncio
import re
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import aiohttp

from benchmarks.process import cpu_seconds, mebibytes
from benchmarks.sidecar.backends import JUDGE, UPSTREAM
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.guardrail import Stage
from judgeguard.api.spec.upstream import Upstream
from judgeguard.judge.prompt import split
from judgeguard.protocol.sidecar_config import ResolvedPolicy, SidecarConfig

HERE = Path(__file__).parent
START_TIMEOUT = 120
# The network is the benchmark's own, so every port is free.
_ports = count(20000, 2)


class BenchmarkError(Exception):
    """A peer did not do the work that it is measured for."""


@dataclass(kw_only=True)
class Peer:
    name: str
    url: str
    # Pre and Post checks for each call.
    pre: int = 1
    post: int = 1
    # The judge calls that one check makes of a text.
    parts: Callable[[str], int] = lambda _: 1
    pid: int = 0
    seconds_to_ready: float = 0
    output_lines: int = 0
    calls: int = 0
    health: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pid)

    def mebibytes(self, kind: str = "VmRSS") -> float:
        return mebibytes(self.pid, kind)


@asynccontextmanager
async def _running(peer: Peer, port: int, command: Sequence[str | Path]) -> AsyncIterator[Peer]:
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        # Only its own variables, so that no proxy setting or key of the host's reaches it.
        process = await asyncio.create_subprocess_exec(
            *command, env=peer.environment, stdout=asyncio.subprocess.PIPE, stderr=log
        )
        assert process.stdout
        peer.pid, reading = process.pid, asyncio.create_task(_count_lines(peer, process.stdout))
        try:
            async with asyncio.timeout(START_TIMEOUT):
                while not await _is_ready(port, peer.health):
                    if process.returncode is not None:
                        raise BenchmarkError(f"{peer.name} exited with {process.returncode}")
                    await asyncio.sleep(0.002)
            peer.seconds_to_ready = time.perf_counter() - started
            yield peer
        except Exception:
            log.seek(0)
            print(f"The log of {peer.name} ends:\n{log.read()[-2000:]}", file=sys.stderr)
            raise
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
            reading.cancel()


async def _count_lines(peer: Peer, output: asyncio.StreamReader) -> None:
    while data := await output.read(1 << 16):
        peer.output_lines += data.count(b"\n")


async def _is_ready(port: int, probe: str) -> bool:
    try:
        _, connection = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        return False
    connection.close()
    if not probe:
        return True
    async with aiohttp.request("GET", probe) as response:
        return response.status == 200


@asynccontextmanager
async def bare_relay() -> AsyncIterator[Peer]:
    port = next(_ports)
    peer = Peer(name="bare relay", url=f"http://127.0.0.1:{port}")
    async with _running(peer, port, [sys.executable, HERE / "bare_relay.py", str(port), UPSTREAM, JUDGE]):
        yield peer


@asynccontextmanager
async def litellm(program: Path) -> AsyncIterator[Peer]:
    port = next(_ports)
    url = f"http://127.0.0.1:{port}"
    environment = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_WORKER_STARTUP_HOOKS": "benchmarks.sidecar.litellm_hook:hold_streams",
        "PYTHONPATH": str(HERE.parents[1]),
    }
    peer = Peer(name="LiteLLM", url=url, health=f"{url}/health/liveliness", environment=environment)
    options = ["--config", str(HERE / "litellm.yaml"), "--host", "127.0.0.1", "--port", str(port)]
    async with _running(peer, port, [program, *options]):
        yield peer


@asynccontextmanager
async def sidecar(
    *, policies: int = 1, stage: Stage = "PreAndPost", overlap: bool = False, fields: Json | None = None
) -> AsyncIterator[Peer]:
    """Started as in a pod. Every policy has the `fields`."""
    port = next(_ports)
    peer = Peer(
        name="Judgeguard",
        url=f"http://127.0.0.1:{port}/openai",
        health=f"http://127.0.0.1:{port + 1}/readyz",
        pre=policies * (stage != "Post"),
        post=policies * (stage != "Pre"),
        parts=lambda text: len(split(text)),
    )
    upstream = Upstream.from_json({"name": "openai", "url": UPSTREAM} | ({"preCheck": "DuringCall"} if overlap else {}))
    spec = {"stage": stage, **(fields or {})}
    config = SidecarConfig(binding="bench", policies=[_policy(n, spec) for n in range(policies)], upstreams=[upstream])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, names.CONFIG_FILE).write_text(config.stamped().render())  # noqa: ASYNC240 - nothing else runs yet
        options = ["--port", str(port), "--health-host", "127.0.0.1"]
        options += [f"--{kind}-dir={folder}" for kind in ("config", "credentials", "token")]
        async with _running(peer, port + 1, [sys.executable, "-m", "judgeguard.sidecar", *options]):
            yield peer
            await _require_accounts(peer, with_history="judgeHistory" in spec)


def _policy(number: int, spec: Json) -> ResolvedPolicy:
    rule = f"The message must be about banking, by rule {number}."
    configuration = Configuration.from_json({"rule": rule, "judge": {"endpoint": JUDGE, "model": "j"}, **spec})
    return ResolvedPolicy(name=f"banking-{number}", configuration=configuration, model_name="judge")


async def _require_accounts(peer: Peer, *, with_history: bool) -> None:
    """Every check wrote its record, and is in the metrics as passed."""
    async with aiohttp.request("GET", peer.health.replace("readyz", "metrics")) as response:
        passed = re.findall(r'^judgeguard_checks_total\{.*outcome="passed".* (\S+)$', await response.text(), re.M)
    counted = sum(map(float, passed))
    # How many checks a history takes is what is being measured.
    checks = int(counted) if with_history else peer.calls * (peer.pre + peer.post)
    if not checks == counted == peer.output_lines:
        raise BenchmarkError(f"{checks} checks left {peer.output_lines} records, and {counted:.0f} in the metrics")
