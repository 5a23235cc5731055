"""What the cluster's books say was spent."""

from datetime import datetime

from judgeguard.accounting.chargeback import LABEL, Chargeback, charge
from judgeguard.api.errors import InputError
from judgeguard.changes.ledgers import STATUS_ONLY, read_ledgers
from judgeguard.kube.connection import Connection


def read_bill(
    cluster: Connection, namespace: str, binding: str | None, *, period: str, by: list[str], now: datetime
) -> Chargeback:
    by_label = any(key.startswith(LABEL) for key in by)
    ledgers = read_ledgers(cluster, namespace, with_labels=by_label)
    chosen = [ledger for ledger in ledgers.specs if binding in (None, ledger.binding)]
    if binding and not chosen:
        others = ", ".join(ledger.binding for ledger in ledgers.specs) or "none"
        raise InputError(f"there is no JudgeBinding {binding} in namespace {namespace}; there are: {others}")
    bill = charge(chosen, period, by, now)
    # A status has all of its own binding's sums.
    if not ledgers.are_stored and (by_label or not binding):
        labels = ", and labels are those of today" if by_label else ""
        bill.warnings.append(f"{STATUS_ONLY}: deleted bindings are missing{labels}.")
    return bill
