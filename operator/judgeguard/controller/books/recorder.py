"""Puts into a ledger what no sidecar reports: what is enforced, and what evaluation Jobs cost."""

from datetime import datetime

from judgeguard import clock
from judgeguard.accounting import enforcement, evaluations
from judgeguard.accounting.book import Book
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.ledger import JudgeLedgerSpec
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.binding import JudgeBindingStatus
from judgeguard.controller.books.ledgers import Ledgers
from judgeguard.controller.runtime.store import Store


class Recorder:
    def __init__(self, store: Store, ledgers: Ledgers) -> None:
        self._store, self._ledgers = store, ledgers

    async def follow(self, book: Book, binding: JudgeBinding | None, now: datetime) -> None:
        """Given no binding, it ends all that was in force."""
        status, stamp = binding.status if binding else JudgeBindingStatus(), clock.stamp(now)
        facts: dict[str, object] = {"deleted_at": None if binding else stamp}
        if binding:
            spec = binding.spec
            facts |= {"traffic": spec.traffic, "budget": spec.budget, "enforcing_since": status.enforcing_since}
        trials = sorted(trial.id for trial in status.shadows)
        active = [(state.name, state.active_digest, state.active_since, state.mandate) for state in status.policies]

        async def change(ledger: JudgeLedgerSpec) -> JudgeLedgerSpec:
            if book.inherited and not binding:
                ledger = await self._followed(ledger, book.inherited, stamp)
            return (await self._followed(ledger, status, stamp)).model_copy(update=facts)

        # Most reconciles change none of this, and need not open the book.
        if (seen := hash(repr((active, status.suspensions, facts, trials)))) != book.followed:
            book.end_trials_but(trials)
            await self._ledgers.save(book, change)
            book.followed, book.inherited = seen, None

    async def charge(self, book: Book, dues: evaluations.Dues, now: datetime) -> None:
        async def change(ledger: JudgeLedgerSpec) -> JudgeLedgerSpec:
            return evaluations.charge(book, ledger, dues)

        if evaluations.counted(book, dues) != book.jobs:
            book.advance_to(now, book.budget)
            await self._ledgers.save(book, change)

    async def _followed(self, ledger: JudgeLedgerSpec, status: JudgeBindingStatus, now: str) -> JudgeLedgerSpec:
        def revision_of(policy: str, digest: str) -> JudgeRevision | None:
            return self._store.revision(*names.home_of(policy, ledger.namespace), digest)

        followed = enforcement.follow(ledger, status, revision_of, now)
        added = {(span.policy, span.digest) for span in followed.enforced if span not in ledger.enforced}
        # All are looked up first, as one may be pruned while another is being stored.
        for revision in [found for each in added if (found := revision_of(*each))]:
            await self._ledgers.keep_revision(revision.spec.configuration, now)
        followed, archive = enforcement.split(followed)
        if archive:
            await self._ledgers.archive(archive)
        return followed
