"""A policy's revisions, each joined to its approvals and to its times in force."""

from collections.abc import Iterator
from typing import NamedTuple

from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import Model
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.suspension import SuspensionSpan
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
    # None once it is pruned: bindings remember a digest for longer.
    revision: JudgeRevision | None
    before: JudgeRevision | None
    approvals: list[JudgeApproval]
    spans: list[ActiveSpan]
    # The gate that holds it, by binding.
    waiting: dict[str, str | None]
    # Those that overlap its times in force, each with its binding.
    suspensions: list[tuple[str, SuspensionSpan]]

    @property
    def approvers(self) -> list[str]:
        """A binding's record of them outlasts a deleted JudgeApproval."""
        recorded = {user for span in self.spans for user in span.approved_by}
        return sorted(recorded.union(filter(None, (approval.spec.approver for approval in self.approvals))))


def history(cluster: Connection, policy: str | None) -> dict[str, list[HistoryEntry]]:
    """By policy. With none, of all those in the namespace."""
    namespace = cluster.namespace
    home, own_name = names.home_of(policy or "")
    if home:
        raise InputError(f"{policy} has its history in its own namespace; see: judgeguard history {own_name} -n {home}")
    revisions = newest_first(cluster.all(JudgeRevision, namespace))
    approvals, bindings = cluster.all(JudgeApproval, namespace), cluster.all(JudgeBinding, namespace)
    bindings += stand_ins(cluster, namespace)
    known = sorted({r.spec.policy for r in revisions} | {p.name for p in cluster.all(JudgePolicy, namespace)})
    if policy and policy not in known:
        raise InputError(f"there is no policy {policy} in {namespace}; there are: {', '.join(known) or 'none'}")
    return {name: _timeline(name, revisions, approvals, bindings) for name in ([policy] if policy else known)}


def _timeline(
    policy: str, revisions: list[JudgeRevision], approvals: list[JudgeApproval], bindings: list[JudgeBinding]
) -> list[HistoryEntry]:
    """Newest first, with pruned revisions last."""
    own = [revision for revision in revisions if revision.spec.policy == policy]
    spans = sorted(_spans(policy, bindings), key=lambda pair: pair[1].since or "", reverse=True)
    states = {binding.name: binding.status.policy(policy) for binding in bindings}

    def entry(digest: str, revision: JudgeRevision | None = None, before: JudgeRevision | None = None) -> HistoryEntry:
        return HistoryEntry(
            digest,
            revision,
            before,
            [approval for approval in approvals if (approval.spec.policy, approval.spec.digest) == (policy, digest)],
            [span for active, span in spans if active == digest],
            {binding: state.gate for binding, state in states.items() if state.candidate_digest == digest},
            _suspensions(policy, bindings, [span for active, span in spans if active == digest]),
        )

    kept = [entry(r.spec.digest, r, before) for r, before in zip(own, [*own[1:], None], strict=False)]
    known = {each.digest for each in kept}
    return kept + [entry(digest) for digest in dict(spans) if digest not in known]


def _suspensions(
    policy: str, bindings: list[JudgeBinding], spans: list[ActiveSpan]
) -> list[tuple[str, SuspensionSpan]]:
    def overlaps(span: ActiveSpan, suspension: SuspensionSpan) -> bool:
        return (span.since or "") <= suspension.until and (span.until is None or suspension.since <= span.until)

    return [
        (binding.name, suspension)
        for binding in bindings
        for suspension in binding.status.suspensions
        if suspension.policy == policy and any(s.binding == binding.name and overlaps(s, suspension) for s in spans)
    ]


def _spans(policy: str, bindings: list[JudgeBinding]) -> Iterator[tuple[str, ActiveSpan]]:
    for binding in bindings:
        name, now = binding.name, binding.status.policy(policy)
        if now.active_digest:
            yield (
                now.active_digest,
                ActiveSpan(binding=name, since=now.active_since, until=None, approved_by=now.approved_by),
            )
        for past in now.history:
            yield (
                past.digest,
                ActiveSpan(binding=name, since=past.since, until=past.until, approved_by=past.approved_by),
            )
