"""Keeps the Secret, the webhooks' CA bundles and this replica's TLS context in step. Every replica runs it."""

import asyncio
import base64
import logging
import ssl
import tempfile
from datetime import timedelta

from judgeguard import clock
from judgeguard.api.base import Json
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError
from judgeguard.manager import pki
from judgeguard.manager.settings import OperatorSettings

log = logging.getLogger(__name__)
CHECK_SECONDS = 5


class Certificates:
    def __init__(self, kube: Kube, settings: OperatorSettings) -> None:
        self._kube = kube
        self._settings = settings
        self._served = b""
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        # In a burst of pods the API server opens many connections, and it resumes no session.
        self.context.num_tickets = 0
        self.authority = ""
        self.ready = asyncio.Event()

    async def run(self) -> None:
        while True:
            try:
                pems = await (self._renew() if self._settings.issues_certificate else self._read_issued())
                # Clients must trust a certificate before it is served.
                await self._publish(pems["ca.crt"])
                self._serve(pems)
                self.ready.set()
            except ssl.SSLError as error:
                log.warning("certificates: the Secret holds no usable certificate and key: %s", error)
            except KubeError as error:
                # A conflict means that another replica got there first.
                log.log(logging.DEBUG if error.status == 409 else logging.WARNING, "certificates: %s", error)
            await asyncio.sleep(CHECK_SECONDS if self.ready.is_set() else 0.5)

    async def _renew(self) -> pki.Pems:
        settings, name = self._settings, f"{self._settings.name}-tls"
        secret = await self._kube.get(kinds.SECRETS, settings.namespace, name)
        stored = _decode(secret)
        lifetime = timedelta(seconds=settings.certificate_seconds)
        pems = pki.renew(stored, host=settings.host, lifetime=lifetime, now=clock.now())
        if pems != stored:
            data = {"data": {key: base64.b64encode(value).decode() for key, value in pems.items()}}
            if secret:
                await self._kube.replace(kinds.SECRETS, secret | data)
            else:
                await self._kube.create(
                    kinds.SECRETS, {"metadata": {"name": name, "namespace": settings.namespace}} | data
                )
            log.info("renewed the certificates in Secret %s", name)
        return pems

    async def _read_issued(self) -> pki.Pems:
        name = f"{self._settings.name}-issued-tls"
        pems = _decode(await self._kube.get(kinds.SECRETS, self._settings.namespace, name))
        if not all(map(pems.get, ("ca.crt", "tls.crt", "tls.key"))):
            raise KubeError(
                404, f"Secret {name} lacks ca.crt, tls.crt or tls.key; see Certificate {self._settings.name}"
            )
        return pems

    async def _publish(self, authority: bytes) -> None:
        bundle = base64.b64encode(authority).decode()
        for kind in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS):
            configuration = await self._kube.get(kind, "", self._settings.name)
            if configuration is None:
                raise KubeError(404, f"{kind.plural}/{self._settings.name} is missing; apply the chart again")
            clients = [webhook["clientConfig"] for webhook in configuration["webhooks"]]
            if any(client.get("caBundle") != bundle for client in clients):
                for client in clients:
                    client["caBundle"] = bundle
                await self._kube.replace(kind, configuration)
        self.authority = authority.decode()

    def _serve(self, pems: pki.Pems) -> None:
        chain = pems["tls.crt"] + pems["tls.key"]
        if chain != self._served:
            # The ssl module loads only from files.
            with tempfile.NamedTemporaryFile(buffering=0) as file:
                file.write(chain)
                self.context.load_cert_chain(file.name)
            self._served = chain


def _decode(secret: Json | None) -> pki.Pems:
    return {key: base64.b64decode(value) for key, value in (secret or {}).get("data", {}).items()}
