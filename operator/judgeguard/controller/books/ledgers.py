"""Reads and writes JudgeLedgers."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import ValidationError

from judgeguard import clock
from judgeguard.accounting.book import Book, Place
from judgeguard.accounting.shelf import Shelf
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.configuration import Configuration
from judgeguard.api.errors import JudgeguardError, describe
from judgeguard.api.ledger import JudgeLedger, JudgeLedgerSpec, Part, revision_ledger_name
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError, tolerate

log = logging.getLogger(__name__)
Change = Callable[[JudgeLedgerSpec], Awaitable[JudgeLedgerSpec]]


@dataclass(slots=True)
class Stored:
    """How a book stands in the API server."""

    # Empty while it has no ledger.
    version: str = ""
    position: int = 0
    failing_since: datetime | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Ledgers:
    def __init__(self, kube: Kube, shelf: Shelf, retry: Callable[[Place], None]) -> None:
        self._kube, self._shelf, self._retry = kube, shelf, retry
        self.stored: defaultdict[Place, Stored] = defaultdict(Stored)
        # The revisions that this process has stored, or needed, since the last expiry began.
        self._revisions: set[str] = set()

    async def load(self) -> None:
        """One that cannot be read is passed over, and is then never overwritten."""
        with tolerate(404):
            async for raw in self._each("binding"):
                try:
                    book = self._shelf.put(Book((ledger := _read(raw)).spec))
                except (JudgeguardError, ValueError) as error:
                    log.error("passing over JudgeLedger %s: %s", raw["metadata"]["name"], error)
                    continue
                self.stored[book.place] = Stored(ledger.metadata.resource_version, book.position)
            return
        raise KubeError(422, "there is no JudgeLedger CRD. Apply this release's crds/, or set crds.install")

    async def save(self, book: Book, change: Change | None = None) -> None:
        """Writes only news. The book takes a change once it is stored.

        An empty change leaves new usage for the book's turn, or a restart would write every ledger at once.
        """
        stored = self.stored[book.place]
        async with stored.lock:
            has_usage = not change and (book.position > stored.position or book.has_forgotten)
            is_behind = has_usage or book.is_moving or stored.failing_since
            if not (is_behind or change):
                return
            ledger = book.ledger()
            changed = await change(ledger) if change else ledger
            is_news = changed != ledger and (stored.version or changed.enforced or changed.usage)
            if is_behind or is_news:
                changed = await self._store(stored, changed)
                book.is_moving = book.has_forgotten = False
            if changed is not ledger:
                book.keep(changed)
                self._shelf.put(book)

    async def delete(self, book: Book) -> None:
        """The book is forgotten first, so that a binding which comes meanwhile starts a new one."""
        name = JudgeLedger.of("binding", book.ledger()).name
        async with self.stored[book.place].lock:
            self._shelf.remove(book)
            await self._kube.delete(kinds.LEDGERS, "", name)
            stored = self.stored[book.place]
            stored.version, stored.position = "", 0
        if self._shelf.get(*book.place) is None:
            del self.stored[book.place]

    async def archive(self, spec: JudgeLedgerSpec) -> None:
        with tolerate(409):
            await self._kube.create(kinds.LEDGERS, JudgeLedger.of("archive", spec).compact())

    async def keep_revision(self, configuration: Configuration, now: str) -> None:
        ledger = JudgeLedger.of("revision", JudgeLedgerSpec(as_of=now, configuration=configuration.canonical()))
        if ledger.name not in self._revisions:
            with tolerate(409):
                await self._kube.create(kinds.LEDGERS, ledger.compact())
            self._revisions.add(ledger.name)

    def begin_expiry(self) -> None:
        self._revisions.clear()

    async def expire(self, before: str, digests: set[str] | None) -> None:
        """Archives from before then, and revisions that neither they nor bindings' `digests`, if known, refer to."""
        needed = set(map(revision_ledger_name, digests or ()))
        async for archive in (_read(raw) async for raw in self._each("archive")):
            if archive.spec.as_of < before:
                await self._kube.delete(kinds.LEDGERS, "", archive.name)
            else:
                needed.update(revision_ledger_name(span.digest) for span in archive.spec.enforced)
        if digests is None:
            return
        async for metadata in (raw["metadata"] async for raw in self._each("revision", metadata_only=True)):
            name = metadata["name"]
            if metadata["creationTimestamp"] < before and name not in needed and name not in self._revisions:
                await self._kube.delete(kinds.LEDGERS, "", name)

    def _each(self, part: Part, *, metadata_only: bool = False) -> AsyncIterator[Json]:
        return self._kube.each(kinds.LEDGERS, labels=f"{names.LEDGER_LABEL}={part}", metadata_only=metadata_only)

    async def _store(self, stored: Stored, spec: JudgeLedgerSpec) -> JudgeLedgerSpec:
        now = clock.now()
        spec = spec.model_copy(update={"as_of": clock.stamp(now)})
        try:
            stored.version = await self._overwrite(JudgeLedger.of("binding", spec), stored.version)
        except KubeError:
            # The write may have taken effect, and the next one puts that right.
            stored.failing_since = stored.failing_since or now
            self._retry((spec.namespace, spec.binding))
            raise
        stored.position, stored.failing_since = spec.counted.position, None
        return spec

    async def _overwrite(self, ledger: JudgeLedger, version: str) -> str:
        with tolerate(404, 409):
            return await self._write(ledger, version)
        # A write that seemed to fail took effect, or someone has labelled it, or deleted it.
        raw = await self._kube.get(kinds.LEDGERS, "", ledger.name)
        if raw and _read(raw).spec.counted.position > ledger.spec.counted.position:
            raise KubeError(422, f"JudgeLedger {ledger.name} is ahead of this operator. Restart the operator's pods")
        return await self._write(ledger, raw["metadata"]["resourceVersion"] if raw else "")

    async def _write(self, ledger: JudgeLedger, version: str) -> str:
        body = ledger.compact()
        body["metadata"] |= {"resourceVersion": version} if version else {}
        # An empty entry stops the API server's tracking of fields, which would more than double what etcd holds.
        body["metadata"]["managedFields"] = [{}]
        stored = await (self._kube.replace if version else self._kube.create)(kinds.LEDGERS, body)
        return str(stored["metadata"]["resourceVersion"])


def _read(raw: Json) -> JudgeLedger:
    try:
        return JudgeLedger.from_stored(raw)
    except ValidationError as error:
        message = f"JudgeLedger {raw['metadata']['name']} is unreadable: {'; '.join(describe(error))}"
        raise KubeError(422, message) from error
