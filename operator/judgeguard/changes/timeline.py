"""A policy's revisions, each joined to its approvals and to its times in force."""

from collections.abc import Iterator
from typing import NamedTuple

from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import Model
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.revision import JudgeRevision


class Period(Model):
    binding: str
    since: str | None
    # None while it is active.
    until: str | None
    approved_by: list[str]


class Entry(NamedTuple):
    digest: str
    # None once it is pruned: bindings remember a digest for longer.
    revision: JudgeRevision | None
    before: JudgeRevision | None
    approvals: list[JudgeApproval]
    periods: list[Period]
    # The gate that holds it, by binding.
    waiting: dict[str, str | None]

    @property
    def approvers(self) -> list[str]:
        """A binding's record of them outlasts a deleted JudgeApproval."""
        recorded = {user for period in self.periods for user in period.approved_by}
        return sorted(recorded.union(filter(None, (approval.spec.approver for approval in self.approvals))))


def timeline(
    policy: str, revisions: list[JudgeRevision], approvals: list[JudgeApproval], bindings: list[JudgeBinding]
) -> list[Entry]:
    """Newest first, with pruned revisions last."""
    own = sorted((revision for revision in revisions if revision.spec.policy == policy), key=_age, reverse=True)
    periods = sorted(_periods(policy, bindings), key=lambda pair: pair[1].since or "", reverse=True)
    states = {binding.name: binding.status.policy(policy) for binding in bindings}

    def entry(digest: str, revision: JudgeRevision | None = None, before: JudgeRevision | None = None) -> Entry:
        return Entry(
            digest,
            revision,
            before,
            [approval for approval in approvals if (approval.spec.policy, approval.spec.digest) == (policy, digest)],
            [period for active, period in periods if active == digest],
            {binding: state.gate for binding, state in states.items() if state.candidate_digest == digest},
        )

    kept = [entry(r.spec.digest, r, before) for r, before in zip(own, [*own[1:], None], strict=False)]
    known = {each.digest for each in kept}
    return kept + [entry(digest) for digest in dict(periods) if digest not in known]


def _age(revision: JudgeRevision) -> tuple[str, str]:
    # Creation times are in whole seconds.
    return revision.metadata.creation_timestamp or "", max((c.time for c in revision.status.changes), default="")


def _periods(policy: str, bindings: list[JudgeBinding]) -> Iterator[tuple[str, Period]]:
    for binding in bindings:
        name, now = binding.name, binding.status.policy(policy)
        if now.active_digest:
            yield (
                now.active_digest,
                Period(binding=name, since=now.active_since, until=None, approved_by=now.approved_by),
            )
        for past in now.history:
            yield past.digest, Period(binding=name, since=past.since, until=past.until, approved_by=past.approved_by)
