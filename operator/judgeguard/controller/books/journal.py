"""Makes reports durable, those of all bindings in one write, so that ledgers can be written at leisure.

A page of the journal is a ConfigMap, named for the number of its first posting. Only one writer can create it, so even
two leaders at once agree on the order. A page is deleted once the ledgers hold all of it.
"""

import asyncio
import base64
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from judgeguard.accounting import periods
from judgeguard.accounting.book import Place
from judgeguard.accounting.postings import Posting
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, KubeError, tolerate
from judgeguard.protocol.packing import deflate, inflate

log = logging.getLogger(__name__)
PREFIX = f"{names.RUN_PREFIX}journal-"
FILE = "postings.jsonl.gz"
# Before packing, so that a page fits its ConfigMap whatever it holds.
MAX_PAGE_BYTES = 900_000
# A sidecar waits for its answer, so a longer pause means fewer and larger reports. The longest is well under the 5 s
# after which a sidecar that holds calls for its budget gives up.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 2.0
REPORTS_A_SECOND = 300
# Postings that are booked and answered before admission gets its turn.
SLICE = 10
NO_LONGER = "this replica no longer leads"


class Journal:
    def __init__(self, kube: Kube, namespace: str, book: Callable[[int, Posting], None]) -> None:
        self._kube, self._namespace, self._book = kube, namespace, book
        self._next, self._stopped = 1, False
        self._waiting: deque[tuple[bytes, Posting, asyncio.Future[None]]] = deque()
        self._arrived = asyncio.Event()
        # By the name of each page, the last position of each binding in it.
        self._pages: dict[str, dict[Place, int]] = {}

    async def replay(self, after: int) -> None:
        """`after` is the greatest position in any ledger, which the journal's numbers must never go back behind."""
        pages = self._kube.each(kinds.CONFIG_MAPS, self._namespace, labels=names.JOURNAL_LABEL)
        ours = [page async for page in pages if page["metadata"]["name"].startswith(PREFIX)]
        for page in sorted(ours, key=lambda page: page["metadata"]["name"]):
            await self._read(page)
        self._next = max(self._next, after + 1)

    async def append(self, posting: Posting) -> None:
        """Returns once it is stored and booked."""
        line = posting.model_dump_json(exclude_defaults=True).encode()
        if len(line) > MAX_PAGE_BYTES:
            entry = posting.entry.model_copy(update={"breakdown": periods.by_purpose(posting.entry.breakdown)})
            posting = posting.model_copy(update={"entry": entry})
            line = posting.model_dump_json(exclude_defaults=True).encode()
        if self._stopped:
            raise KubeError(0, NO_LONGER)
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append((line, posting, stored))
        self._arrived.set()
        await stored

    async def run(self) -> None:
        try:
            while True:
                await self._arrived.wait()
                self._arrived.clear()
                count = await self.flush()
                await asyncio.sleep(min(max(count / REPORTS_A_SECOND, SHORTEST_PAUSE), LONGEST_PAUSE))
        finally:
            self._stopped = True
            self._refuse(len(self._waiting), KubeError(0, NO_LONGER))

    async def flush(self) -> int:
        """Answers for the postings that wait now, and returns how many they were."""
        count = left = len(self._waiting)
        while left > 0:
            left -= await self._write_page()
        return count

    async def trim(self, stored: Callable[[Place], float]) -> None:
        """`stored` gives the position up to which a binding's ledger needs the journal no longer."""
        for name, last in list(self._pages.items()):
            while last and stored(place := next(reversed(last))) >= last[place]:
                del last[place]
            if not last:
                with suppress(KubeError):
                    await self._kube.delete(kinds.CONFIG_MAPS, self._namespace, name)
                    del self._pages[name]

    async def _write_page(self) -> int:
        """Returns how many postings it has answered for."""
        lines, size = list[bytes](), 0
        for line, _, _ in self._waiting:
            size += len(line) + 1
            if size > MAX_PAGE_BYTES and lines:
                break
            lines.append(line)
        try:
            data = await asyncio.to_thread(deflate, b"\n".join(lines))
            first = await self._create(data)
        except KubeError as error:
            log.warning("could not write the journal: %s", error)
            self._refuse(len(lines), error)
            return len(lines)
        last: dict[Place, int] = {}
        for position in range(first, first + len(lines)):
            _, posting, stored = self._waiting.popleft()
            if not stored.done():
                stored.set_result(None)
            await self._post(position, posting, last)
        self._pages[_name(first)] = last
        return len(lines)

    async def _create(self, data: bytes) -> int:
        """Returns the position of its first posting."""
        while True:
            metadata = {
                "name": _name(self._next),
                "namespace": self._namespace,
                "labels": {names.JOURNAL_LABEL: "true"},
            }
            body = {"metadata": metadata, "immutable": True, "binaryData": {FILE: base64.b64encode(data).decode()}}
            with tolerate(409):
                await self._kube.create(kinds.CONFIG_MAPS, body)
                return self._next
            # It is from a write of ours that seemed to fail, or from the last leader's last moment.
            if page := await self._kube.get(kinds.CONFIG_MAPS, self._namespace, _name(self._next)):
                await self._read(page)

    async def _read(self, page: Json) -> None:
        name, last = page["metadata"]["name"], dict[Place, int]()
        lines = inflate(base64.b64decode(page["binaryData"][FILE]), f"the postings of {name}").split(b"\n")
        for position, line in enumerate(lines, start=int(name.removeprefix(PREFIX))):
            await self._post(position, line, last)
        self._pages[name] = last

    async def _post(self, position: int, given: Posting | bytes, last: dict[Place, int]) -> None:
        self._next = max(self._next, position + 1)
        try:
            posting = Posting.model_validate_json(given) if isinstance(given, bytes) else given
            last[posting.namespace, posting.binding] = position
            self._book(position, posting)
        except Exception:
            # It would otherwise end every leader that reads this page.
            log.exception("posting %d of the journal cannot be booked", position)
        if position % SLICE == 0:
            await asyncio.sleep(0)

    def _refuse(self, count: int, error: KubeError) -> None:
        for _ in range(count):
            if not (stored := self._waiting.popleft()[2]).done():
                stored.set_exception(error)


def _name(position: int) -> str:
    return f"{PREFIX}{position:016}"
