"""The books of bindings, living and deleted. Who may not read JudgeLedgers gets what bindings' status still holds."""

from collections.abc import Iterable
from typing import NamedTuple

from judgeguard import clock
from judgeguard.accounting import enforcement, periods, postings
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.configuration import Configuration
from judgeguard.api.ledger import JudgeLedger, JudgeLedgerSpec, revision_ledger_name
from judgeguard.api.revision import JudgeRevision
from judgeguard.kube import kinds
from judgeguard.kube.client import tolerate
from judgeguard.kube.connection import Connection

STATUS_ONLY = "JudgeLedgers cannot be read here, which takes the role judgeguard-auditor, so this is from status"


class Ledgers(NamedTuple):
    # One for each binding, with its archives.
    specs: list[JudgeLedgerSpec]
    # False if they are all made from status.
    are_stored: bool


def read_ledgers(
    cluster: Connection, namespace: str, *, revisions: Iterable[JudgeRevision] = (), with_labels: bool = False
) -> Ledgers:
    """Of that namespace, or of all. `revisions` and `with_labels` fill in what is only in status."""
    stored, now = _stored(cluster, namespace), clock.stamp(clock.now())
    found = {(each.spec.namespace, each.spec.binding): each.spec for each in stored or () if each.part == "binding"}
    kept = {(each.namespace, each.spec.policy, each.spec.digest): each for each in revisions}
    labels: dict[str, dict[str, str]] = {}

    def followed(ledger: JudgeLedgerSpec, binding: JudgeBinding) -> JudgeLedgerSpec:
        """Status is written first."""
        ledger = enforcement.follow(
            ledger, binding.status, lambda name, digest: kept.get((*names.home_of(name, ledger.namespace), digest)), now
        )
        facts = {"traffic": binding.spec.traffic, "budget": binding.spec.budget, "deleted_at": None}
        return ledger.model_copy(update=facts | {"enforcing_since": binding.status.enforcing_since})

    for binding in cluster.all(JudgeBinding, namespace):
        if (ledger := found.get((binding.namespace, binding.name))) is None:
            if with_labels and binding.namespace not in labels:
                labels[binding.namespace] = cluster.labels_of(binding.namespace) or {}
            ledger = _from_status(binding, labels.get(binding.namespace, {}))
        found[binding.namespace, binding.name] = followed(ledger, binding)
    for archive in (each.spec for each in stored or () if each.part == "archive"):
        place = archive.namespace, archive.binding
        found[place] = enforcement.joined(archive, found.get(place, archive))
    return Ledgers([found[place] for place in sorted(found)], stored is not None)


def read_configuration(cluster: Connection, digest: str) -> Configuration | None:
    """Of a revision that was in force, even if its JudgeRevision is gone."""
    with tolerate(403):
        if raw := cluster.get(kinds.LEDGERS, "", revision_ledger_name(digest)):
            return Configuration.from_stored(JudgeLedger.from_stored(raw).spec.configuration or {})
    return None


def _stored(cluster: Connection, namespace: str) -> list[JudgeLedger] | None:
    labels = f"{names.NAMESPACE_LABEL}={namespace}" if namespace else names.NAMESPACE_LABEL
    # An operator of 0.1.0 has no such kind.
    with tolerate(403, 404):
        return list(map(JudgeLedger.from_stored, cluster.items(kinds.LEDGERS, labels=labels)))
    return None


def _from_status(binding: JudgeBinding, namespace_labels: dict[str, str]) -> JudgeLedgerSpec:
    usage = binding.status.usage
    return JudgeLedgerSpec(
        namespace=binding.namespace,
        binding=binding.name,
        as_of=(usage and usage.as_of) or "",
        period=usage.period if usage else "",
        usage=periods.entries_of(usage, **postings.labels_of(binding, namespace_labels)) if usage else [],
    )
