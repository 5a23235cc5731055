"""The sidecar as a process of its own, and an operator for it to report to."""

import asyncio
import ipaddress
import json
import os
import ssl
import sys
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import aiohttp
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from judgeguard.api.names import CONFIG_FILE, REPORTS_PATH
from judgeguard.protocol.sidecar_config import OperatorLink
from tests.support.sidecar_rig import Caller


class Process(Caller):
    def __init__(self, http, port, child):
        super().__init__(http, f"http://127.0.0.1:{port}", f"http://127.0.0.1:{port + 1}")
        self.child = child

    async def until(self, path, wanted):
        async with asyncio.timeout(60):
            while True:
                assert self.child.returncode is None, await self.child.stderr.read()
                try:
                    if wanted(*await self.probe(path)):
                        return
                except aiohttp.ClientConnectionError:
                    pass
                await asyncio.sleep(0.02)

    async def stop(self):
        """Gives the exit status, standard output and standard error."""
        self.child.terminate()
        output, log = await self.child.communicate()
        return self.child.returncode, output.decode(), log.decode()


@asynccontextmanager
async def spawned(port, *arguments, **variables):
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        sys.executable, *map(str, arguments), "--port", str(port), stdout=pipe, stderr=pipe, env=os.environ | variables
    )
    try:
        async with aiohttp.ClientSession() as http:
            process = Process(http, port, child)
            await process.until("/healthz", lambda status, _: status == 200)
            yield process
    finally:
        if child.returncode is None:
            child.kill()
            await child.communicate()


def mount(folder, text):
    """Replaces the configuration as the kubelet does: a new folder, and one rename of a symlink."""
    version = folder / f"..{len(list(folder.iterdir()))}"
    version.mkdir()
    (version / CONFIG_FILE).write_text(text)
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").rename(folder / "..data")
    if not (folder / CONFIG_FILE).is_symlink():
        (folder / CONFIG_FILE).symlink_to(f"..data/{CONFIG_FILE}")


def certificate():
    """A self-signed certificate for 127.0.0.1, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=operator")
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(hours=1), now + timedelta(hours=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return signed.public_bytes(pem).decode(), private.decode()


class ScriptedOperator:
    def __init__(self, folder):
        self.status = 204
        # With a period, reports are answered with receipts. `others` is what other pods have spent in it.
        self.period, self.others, self.sidecars = None, 0, 1
        # Reports are answered only while this is set.
        self.answering = asyncio.Event()
        self.answering.set()
        self.reports, self.tokens = [], []
        self._ca, key = certificate()
        self._pem = folder / "operator.pem"
        self._pem.write_text(self._ca + key)

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post(REPORTS_PATH, self._receive)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._pem)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=context).start()
        self.link = OperatorLink(url=f"https://127.0.0.1:{self._runner.addresses[0][1]}", ca=self._ca)
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _receive(self, request):
        self.reports.append(json.loads(await request.read()))
        self.tokens.append(request.headers["Authorization"])
        await self.answering.wait()
        if self.period is None or self.status >= 300:
            return web.Response(status=self.status)
        spent = self.others + sum(Decimal(row["units"]) for row in self.rows)
        return web.json_response({"period": self.period, "spent": str(spent), "sidecars": self.sidecars})

    @property
    def batches(self):
        return list({report["sequence"]: report for report in reversed(self.reports)}.values())

    @property
    def rows(self):
        return [row for report in self.batches for row in report["rows"]]

    @property
    def problems(self):
        return {problem["reason"]: problem["message"] for problem in self.reports[-1]["problems"]}
