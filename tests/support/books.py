"""Hands reports to the books, and keeps a book with no API server behind it."""

import asyncio
from collections import Counter

from judgeguard import clock
from judgeguard.accounting.book import Book
from judgeguard.api.ledger import JudgeLedger
from judgeguard.protocol.reports import Sender
from tests.support.objects import NOW, report

_SEQUENCES = Counter()


def next_report(pod, **fields):
    """Of a stored pod, with its sender."""
    metadata = pod["metadata"]
    sender = Sender(metadata["namespace"], metadata["name"], metadata["uid"], metadata["labels"], None)
    _SEQUENCES[sender.uid] += 1
    return sender, report(_SEQUENCES[sender.uid], **{"day": f"{clock.now():%Y-%m-%d}"} | fields)


async def take(books, *reports):
    """Each pair of a sender and its report, all at once. They get as far as the journal."""
    await books.open()
    taking = asyncio.gather(*(books.take("agent", *each) for each in reports))
    while not taking.done():
        await asyncio.sleep(0.001)
        await books._journal.flush()
    return taking.result()


class Account:
    """Stored and read again after every step, as if the operator had been restarted."""

    def __init__(self, binding, labels=None):
        self.binding, self.book = binding, Book.opened_for(binding, labels or {})

    def count(self, sender, report, now=NOW):
        posting = self.book.posting(self.binding, sender, report, now)
        posting = type(posting).model_validate_json(posting.model_dump_json(exclude_defaults=True))
        self.book.post(self.book.position + 1, posting, self.binding.status.shadows)
        labels, self.book = self.book.labels, Book(JudgeLedger.from_stored(self.stored()).spec)
        self.book.labels = labels
        return self

    def stored(self):
        return JudgeLedger.of("binding", self.book.ledger().model_copy(update={"as_of": "2026"})).compact()

    def receipt(self, now=NOW):
        return self.book.receipt(self.binding, now)

    @property
    def status(self):
        return self.book.shown_in(self.binding, NOW)

    def shown(self):
        return self.binding.model_copy(update={"status": self.status})
