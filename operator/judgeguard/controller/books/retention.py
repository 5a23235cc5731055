"""Forgets what is older than the retention."""

import asyncio
import logging

from judgeguard.accounting import enforcement, periods
from judgeguard.api.ledger import JudgeLedgerSpec
from judgeguard.controller.books.ledgers import Ledgers
from judgeguard.controller.runtime.store import Store

log = logging.getLogger(__name__)


async def expire(store: Store, ledgers: Ledgers, before: str) -> None:
    async def shorten(ledger: JudgeLedgerSpec) -> JudgeLedgerSpec:
        usage = periods.since(ledger.usage, before)
        kept = enforcement.without_ended(ledger, before).model_copy(update={"usage": usage})
        digests.update(span.digest for span in kept.enforced)
        return kept

    digests: set[str] = set()
    is_whole = True
    ledgers.begin_expiry()
    for book in store.books:
        try:
            if book.deleted_at and book.deleted_at < before and not store.bindings.get(*book.place):
                await ledgers.delete(book)
            else:
                await ledgers.save(book, shorten)
        except Exception as error:
            log.warning("could not apply the retention to the ledger of %s/%s: %s", *book.place, error)
            is_whole = False
        await asyncio.sleep(0)
    await ledgers.expire(before, digests if is_whole else None)
