"""Makes JudgeRevisions, and says which are no longer needed."""

import itertools
from collections.abc import Iterable

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.authors import Change, parse_changes
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.kube.binding_table import policy_names
from judgeguard.kube.client import KubeError
from judgeguard.protocol.sidecar_config import ResolvedPolicy


def changes_of(policy: JudgePolicy) -> list[Change]:
    return parse_changes(policy.metadata.annotations.get(names.CHANGED_BY_ANNOTATION, ""))


def last_editor(policy: JudgePolicy) -> str | None:
    return changes[-1].user if (changes := changes_of(policy)) else None


def manifest(namespace: str, policy: ResolvedPolicy, author: str | None) -> Json:
    """It has no owner: a revision that is enforced must outlive a deleted policy."""
    digest = policy.configuration.digest
    return {
        "apiVersion": names.API_VERSION,
        "kind": "JudgeRevision",
        "metadata": {
            "name": names.revision_name(policy.name, digest),
            "namespace": namespace,
            "labels": {names.POLICY_LABEL: policy.name, names.DIGEST_LABEL: names.short(digest)},
        },
        "spec": {
            "policy": policy.name,
            "digest": digest,
            "modelName": policy.model_name or None,
            **({"embedderName": policy.embedder_name} if policy.embedder else {}),
            "author": author,
            "configuration": policy.configuration.canonical(),
        },
    }


async def ensure(cluster: Cluster, namespace: str, policy: ResolvedPolicy, *, author: str | None) -> JudgeRevision:
    store, digest = cluster.store, policy.configuration.digest
    if found := store.revision(namespace, policy.name, digest):
        return found
    name = names.revision_name(policy.name, digest)
    if (other := store.revisions.get(namespace, name)) and other.spec.digest != other.spec.configuration.digest:
        await cluster.delete(store.revisions, namespace, name)
    await cluster.create(store.revisions, manifest(namespace, policy, author))
    if found := store.revision(namespace, policy.name, digest):
        return found
    raise KubeError(422, f"JudgeRevision {name} does not hold {digest}; make any small edit to the policy")


def in_use(policy: str, bindings: Iterable[JudgeBinding]) -> set[str]:
    digests: set[str | None] = set()
    for binding in bindings:
        digests |= {entry.digest for entry in binding.spec.policies if entry.name == policy}
        digests.add(binding.status.policy(policy).active_digest)
    return {digest for digest in digests if digest}


def awaited(policy: str, bindings: list[JudgeBinding], downstream: list[JudgeBinding]) -> set[str]:
    """What a promotion may still ask about: downstream's candidates, and all that is newer than what it runs."""
    digests = {
        state.candidate_digest for other in downstream for state in other.status.policies if state.candidate_digest
    }
    for binding, other in itertools.product(bindings, downstream):
        if policy in policy_names(other):
            taken = other.status.policy(policy).active_digest
            order = [
                binding.status.policy(policy).active_digest,
                *(past.digest for past in binding.status.policy(policy).history),
            ]
            digests.update(filter(None, order[: order.index(taken)] if taken and taken in order else order))
    return digests


def surplus(
    revisions: Iterable[JudgeRevision], *, keep: set[str], once_active: set[str], limit: int
) -> list[JudgeRevision]:
    """Revisions that were once active go last, so that a run of failed attempts leaves something to roll back to."""
    old = [revision for revision in revisions if revision.spec.digest not in keep]
    old.sort(key=lambda r: (r.spec.digest in once_active, r.metadata.creation_timestamp or "", r.name), reverse=True)
    return old[limit:]
