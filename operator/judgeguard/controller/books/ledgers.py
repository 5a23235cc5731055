"""Reads and writes JudgeLedgers, and deletes them when their retention is over."""

import logging
from collections.abc import AsyncIterator

from pydantic import ValidationError

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.configuration import Configuration
from judgeguard.api.errors import describe
from judgeguard.api.ledger import JudgeLedger, JudgeLedgerSpec, Part, revision_ledger_name
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError, tolerate

log = logging.getLogger(__name__)


class Ledgers:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        # Of bindings' ledgers, by name.
        self._versions: dict[str, str] = {}
        # The revisions that this process has stored, or needed, since the last expiry began.
        self._revisions: set[str] = set()

    async def of_bindings(self) -> AsyncIterator[JudgeLedgerSpec]:
        """One that cannot be read is passed over, and `save` then refuses to overwrite it."""
        async for raw in self._each("binding"):
            try:
                ledger = _read(raw)
            except KubeError as error:
                log.error("%s", error)
            else:
                self._versions[ledger.name] = ledger.metadata.resource_version
                yield ledger.spec

    async def save(self, spec: JudgeLedgerSpec) -> None:
        ledger = JudgeLedger.of("binding", spec)
        with tolerate(404, 409):
            return await self._write(ledger)
        # A write that seemed to fail took effect, or someone has labelled it, or deleted it.
        self._versions.pop(ledger.name, None)
        if raw := await self._kube.get(kinds.LEDGERS, "", ledger.name):
            found = _read(raw)
            if found.spec.counted.position > spec.counted.position:
                raise KubeError(422, f"JudgeLedger {found.name} is ahead of this operator. Restart the operator's pods")
            self._versions[found.name] = found.metadata.resource_version
        return await self._write(ledger)

    async def archive(self, spec: JudgeLedgerSpec) -> None:
        with tolerate(409):
            await self._kube.create(kinds.LEDGERS, JudgeLedger.of("archive", spec).compact())

    async def keep_revision(self, configuration: Configuration, now: str) -> None:
        ledger = JudgeLedger.of("revision", JudgeLedgerSpec(as_of=now, configuration=configuration.canonical()))
        if ledger.name not in self._revisions:
            with tolerate(409):
                await self._kube.create(kinds.LEDGERS, ledger.compact())
            self._revisions.add(ledger.name)

    async def delete(self, spec: JudgeLedgerSpec) -> None:
        name = JudgeLedger.of("binding", spec).name
        await self._kube.delete(kinds.LEDGERS, "", name)
        self._versions.pop(name, None)

    def begin_expiry(self) -> None:
        self._revisions.clear()

    async def expire(self, before: str, digests: set[str]) -> None:
        """Archives from before then, and the revisions that neither the others nor bindings' `digests` refer to."""
        needed = set(map(revision_ledger_name, digests))
        async for archive in (_read(raw) async for raw in self._each("archive")):
            if archive.spec.as_of < before:
                await self._kube.delete(kinds.LEDGERS, "", archive.name)
            else:
                needed.update(revision_ledger_name(span.digest) for span in archive.spec.enforced)
        async for metadata in (raw["metadata"] async for raw in self._each("revision", metadata_only=True)):
            name = metadata["name"]
            if metadata["creationTimestamp"] < before and name not in needed and name not in self._revisions:
                await self._kube.delete(kinds.LEDGERS, "", name)

    def _each(self, part: Part, *, metadata_only: bool = False) -> AsyncIterator[Json]:
        return self._kube.each(kinds.LEDGERS, labels=f"{names.LEDGER_LABEL}={part}", metadata_only=metadata_only)

    async def _write(self, ledger: JudgeLedger) -> None:
        body, version = ledger.compact(), self._versions.get(ledger.name)
        body["metadata"] |= {"resourceVersion": version} if version else {}
        stored = await (self._kube.replace if version else self._kube.create)(kinds.LEDGERS, body)
        self._versions[ledger.name] = stored["metadata"]["resourceVersion"]


def _read(raw: Json) -> JudgeLedger:
    try:
        return JudgeLedger.from_stored(raw)
    except ValidationError as error:
        message = f"JudgeLedger {raw['metadata']['name']} is unreadable: {'; '.join(describe(error))}"
        raise KubeError(422, message) from error
