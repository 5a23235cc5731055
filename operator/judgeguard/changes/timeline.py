"""A policy's revisions, each joined to its approvals and to its times in force."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from judgeguard.accounting import enforcement
from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import Model
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.configuration import Configuration
from judgeguard.api.errors import InputError
from judgeguard.api.ledger import Enforcement, JudgeLedgerSpec
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.authors import Change
from judgeguard.api.status.suspension import SuspensionSpan
from judgeguard.changes.ledgers import read_configuration, read_ledgers
from judgeguard.changes.revisions import newest_first, stand_ins
from judgeguard.kube.connection import Connection


class ActiveSpan(Model):
    binding: str
    since: str | None
    # None while it is active.
    until: str | None
    approved_by: list[str]


class HistoryEntry(NamedTuple):
    digest: str
    # None once it is pruned: ledgers remember it for longer.
    revision: JudgeRevision | None
    before: JudgeRevision | None
    approvals: list[JudgeApproval]
    spans: list[ActiveSpan]
    # The gate that holds it, by binding.
    waiting: dict[str, str | None]
    # Those that overlap its times in force, each with its binding.
    suspensions: list[tuple[str, SuspensionSpan]]
    # Of one that is pruned, as far as a ledger has them.
    configuration: Configuration | None = None
    recorded: Enforcement | None = None

    @property
    def changes(self) -> list[Change]:
        """The edits that led to it. A revision also notes later ones, which were thrown away if it is current again."""
        made = self.revision.metadata.creation_timestamp if self.revision else None
        changes = self.revision.status.changes if self.revision else []
        # The first led to it, even if the operator's clock was ahead of the API server's.
        return [change for change in changes if not made or change.time <= max(made, changes[0].time)]

    @property
    def approvers(self) -> list[str]:
        """A binding's record of them outlasts a deleted JudgeApproval."""
        recorded = {user for span in self.spans for user in span.approved_by}
        return sorted(recorded.union(filter(None, (approval.spec.approver for approval in self.approvals))))


class _Records(NamedTuple):
    revisions: list[JudgeRevision]
    approvals: list[JudgeApproval]
    bindings: list[JudgeBinding]
    ledgers: list[JudgeLedgerSpec]
    configuration: Callable[[str], Configuration | None]


def history(cluster: Connection, policy: str | None) -> dict[str, list[HistoryEntry]]:
    """By policy. With none, of all those in the namespace."""
    namespace = cluster.namespace
    home, own_name = names.home_of(policy or "")
    if home:
        raise InputError(f"{policy} has its history in its own namespace; see: judgeguard history {own_name} -n {home}")
    revisions = newest_first(cluster.all(JudgeRevision, namespace))
    approvals, bindings = cluster.all(JudgeApproval, namespace), cluster.all(JudgeBinding, namespace)
    mandates = stand_ins(cluster, namespace)
    ledgers = read_ledgers(cluster, namespace, revisions=revisions).specs + list(map(_ledger_of, mandates))
    enforced = {span.policy for ledger in ledgers for span in ledger.enforced if not names.is_mandated(span.policy)}
    known = sorted(
        enforced | {r.spec.policy for r in revisions} | {p.name for p in cluster.all(JudgePolicy, namespace)}
    )
    if policy and policy not in known:
        raise InputError(f"there is no policy {policy} in {namespace}; there are: {', '.join(known) or 'none'}")
    records = _Records(revisions, approvals, bindings + mandates, ledgers, partial(read_configuration, cluster))
    return {name: _timeline(name, records) for name in ([policy] if policy else known)}


def _ledger_of(stand_in: JudgeBinding) -> JudgeLedgerSpec:
    empty = JudgeLedgerSpec(namespace=stand_in.namespace, binding=stand_in.name, as_of="")
    return enforcement.follow(empty, stand_in.status, lambda *_: None, "")


def _timeline(policy: str, records: _Records) -> list[HistoryEntry]:
    """Newest first, with pruned revisions last."""
    own = [revision for revision in records.revisions if revision.spec.policy == policy]
    spans = [(ledger.binding, span) for ledger in records.ledgers for span in ledger.enforced if span.policy == policy]
    spans.sort(key=lambda pair: (pair[1].since, pair[1].until or "9"), reverse=True)
    states = {binding.name: binding.status.policy(policy) for binding in records.bindings}

    def entry(digest: str, revision: JudgeRevision | None = None, before: JudgeRevision | None = None) -> HistoryEntry:
        active = [
            ActiveSpan(binding=binding, since=span.since, until=span.until, approved_by=span.approved_by)
            for binding, span in spans
            if span.digest == digest
        ]
        return HistoryEntry(
            digest,
            revision,
            before,
            [each for each in records.approvals if (each.spec.policy, each.spec.digest) == (policy, digest)],
            active,
            {binding: state.gate for binding, state in states.items() if state.candidate_digest == digest},
            _suspensions(policy, records.ledgers, active),
        )

    kept = [entry(r.spec.digest, r, before) for r, before in zip(own, [*own[1:], None], strict=False)]
    pruned = {span.digest: span for _, span in spans if all(span.digest != each.digest for each in kept)}
    return kept + [
        entry(digest)._replace(configuration=records.configuration(digest), recorded=span)
        for digest, span in pruned.items()
    ]


def _suspensions(
    policy: str, ledgers: list[JudgeLedgerSpec], spans: list[ActiveSpan]
) -> list[tuple[str, SuspensionSpan]]:
    def overlaps(span: ActiveSpan, suspension: SuspensionSpan) -> bool:
        return (span.since or "") <= suspension.until and (span.until is None or suspension.since <= span.until)

    return [
        (ledger.binding, suspension)
        for ledger in ledgers
        for suspension in reversed(ledger.suspensions)
        if suspension.policy == policy and any(s.binding == ledger.binding and overlaps(s, suspension) for s in spans)
    ]
