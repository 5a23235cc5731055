"""An audited API server on loopback, and the chart's operator as a process beside it."""

import asyncio
import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import yaml

from benchmarks import process
from benchmarks.operator_scale.client import AUDIT_POLICY, AuditLog, Client
from hack.devenv import ports
from judgeguard.api.base import Json
from judgeguard.manager.settings import VARIABLE
from tests.support.api_server import ApiServer, api_server

ROOT = Path(__file__).parents[2]
SYSTEM = "judgeguard-system"
PATIENCE = 420


@dataclass(frozen=True)
class Plane:
    folder: Path
    server: ApiServer
    client: Client
    audit: AuditLog


@contextlib.asynccontextmanager
async def control_plane(path: str) -> AsyncIterator[Plane]:
    with tempfile.TemporaryDirectory(prefix="operator-scale-") as name:
        folder = Path(name)
        with api_server(_with_auditing(folder, path)) as server:
            client = Client(server.kubeconfig)
            async with client.session:
                yield Plane(folder, server, client, AuditLog(folder / "audit.log"))


def _with_auditing(folder: Path, path: str) -> str:
    """A PATH whose kube-apiserver keeps an audit log."""
    (folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
    flags = [f"--audit-policy-file={folder}/audit.json", f"--audit-log-path={folder}/audit.log"]
    command = shlex.join([shutil.which("kube-apiserver", path=path), *flags, "--audit-log-maxsize=10000"])
    wrapper = folder / "kube-apiserver"
    wrapper.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    wrapper.chmod(0o700)
    return f"{folder}{os.pathsep}{path}"


def say(step: str) -> None:
    print(time.strftime("%H:%M:%S"), step, file=sys.stderr, flush=True)


async def ticks(what: str, interval: float = 0.1, patience: float = PATIENCE) -> AsyncIterator[None]:
    """For a loop that waits, so that it ends even if what it waits for never comes."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        yield
        await asyncio.sleep(interval)
    raise TimeoutError(f"waited {patience} s for {what}")


class Operator:
    """One replica, with the chart's settings, service account, webhooks and admission policies."""

    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        self._ports = {"port": ports.reserve(), "healthPort": ports.reserve()}
        self.url, self._log = f"https://127.0.0.1:{self._ports['port']}", plane.folder / "operator.log"
        variables = self._install()
        settings = json.dumps(json.loads(variables[VARIABLE]) | self._ports)
        self._env = os.environ | variables | {"KUBECONFIG": self._kubeconfig(), VARIABLE: settings}

    def _install(self) -> Json:
        """Gives the variables of its container."""
        system = self._plane.server.namespace(SYSTEM)
        chart = str(ROOT / "charts/judgeguard")
        rendered = system.run("helm", "template", "judgeguard", chart, "-n", SYSTEM, "--set=crds.install=false")
        rendered.check_returncode()
        manifests = list(filter(None, yaml.safe_load_all(rendered.stdout)))
        for manifest in manifests:
            if manifest["kind"] == "Service":
                manifest["spec"] = {"type": "ExternalName", "externalName": "127.0.0.1"}
            for webhook in manifest.get("webhooks", []):
                webhook["clientConfig"]["service"]["port"] = self._ports["port"]
        system.apply(*manifests, flags=["--validate=false", "--server-side"])
        (container,) = system.get("deployment/judgeguard")["spec"]["template"]["spec"]["containers"]
        return {variable["name"]: variable["value"] for variable in container["env"] if "value" in variable}

    def _kubeconfig(self) -> str:
        server, path = self._plane.server, self._plane.folder / "operator.kubeconfig"
        config = json.loads(Path(server.kubeconfig).read_text())
        token = server.default.kubectl("create", "token", "judgeguard", "-n", SYSTEM, "--duration=12h")
        config["users"][0]["user"] = {"token": token.strip()}
        path.write_text(json.dumps(config))
        return str(path)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """From when it leads and watches."""
        try:
            await self.start()
            await self.idle()
            yield
        except Exception:
            print(self._log.read_text()[-3000:], file=sys.stderr)
            raise
        finally:
            await self.kill()

    async def start(self) -> None:
        """Until it leads."""
        with self._log.open("w") as file:
            self._process = await asyncio.create_subprocess_exec(
                sys.executable, "-m", "judgeguard.manager", env=self._env, stdin=subprocess.DEVNULL, stderr=file
            )
        async for _ in ticks("the operator to lead"):
            if self._process.returncode is not None:
                raise RuntimeError("the operator exited")
            if "leading" in self._log.read_text():
                break

    async def kill(self) -> None:
        """The same host name takes its own Lease back at once, so nothing needs a graceful end."""
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()
        await self._process.wait()

    async def reconciled(self, size: int) -> None:
        """Until it has looked at that many policies and bindings, and has come to rest."""
        await self.idle()
        async for _ in ticks("every policy and binding to be reconciled", interval=5):
            if await self._reconciles() >= 2 * size:
                break
        await self.idle()

    async def idle(self) -> None:
        """Until it has used next to no CPU for a second."""
        before = None
        async for _ in ticks("the operator to come to rest", interval=1):
            if before is not None and self.cpu_seconds() - before < 0.04:
                return
            before = self.cpu_seconds()

    async def _reconciles(self) -> float:
        async with aiohttp.request("GET", f"http://127.0.0.1:{self._ports['healthPort']}/metrics") as reply:
            found = re.findall(r'^judgeguard_reconciles_total{.*"success"} (\S+)', await reply.text(), re.MULTILINE)
        return sum(map(float, found))

    def cpu_seconds(self) -> float:
        return process.cpu_seconds(self._process.pid)

    def peak_mebibytes(self) -> float:
        return process.mebibytes(self._process.pid, "VmHWM")
