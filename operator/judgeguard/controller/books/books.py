"""Keeps every binding's book: in memory at once, in the journal before a report is answered, in its ledger soon."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from math import inf

from judgeguard import clock
from judgeguard.accounting import budgets, enforcement, evaluations, periods, postings
from judgeguard.accounting.book import Book
from judgeguard.accounting.postings import Posting
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.ledger import JudgeLedgerSpec
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.binding import JudgeBindingStatus
from judgeguard.controller import spends
from judgeguard.controller.books import summaries
from judgeguard.controller.books.journal import Journal, Place
from judgeguard.controller.books.ledgers import Ledgers
from judgeguard.controller.books.pacer import Pacer
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.triggers import SETTLE
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError
from judgeguard.protocol.reports import Receipt, Report, Sender

log = logging.getLogger(__name__)
RETENTION_DAYS = 400
EXPIRY_SECONDS = 6 * 3600
TRIM_SECONDS = 2
# A book whose ledger has failed for so long takes no more reports, or the journal would grow without end. Its sidecars
# add up their usage meanwhile.
FAILING_SECONDS = 600
Change = Callable[[JudgeLedgerSpec], JudgeLedgerSpec]


class Books:
    def __init__(self, cluster: Cluster, namespace: str, retention_days: float = RETENTION_DAYS) -> None:
        """`namespace` is the operator's own."""
        self._cluster, self._store, self._retention = cluster, cluster.store, timedelta(days=retention_days)
        self._journal = Journal(cluster.kube, namespace, self._post)
        self._ledgers, self._pacer = Ledgers(cluster.kube), Pacer()
        self._opening: asyncio.Task[None] | None = None
        self._is_open = False
        self._locks: defaultdict[Place, asyncio.Lock] = defaultdict(asyncio.Lock)
        # For each ledger, its position as stored, and a hash of the facts that it was last compared with.
        self._positions: dict[Place, int] = {}
        self._recorded: dict[Place, int] = {}
        self._failing_since: dict[Place, datetime] = {}

    async def open(self) -> None:
        """Once the store is listed. Those who wait together share one attempt, and its failure."""
        if not self._is_open:
            if self._opening is None or self._opening.done():
                self._opening = asyncio.create_task(self._load())
            await self._opening

    async def run(self) -> None:
        while not self._is_open:
            try:
                await self.open()
            except KubeError as error:
                log.warning("could not read the ledgers: %s", error)
                await asyncio.sleep(2)
        async with asyncio.TaskGroup() as tasks:
            for work in (self._journal.run(), self._pacer.run(self.write), self._keep_trimming(), self._keep_expiring()):
                tasks.create_task(work)

    def labels_of(self, namespace: str, pod: str, uid: str) -> dict[str, str] | None:
        view = self._store.pods.get(namespace, pod)
        return view.labels if view and view.uid == uid and not view.finished else None

    async def take(self, name: str, sender: Sender, report: Report) -> Receipt | None:
        """There is no receipt for a binding that is gone, and a refusal would only keep its last pods from exiting."""
        if not self._is_open:
            raise KubeError(0, "the ledgers are still being read")
        place, now = (sender.namespace, name), clock.now()
        binding = self._store.bindings.get(*place)
        if (book := self._book_of(binding) if binding else self._store.book(*place)) is None:
            if await self._cluster.kube.exists(kinds.BINDINGS, *place):
                raise KubeError(0, f"JudgeBinding {name} has not been seen yet")
            return None
        if not book.sidecars.has_counted(sender.uid, report.instance, report.sequence):
            if (now - self._failing_since.get(place, now)).total_seconds() > FAILING_SECONDS:
                raise KubeError(0, f"the ledger of {name} cannot be written; see the operator's log")
            await self._journal.append(book.posting(binding, sender, report, now))
        return book.receipt(binding, clock.now()) if binding else None

    def shown(self, binding: JudgeBinding, now: datetime) -> JudgeBinding:
        """With all that is counted so far, and every sidecar, in its status."""
        if not self._is_open:
            return binding
        return binding.model_copy(update={"status": self._book_of(binding).shown_in(binding, now)})

    def forget_sidecars(self, binding: JudgeBinding, running: set[str], now: datetime) -> bool:
        """Those of pods that have been gone for a while. Returns whether others are still remembered."""
        sidecars = self._book_of(binding).sidecars
        if sidecars.forget_all_but(running, now):
            self._pacer.add((binding.namespace, binding.name))
        return sidecars.remembers_the_gone

    async def record(self, binding: JudgeBinding, now: datetime) -> None:
        """Stores what its status says is enforced, and what it owes for evaluation Jobs."""
        await self.open()
        book, spec, status = self._book_of(binding), binding.spec, binding.status
        facts = {"traffic": spec.traffic, "budget": spec.budget, "enforcing_since": status.enforcing_since}
        trials = {trial.id for trial in status.shadows}
        await self._record(book, status, facts | {"deleted_at": None}, trials, now)
        async with self._locks[binding.namespace, binding.name]:
            for other in spends.forget_gone(self._store, binding.namespace):
                self._pacer.add((other.namespace, other.binding))
            dues = spends.dues(self._store, binding)
            if evaluations.counted(book, dues) != book.jobs:
                book.advance_to(now, spec.budget)
                await self._save(book, lambda ledger: evaluations.charge(book, ledger, dues))

    async def close(self, key: Key, now: datetime) -> None:
        """For a binding that the store does not have."""
        await self.open()
        book = self._store.book(key.namespace, key.name)
        # It may exist, unseen so far or unreadable.
        if book and not book.closed and not await self._cluster.kube.exists(kinds.BINDINGS, key.namespace, key.name):
            await self._record(book, JudgeBindingStatus(), {"deleted_at": clock.stamp(now)}, set(), now)

    async def write(self, place: Place) -> None:
        """The ledger, and then the summary."""
        if (book := self._store.book(*place)) is None:
            return
        async with self._locks[place]:
            await self._save(book)
        if binding := self._store.bindings.get(*place):
            shown = summaries.shortened(book.shown_in(binding, clock.now()))
            await self._cluster.set_status(self._store.bindings, binding, summaries.with_summary(binding.status, shown))

    async def trim(self) -> None:
        await self._journal.trim(lambda place: self._positions.get(place, 0) if self._store.book(*place) else inf)

    async def expire(self, now: datetime) -> None:
        before, digests = clock.stamp(now - self._retention), set[str]()
        self._ledgers.begin_expiry()
        for book in [book for books in self._store.books.values() for book in books.values()]:
            place = book.namespace, book.binding
            async with self._locks[place]:
                ledger = book.ledger()
                kept = enforcement.without_ended(ledger, before).model_copy(update={"usage": periods.since(ledger.usage, before)})
                if ledger.deleted_at and ledger.as_of < before and not self._store.bindings.get(*place):
                    await self._ledgers.delete(ledger)
                    self._drop(place)
                    continue
                if kept != ledger:
                    book.keep(kept)
                    self._pacer.add(place)
            digests.update(span.digest for span in kept.enforced)
            await asyncio.sleep(0)
        await self._ledgers.expire(before, digests)

    async def _load(self) -> None:
        self._store.books.clear()
        async for ledger in self._ledgers.of_bindings():
            self._positions[ledger.namespace, ledger.binding] = ledger.counted.position
            book = self._add(Book(ledger))
            if not (book.closed or self._store.bindings.get(book.namespace, book.binding)):
                self._cluster.queue.add(Key("binding", book.namespace, book.binding))
        for binding in self._store.bindings:
            book = self._book_of(binding)
            if binding.status.usage and binding.status.usage.as_of and book.as_of > binding.status.usage.as_of and book.position:
                # The last leader may have ended between the two writes.
                self._behind_in_status(book, binding)
        await self._journal.replay(after=max(self._positions.values(), default=0))
        self._is_open = True

    def _behind_in_status(self, book: Book, binding: JudgeBinding) -> None:
        usage, shown = binding.status.usage, book.shown_in(binding, clock.now()).usage
        if usage and shown and (usage.breakdown, usage.agent) != (shown.breakdown, shown.agent):
            self._pacer.add((book.namespace, book.binding))

    def _add(self, book: Book) -> Book:
        self._store.books.setdefault(book.namespace, {})[book.binding] = book
        return book

    def _drop(self, place: Place) -> None:
        namespace, name = place
        del self._store.books[namespace][name]
        if not self._store.books[namespace]:
            del self._store.books[namespace]
        for table in (self._positions, self._recorded, self._failing_since, self._locks):
            table.pop(place, None)

    def _book_of(self, binding: JudgeBinding) -> Book:
        labels = self._store.labels_of(binding.namespace)
        book = self._store.book(binding.namespace, binding.name) or self._add(Book.opened_for(binding, labels))
        book.labels = postings.labels_of(binding, labels) if labels else book.labels
        return book

    def _post(self, position: int, posting: Posting) -> None:
        place, queue = (posting.namespace, posting.binding), self._cluster.queue
        binding, key = self._store.bindings.get(*place), Key("binding", *place)
        if (book := self._store.book(*place)) is None:
            # Its binding went before its ledger was first written.
            book = self._add(Book(JudgeLedgerSpec(namespace=posting.namespace, binding=posting.binding, as_of="")))
            queue.add(key)
        budget = binding.spec.budget if binding else None
        before = budgets.level(budget, book.spent)
        if book.post(position, posting, binding.status.shadows if binding else []):
            queue.add_after(key, SETTLE)
        if (level := budgets.level(budget, book.spent)) != before:
            queue.add(key, urgent=level == "BudgetExhausted")
        if position > self._positions.get(place, 0):
            self._pacer.add(place)

    async def _record(
        self, book: Book, status: JudgeBindingStatus, facts: dict[str, object], trials: set[str], now: datetime
    ) -> None:
        place, stamp = (book.namespace, book.binding), clock.stamp(now)
        active = [(state.name, state.active_digest, state.active_since, state.mandate) for state in status.policies]
        seen = hash(repr((active, status.suspensions, facts, sorted(trials))))

        def revision_of(policy: str, digest: str) -> JudgeRevision | None:
            return self._store.revision(*names.home_of(policy, book.namespace), digest)

        if self._recorded.get(place) == seen:
            return
        async with self._locks[place]:
            ledger = book.ledger()
            book.trials = {id: tally for id, tally in book.trials.items() if id in trials}
            followed = enforcement.follow(ledger, status, revision_of, stamp).model_copy(update=facts)
            # All at once, as a revision may be pruned while an earlier one is being stored.
            added = {(span.policy, span.digest) for span in followed.enforced if span not in ledger.enforced}
            for revision in list(filter(None, (revision_of(*each) for each in added))):
                await self._ledgers.keep_revision(revision.spec.configuration, stamp)
            followed, archive = enforcement.split(followed)
            if archive:
                await self._ledgers.archive(archive)
            followed = followed.model_copy(update={"counted": ledger.counted.model_copy(update={"trials": [t for t in ledger.counted.trials if t.id in trials]})})
            if place in self._positions:
                is_news = followed != ledger
            else:
                is_news = bool(followed.enforced or followed.usage or followed.counted != JudgeLedgerSpec(as_of="").counted)
            if is_news:
                await self._store_ledger(book, followed)
            else:
                book.keep(followed)
            self._recorded[place] = seen

    async def _save(self, book: Book, change: Change = lambda ledger: ledger) -> None:
        await self._store_ledger(book, change(book.ledger()))

    async def _store_ledger(self, book: Book, ledger: JudgeLedgerSpec) -> None:
        """Under the book's lock. The book takes a change only once it is stored."""
        place, now = (book.namespace, book.binding), clock.now()
        ledger = ledger.model_copy(update={"as_of": clock.stamp(now)})
        try:
            await self._ledgers.save(ledger)
        except KubeError:
            # The write may have taken effect, and the next one puts that right.
            self._failing_since.setdefault(place, now)
            self._pacer.add(place)
            raise
        book.keep(ledger)
        self._positions[place] = ledger.counted.position
        self._failing_since.pop(place, None)

    async def _keep_trimming(self) -> None:
        while True:
            await asyncio.sleep(TRIM_SECONDS)
            await self.trim()

    async def _keep_expiring(self) -> None:
        # Not at once, when the leader has everything else to do, but soon enough for one that is often restarted.
        await asyncio.sleep(FAILING_SECONDS)
        while True:
            with suppress(KubeError):
                await self.expire(clock.now())
            await asyncio.sleep(EXPIRY_SECONDS)
