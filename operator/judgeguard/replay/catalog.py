"""The revision behind a record, and whether its judge may be called."""

from collections.abc import Callable
from time import monotonic
from typing import Any, TypeVar

from judgeguard.api import names
from judgeguard.api.errors import InputError
from judgeguard.api.model import JudgeIdentity, JudgeModel, ModelTask
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.rules.allowlist import unusable
from judgeguard.changes.revisions import listed
from judgeguard.changes.sides import Revision, RevisionSources
from judgeguard.kube.client import tolerate
from judgeguard.protocol.sidecar_config import Embedder, ResolvedPolicy
from judgeguard.replay.records import ReplayableRecord

# Seconds. A followed log outlasts a withdrawal, and meets revisions that are newer than the command.
MAX_AGE = 5.0
T = TypeVar("T")


class RevisionCatalog:
    def __init__(self, sources: RevisionSources) -> None:
        self._sources, self._cluster = sources, sources.cluster
        self._revisions = {revision.digest: revision for revision in sources.revisions(sources.given)}
        self._answers: dict[tuple[str, str], tuple[float, Any]] = {}
        self._policies: dict[str, ResolvedPolicy] = {}

    def revision(self, record: ReplayableRecord) -> Revision | None:
        if record.digest not in self._revisions and self._sources.online:
            namespace = self._cluster.given_namespace or record.namespace or self._cluster.namespace
            home, _ = names.home_of(record.policy, namespace)
            stored = self._recent((record.digest, home), lambda: self._stored(home, mandated=home != namespace))
            self._revisions |= {r.spec.digest: Revision.of(r) for r in stored if r.spec.digest == record.digest}
        return self._revisions.get(record.digest)

    def _stored(self, namespace: str, *, mandated: bool) -> list[JudgeRevision]:
        if not mandated:
            return self._cluster.all(JudgeRevision, namespace)
        # A tenant who may not read a mandate's namespace can still read the record.
        with tolerate(403):
            return self._cluster.all(JudgeRevision, namespace)
        return []

    def callable(self, revision: Revision, record: ReplayableRecord) -> ResolvedPolicy:
        """The same object for the same policy, which is what the judge client keeps its state by."""
        policy = self._join(revision, record.namespace or self._cluster.given_namespace or "")
        if self._policies.get(revision.digest) != policy:
            self._policies[revision.digest] = policy
        return self._policies[revision.digest]

    def _join(self, revision: Revision, namespace: str) -> ResolvedPolicy:
        """A namespace's texts go only to a judge that may be used in it."""
        name, configuration = revision.policy, revision.configuration
        if configuration.judge is None:
            return ResolvedPolicy.of(name, configuration, None)
        model, withdrawn = self._usable(configuration.judge, revision.judge, "Verdicts", namespace)
        if model:
            policy = ResolvedPolicy.of(name, configuration, model)
        else:
            policy = ResolvedPolicy(
                name=name, configuration=configuration, model_name=revision.judge or "", withdrawn=withdrawn
            )
        if configuration.screen is None:
            return policy
        model, withdrawn = self._usable(configuration.screen.embedder, revision.embedder, "Embeddings", namespace)
        return policy.screened_by(
            Embedder.of(model) if model else Embedder(name=revision.embedder or "", withdrawn=withdrawn)
        )

    def _usable(
        self, identity: JudgeIdentity, name: str | None, task: ModelTask, namespace: str
    ) -> tuple[JudgeModel | None, bool]:
        """The JudgeModel to call it by, if one is known, and whether it is withdrawn."""
        files, live = _describing(identity, name, self._sources.file_models), []
        labels = self._sources.given.labels_of(namespace)
        if self._sources.online:
            live = _describing(identity, name, self._recent(("models", ""), lambda: self._cluster.all(JudgeModel)))
        if self._sources.online and namespace:
            labels = self._recent(("labels", namespace), lambda: self._cluster.labels_of(namespace)) or labels
        usable = [model for model in (*files, *live) if not unusable(model.name, model, labels, task)]
        # A cluster that is asked has the last word, and there a deleted JudgeModel is a withdrawn one.
        unlisted = self._sources.online and not live
        withdrawn = unlisted or any(found and not any(model in usable for model in found) for found in (files, live))
        return usable[0] if usable and not withdrawn else None, withdrawn

    def _recent(self, question: tuple[str, str], ask: Callable[[], T]) -> T:
        if question not in self._answers or monotonic() >= self._answers[question][0]:
            self._answers[question] = monotonic() + MAX_AGE, ask()
        answer: T = self._answers[question][1]
        return answer


def _describing(identity: JudgeIdentity, name: str | None, models: list[JudgeModel]) -> list[JudgeModel]:
    """By identity: a name alone would let a revision from anywhere have a key sent to an endpoint of its choice."""
    same = [model for model in models if model.spec.identity() == identity]
    return [model for model in same if model.name == name] or same


def candidates(revisions: list[Revision], policy: str | None) -> dict[str, Revision]:
    """By the policy whose records each one judges."""
    if policy and len({revision.digest for revision in revisions}) == 1:
        return {policy: revisions[0]}
    chosen: dict[str, Revision] = {}
    wanted = policy and names.home_of(policy)[1]
    for revision in (revision for revision in revisions if wanted in (None, revision.policy)):
        if (first := chosen.setdefault(policy or revision.policy, revision)).digest != revision.digest:
            several = listed([first.digest, revision.digest])
            raise InputError(f"--against: holds several revisions of {revision.policy}; give one's digest: {several}")
    if not chosen:
        raise InputError(f"--against: holds no revision of {policy or 'any policy'}")
    return chosen


def candidate_for(policy: str, chosen: dict[str, Revision]) -> Revision | None:
    """Records name a mandated policy with its namespace. A tenant's policy of the same name is another policy."""
    if policy in chosen:
        return chosen[policy]
    home, name = names.home_of(policy)
    return found if (found := chosen.get(name)) and found.namespace in ("", home) else None
