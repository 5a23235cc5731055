"""Finds a policy's revisions by the digests that users give, and says whether they can be relied on."""

from collections.abc import Iterable

from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.rules.allowlist import is_approved, unusable
from judgeguard.kube import kinds
from judgeguard.kube.client import tolerate
from judgeguard.kube.connection import Connection


def starts_with(digest: str, given: str) -> bool:
    start = given.lower().removeprefix("sha256:")
    return bool(start) and digest.removeprefix("sha256:").startswith(start)


def listed(digests: Iterable[str]) -> str:
    return ", ".join(sorted(set(map(names.short, digests)))) or "none"


def verified(revision: JudgeRevision, where: str = "") -> JudgeRevision:
    actual = revision.spec.configuration.digest
    if actual != revision.spec.digest:
        raise InputError(
            f"{where or f'JudgeRevision {revision.name}'}: its configuration has the digest {names.short(actual)}, "
            f"not {names.short(revision.spec.digest)}. It was edited, or written by a newer Judgeguard: "
            "export it again, or upgrade this command"
        )
    return revision


def newest_first(revisions: Iterable[JudgeRevision]) -> list[JudgeRevision]:
    def age(revision: JudgeRevision) -> tuple[str, str]:
        # Creation times are in whole seconds.
        return revision.metadata.creation_timestamp or "", max((c.time for c in revision.status.changes), default="")

    return sorted(revisions, key=age, reverse=True)


def revisions_of(cluster: Connection, namespace: str, policy: str) -> list[JudgeRevision]:
    return newest_first(r for r in cluster.all(JudgeRevision, namespace) if r.spec.policy == policy)


def find_revision(cluster: Connection, namespace: str, policy: str, digest: str | None) -> JudgeRevision:
    """By the start of its digest, or with none, the one that the policy resolves to."""
    if digest is None and (digest := cluster.one(JudgePolicy, namespace, policy).status.digest) is None:
        raise InputError(f"JudgePolicy {policy} has no revision yet; see: judgeguard status")
    revisions = revisions_of(cluster, namespace, policy)
    matching = [revision for revision in revisions if starts_with(revision.spec.digest, digest)]
    if len(matching) != 1:
        known = ", ".join(names.short(revision.spec.digest) for revision in revisions) or "none"
        raise InputError(f"{digest} names {len(matching)} revisions of {policy} in {namespace}; there are: {known}")
    return matching[0]


def bindings_of(cluster: Connection, namespace: str, policy: str) -> list[JudgeBinding]:
    return [b for b in cluster.all(JudgeBinding, namespace) if any(entry.name == policy for entry in b.spec.policies)]


def mandates_from(cluster: Connection, namespace: str) -> list[JudgeMandate]:
    """Those with a policy kept in that namespace, or with none given, all. A user may not be allowed to see any."""
    with tolerate(403, 404):
        mandates = map(JudgeMandate.from_stored, cluster.items(kinds.MANDATES))
        return [m for m in mandates if not namespace or namespace in m.homes()]
    return []


def stand_ins(cluster: Connection, namespace: str, policy: str | None = None) -> list[JudgeBinding]:
    """Mandates, as bindings of that namespace's policies, or of that one."""
    found = [mandate.stand_in(namespace) for mandate in mandates_from(cluster, namespace)]
    return [each for each in found if policy is None or any(entry.name == policy for entry in each.spec.policies)]


def barred_judge(cluster: Connection, revision: JudgeRevision) -> str | None:
    """Why the revision's judge or embedder may not be called in its namespace."""
    if revision.spec.configuration.judge is None:
        return None
    spec, labels = revision.spec, cluster.labels_of(revision.namespace)
    known, screen = cluster.all(JudgeModel), spec.configuration.screen
    if screen and not is_approved(screen.embedder, "Embeddings", known, labels):
        return (
            f"revision {names.short(spec.digest)} screens with JudgeModel {spec.embedder_name}, which may not be used"
        )
    models = [model for model in known if model.spec.identity() == spec.configuration.judge]
    if any(not unusable(model.name, model, labels) for model in models):
        return None
    why = f"not allowed in {revision.namespace}" if any(model.spec.approved for model in models) else "withdrawn"
    return f"revision {names.short(spec.digest)} uses JudgeModel {spec.model_name}, which is {why}"


def has_passed(revision: JudgeRevision) -> bool:
    run = revision.status.settled()
    return run is not None and run.phase == "Passed"
