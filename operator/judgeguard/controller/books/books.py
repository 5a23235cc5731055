"""Keeps every binding's book: in memory at once, in the journal before a report is answered, in its ledger soon."""

import asyncio
import logging
from collections import defaultdict
from datetime import datetime, timedelta
from math import inf

from judgeguard import clock
from judgeguard.accounting import budgets, postings, sidecar_states
from judgeguard.accounting.book import Book, Place
from judgeguard.accounting.postings import Posting
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.ledger import RETENTION_DAYS, JudgeLedgerSpec
from judgeguard.api.status.binding import JudgeBindingStatus
from judgeguard.controller import spends
from judgeguard.controller.books import retention, summaries
from judgeguard.controller.books.catch_up import CatchUp
from judgeguard.controller.books.journal import Journal
from judgeguard.controller.books.ledgers import Ledgers
from judgeguard.controller.books.pacer import Pacer
from judgeguard.controller.books.parked import Parked
from judgeguard.controller.books.recorder import Recorder
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.triggers import POD_SETTLE, SETTLE
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError
from judgeguard.protocol.reports import Receipt, Report, Sender

log = logging.getLogger(__name__)
# In seconds. The first expiry waits until a new leader has done all else, but comes in a life of any length.
FIRST_EXPIRY, NEXT_EXPIRY = 600, 6 * 3600
TRIM_SECONDS = 2
# How often a closed book looks whether its Jobs are gone, whose names may then be used again.
JOBS_SECONDS = 300
# A book whose ledger has failed for so long takes no more reports, or the journal would grow without end. Its sidecars
# add up their usage meanwhile.
FAILING = timedelta(minutes=10)


