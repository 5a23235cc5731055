"""A JudgeApproval for one revision, with what it approves."""

import secrets
from collections.abc import Iterator

from pydantic import ValidationError

from judgeguard.api import names
from judgeguard.api.approval import JudgeApprovalSpec
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError, describe
from judgeguard.api.revision import JudgeRevision
from judgeguard.changes import words
from judgeguard.changes.proposals import Proposal, Write
from judgeguard.changes.revisions import (
    barred_judge,
    bindings_of,
    find_revision,
    has_passed,
    listed,
    revisions_of,
    stand_ins,
    verified,
)
from judgeguard.evaluation.formats.text import quoted
from judgeguard.kube import kinds
from judgeguard.kube.client import tolerate
from judgeguard.kube.connection import Connection
from judgeguard.manifests import writing


def propose_approval(cluster: Connection, policy: str, digest: str | None, comment: str | None) -> Proposal:
    bindings = bindings_of(cluster, cluster.namespace, policy) + stand_ins(cluster, cluster.namespace, policy)
    chosen = _candidate(policy, bindings) if digest is None else digest
    revision = verified(find_revision(cluster, cluster.namespace, policy, chosen))
    notes = list(_summary(revision, bindings, revisions_of(cluster, cluster.namespace, policy)))
    # An approver need not be allowed to list JudgeModels, and the operator holds such a revision in any case.
    with tolerate(403):
        notes += [f"warning: {barred}"] if (barred := barred_judge(cluster, revision)) else []
    approved = {"policy": revision.spec.policy, "digest": revision.spec.digest}
    return Proposal([Write(kinds.APPROVALS, approval_manifest(revision.namespace, **approved, comment=comment))], notes)


def _candidate(policy: str, bindings: list[JudgeBinding]) -> str | None:
    waiting = set(filter(None, (binding.status.policy(policy).candidate_digest for binding in bindings)))
    if len(waiting) > 1:
        raise InputError(f"bindings wait on several revisions; choose one with --digest: {listed(waiting)}")
    return next(iter(waiting), None)


def approval_manifest(namespace: str, **fields: str | None) -> Json:
    """Takes the fields of its spec."""
    try:
        spec = JudgeApprovalSpec.from_json(fields)
    except ValidationError as error:
        raise InputError(f"--{describe(error)[0]}") from error
    # Random, since whoever prints a manifest need not be whoever applies it.
    name = f"{spec.policy or spec.binding}-{names.short(spec.digest)}-{secrets.token_hex(5)}"
    return writing.manifest("JudgeApproval", writing.metadata(name, namespace), spec)


def _summary(revision: JudgeRevision, bindings: list[JudgeBinding], others: list[JudgeRevision]) -> Iterator[str]:
    spec = revision.spec
    yield f"Approval of {revision.namespace}/{spec.policy} at {spec.digest}"
    yield f"  Rule: {quoted(spec.configuration.rule)}"
    yield f"  Judge: {spec.model_name or 'none'}"
    authors = [spec.author, *(change.user for change in reversed(revision.status.changes))]
    yield f"  Changed by: {words.people(dict.fromkeys(filter(None, authors)), 'unknown')}"
    yield from words.indented(words.evidence(revision))
    configurations = {other.spec.digest: other.spec.configuration for other in others}
    active = {b.name: configurations.get(b.status.policy(spec.policy).active_digest or "") for b in bindings}
    for binding, before in active.items():
        if before and before.digest == spec.digest:
            yield f"It is already active in {binding}."
        elif before:
            yield f"Against {names.short(before.digest)}, which is active in {binding}:"
            yield from words.indented(words.changes(before, spec.configuration))
    if not any(active.values()):
        yield "No revision is active yet. The whole configuration:"
        yield from words.indented(words.settings(spec.configuration))
    if not has_passed(revision):
        yield "warning: this revision has not passed an evaluation"
