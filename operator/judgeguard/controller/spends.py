"""What a namespace's evaluation Jobs have spent, and who still owes for it."""

from collections.abc import Collection

from judgeguard.accounting import evaluations
from judgeguard.accounting.book import Book
from judgeguard.api import names
from judgeguard.api.status.usage import UsageRow
from judgeguard.controller.runtime.store import Store
from judgeguard.kube.binding_table import policy_names
from judgeguard.protocol.reports import JobSpend


def dues(store: Store, book: Book) -> evaluations.Dues:
    """Each Job that its binding may have to pay for, or has paid for."""
    namespace, binding = book.namespace, store.bindings.get(*book.place)
    totals = _totals(store, namespace, policy_names(binding) if binding else ())
    if book.jobs.keys() - totals.keys():
        # It has dropped a policy, or the Job's reports are gone.
        totals = _totals(store, namespace, None)
    return [
        (spend, _owed(store, namespace, spend) if store.payer(namespace, spend.row.policy) is binding else None)
        for spend in totals.values()
    ]


def is_counted(store: Store, namespace: str, spend: JobSpend) -> bool:
    totals = _totals(store, namespace, [spend.row.policy]).values()
    return not any(_owed(store, namespace, total) for total in totals if total.job == spend.job)


def _owed(store: Store, namespace: str, spend: JobSpend) -> UsageRow | None:
    payer = store.payer(namespace, spend.row.policy)
    return evaluations.owed(spend, payer, store.books.counting(namespace, spend.key))


def _totals(store: Store, namespace: str, policies: Collection[str] | None) -> dict[str, JobSpend]:
    """Of those policies, or of all."""
    tags = [{}] if policies is None else [{names.POLICY_LABEL: policy} for policy in policies]
    reported = (view.spend for each in tags for view in store.config_maps.having(namespace, each) if view.spend)
    revisions = (revision for each in tags for revision in store.revisions.having(namespace, each))
    return evaluations.by_job(reported, (run for revision in revisions for run in revision.status.runs()))