class Books:
    def __init__(self, cluster: Cluster, namespace: str, retention_days: float = RETENTION_DAYS) -> None:
        """`namespace` is the operator's own."""
        self._cluster, self._store, self._retention = cluster, cluster.store, timedelta(days=retention_days)
        self._journal, self._pacer = Journal(cluster.kube, namespace, self._post), Pacer()
        self._ledgers = Ledgers(cluster.kube, cluster.store.books, self._pacer.add)
        self._recorder = Recorder(cluster.store, self._ledgers)
        self._parked = Parked(cluster.kube, namespace, lambda each: self._take(each.binding, each.sender, each.report))
        self._catch_up = CatchUp()
        self._opening: asyncio.Task[None] | None = None
        self._is_open = False
        self._deferred: dict[Key, None] = {}
        self._status_locks: defaultdict[Place, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def open(self) -> None:
        """Once the store is listed. Those who wait together share one attempt, and its failure."""
        if not self._is_open:
            if self._opening is None or self._opening.done():
                self._opening = asyncio.create_task(self._load())
                self._opening.add_done_callback(self._resume)
            await self._opening

    def defer(self, key: Key) -> bool:
        """Whether the ledgers are being read, which can take a minute. If so, the key is queued again after that."""
        if is_opening := self._opening is not None and not self._opening.done():
            self._deferred[key] = None
        return is_opening

    async def run(self) -> None:
        while not self._is_open:
            try:
                await self.open()
            except KubeError as error:
                log.warning("could not read the ledgers: %s", error)
                await asyncio.sleep(2)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._journal.run())
            tasks.create_task(self._pacer.run(self.write))
            tasks.create_task(self._parked.run())
            tasks.create_task(self._keep_expiring())
            while True:
                await asyncio.sleep(TRIM_SECONDS)
                await self.trim()

    def labels_of(self, namespace: str, pod: str, uid: str) -> dict[str, str] | None:
        """Of that pod, while it is known to run."""
        view = self._store.pods.get(namespace, pod)
        return view.labels if view and view.uid == uid and not view.finished else None

    async def take(self, name: str, sender: Sender, report: Report) -> Receipt | None:
        """There is no receipt for a binding that is gone, and a refusal would only keep its last pods from exiting."""
        if not self._is_open:
            raise KubeError(0, "the ledgers are still being read")
        book = self._store.books.get(sender.namespace, name)
        if (
            book
            and report.sequence > 1
            and not book.sidecars.has_counted(sender.uid, report.instance, report.sequence - 1)
        ):
            # The one before it may be parked, and would not count after it.
            await self._parked.collect()
        book, binding = await self._take(name, sender, report), self._store.bindings.get(sender.namespace, name)
        if book is None or binding is None:
            return None
        pods = binding.status.pods
        await self._catch_up.wait(
            report.instance, shares_budget=bool(binding.spec.budget and pods and pods.guarded > 1)
        )
        return book.receipt(binding, clock.now())

    async def _take(self, name: str, sender: Sender, report: Report) -> Book | None:
        place, now = (sender.namespace, name), clock.now()
        binding = self._store.bindings.get(*place)
        if (book := self._book_of(binding) if binding else self._store.books.get(*place)) is None:
            if await self._cluster.kube.exists(kinds.BINDINGS, *place):
                raise KubeError(0, f"JudgeBinding {name} has not been seen yet")
            return None
        if not book.sidecars.has_counted(sender.uid, report.instance, report.sequence):
            if now - (self._ledgers.stored[place].failing_since or now) > FAILING:
                raise KubeError(0, f"the ledger of {name} cannot be written; see the operator's log")
            try:
                await self._journal.append(book.posting(binding, sender, report, now))
            except KubeError:
                self._catch_up.note_gap()
                raise
        return book

    def status_lock(self, key: Key) -> asyncio.Lock:
        """For a reconcile, whose write would otherwise lose to each new summary."""
        return self._status_locks[key.namespace, key.name]

    def shown(self, binding: JudgeBinding, now: datetime) -> JudgeBinding:
        """With all that is counted so far, and every sidecar, in its status."""
        # A summary says that the usage has moved, so none may be written before it has.
        if not self._is_open or (book := self._book_of(binding)).is_moving:
            return binding
        return binding.model_copy(update={"status": book.shown_in(binding, now)})

    async def set_status(self, binding: JudgeBinding, status: JudgeBindingStatus) -> None:
        """Given a status that follows from `shown`. A new summary alone is left for its turn."""
        place, table = (binding.namespace, binding.name), self._store.bindings
        stored = (table.get(*place) or binding).status
        if self._is_open and not self._book_of(binding).is_moving:
            status = summaries.shortened(status)
            if summaries.can_wait(stored, status):
                if summaries.is_behind(stored, status):
                    self._pacer.add(place)
                return
        await self._cluster.set_status(table, binding.model_copy(update={"status": stored}), status)

    async def record(self, binding: JudgeBinding, now: datetime) -> None:
        """Stores what its status says is enforced."""
        await self.open()
        await self._recorder.follow(self._book_of(binding), binding, now)

    async def tend(self, binding: JudgeBinding, now: datetime) -> None:
        """Besides `record`: charges its evaluation Jobs, and forgets the sidecars that are gone."""
        await self.record(binding, now)
        book = self._book_of(binding)
        await self._recorder.charge(book, spends.dues(self._store, book), now)
        self._forget_sidecars(book, now)

    async def close(self, key: Key, now: datetime, *, with_namespace: bool = False) -> None:
        """For a binding that the store does not have."""
        await self.open()
        if (book := self._store.books.get(key.namespace, key.name)) is None:
            return
        if not book.deleted_at:
            # It may exist, unseen so far or unreadable.
            if await self._cluster.kube.exists(kinds.BINDINGS, key.namespace, key.name):
                return
            await self._recorder.follow(book, None, now)
        await self._recorder.charge(book, [] if with_namespace else spends.dues(self._store, book), now)
        self._forget_sidecars(book, now)
        if book.jobs:
            self._cluster.queue.add_after(key, JOBS_SECONDS)

    async def write(self, place: Place) -> None:
        """The ledger, and then the summary."""
        if (book := self._store.books.get(*place)) is None:
            return
        await self._ledgers.save(book)
        if (lock := self._status_locks[place]).locked():
            self._pacer.add(place)
        elif binding := self._store.bindings.get(*place):
            async with lock:
                status = binding.status.with_summary(summaries.shortened(book.shown_in(binding, clock.now())))
                await self._cluster.set_status(self._store.bindings, binding, status)

    async def trim(self) -> None:
        stored = self._ledgers.stored
        await self._journal.trim(lambda place: stored[place].position if self._store.books.get(*place) else inf)

    async def expire(self, now: datetime) -> None:
        await retention.expire(self._store, self._ledgers, clock.stamp(now - self._retention))

    async def _load(self) -> None:
        await self._ledgers.load()
        for book in self._store.books:
            if (book.jobs or book.sidecars or not book.deleted_at) and not self._store.bindings.get(*book.place):
                self._cluster.queue.add(Key("binding", *book.place))
        for binding in self._store.bindings:
            self._book_of(binding)
        await self._journal.replay(after=max((each.position for each in self._ledgers.stored.values()), default=0))
        self._is_open = True

    def _resume(self, _: object) -> None:
        for key in self._deferred:
            self._cluster.queue.add(key)
        self._deferred.clear()

    def _book_of(self, binding: JudgeBinding) -> Book:
        shelf, labels = self._store.books, self._store.labels_of(binding.namespace)
        book = shelf.get(binding.namespace, binding.name) or shelf.put(Book.opened_for(binding, labels))
        book.labels = postings.labels_of(binding, labels) if labels else book.labels
        return book

    def _post(self, position: int, posting: Posting) -> None:
        place, queue = (posting.namespace, posting.binding), self._cluster.queue
        binding, key = self._store.bindings.get(*place), Key("binding", *place)
        if (book := self._store.books.get(*place)) is None:
            # Its binding went before its ledger was first written.
            book = self._store.books.put(Book(JudgeLedgerSpec(namespace=key.namespace, binding=key.name, as_of="")))
            queue.add(key)
        budget = binding.spec.budget if binding else None
        before = budgets.level(budget, book.spent)
        if book.post(position, posting, binding.status.shadows if binding else []):
            queue.add_after(key, SETTLE if posting.shadows else POD_SETTLE)
        if (level := budgets.level(budget, book.spent)) != before:
            queue.add(key, urgent=level == "BudgetExhausted")
        if position > self._ledgers.stored[place].position:
            self._pacer.add(place)

    def _forget_sidecars(self, book: Book, now: datetime) -> None:
        running = {s.pod_uid for s in book.sidecars if self.labels_of(book.namespace, s.pod, s.pod_uid) is not None}
        if book.forget_sidecars_but(running, now):
            self._pacer.add(book.place)
        if book.sidecars.remembers_the_gone:
            self._cluster.queue.add_after(Key("binding", *book.place), sidecar_states.REMEMBER_SECONDS / 2)

    async def _keep_expiring(self) -> None:
        wait = FIRST_EXPIRY
        while True:
            await asyncio.sleep(wait)
            try:
                await self.expire(clock.now())
                wait = NEXT_EXPIRY
            except KubeError as error:
                log.warning("could not apply the ledgers' retention: %s", error)
                wait = FIRST_EXPIRY
