"""The revision behind a record, and whether its judge may be called."""

from time import monotonic

from judgeguard.api.errors import InputError
from judgeguard.api.model import JudgeModel
from judgeguard.api.revision import JudgeRevision
from judgeguard.changes import digests
from judgeguard.changes.sides import Sources, Version
from judgeguard.cli import cluster
from judgeguard.protocol.sidecar_config import ResolvedPolicy
from judgeguard.replay.records import Record

# Seconds. A followed log outlasts a withdrawal, and meets revisions that are newer than the command.
MAX_AGE = 5.0


class Catalog:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._versions = {version.digest: version for version in sources.versions(sources.given)}
        self._missed: dict[tuple[str | None, str], float] = {}
        self._models: tuple[float, list[JudgeModel]] | None = None
        self._policies: dict[str, ResolvedPolicy] = {}

    def version(self, record: Record) -> Version | None:
        key = record.namespace, record.digest
        if record.digest not in self._versions and self._sources.online and monotonic() >= self._missed.get(key, 0):
            target = self._sources.target
            revisions = target.run(
                lambda reader: reader.all(JudgeRevision, target.given_namespace or record.namespace or target.namespace)
            )
            self._versions |= {r.spec.digest: Version.of(r) for r in revisions if r.spec.digest == record.digest}
            self._missed[key] = monotonic() + MAX_AGE
        return self._versions.get(record.digest)

    def callable(self, version: Version) -> ResolvedPolicy:
        """The same object for the same policy, which is what the judge client keeps its state by."""
        policy = self._join(version)
        if self._policies.get(version.digest) != policy:
            self._policies[version.digest] = policy
        return self._policies[version.digest]

    def _join(self, version: Version) -> ResolvedPolicy:
        files = _describing(version, self._sources.file_models)
        live = _describing(version, self._cluster_models())
        # A cluster that is asked has the last word, and there a deleted JudgeModel is a withdrawn one.
        unlisted = self._sources.online and not live
        withdrawn = unlisted or any(found and not any(m.spec.approved for m in found) for found in (files, live))
        model = next((model for model in (*files, *live) if model.spec.approved), None)
        if model and not withdrawn:
            return ResolvedPolicy.of(version.policy, version.configuration, model)
        return ResolvedPolicy(
            name=version.policy, configuration=version.configuration, model_name=version.judge, withdrawn=withdrawn
        )

    def _cluster_models(self) -> list[JudgeModel]:
        if not self._sources.online:
            return []
        if self._models is None or monotonic() >= self._models[0]:
            self._models = monotonic() + MAX_AGE, self._sources.target.run(cluster.Reader.models)
        return self._models[1]


def _describing(version: Version, models: list[JudgeModel]) -> list[JudgeModel]:
    """By identity: a name alone would let a revision from anywhere have a key sent to an endpoint of its choice."""
    same = [model for model in models if model.spec.identity() == version.configuration.judge]
    return [model for model in same if model.name == version.judge] or same


def candidates(versions: list[Version], policy: str | None) -> dict[str, Version]:
    """By the policy whose records each one judges."""
    if policy and len({version.digest for version in versions}) == 1:
        return {policy: versions[0]}
    chosen: dict[str, Version] = {}
    for version in (version for version in versions if policy in (None, version.policy)):
        if (first := chosen.setdefault(version.policy, version)).digest != version.digest:
            several = digests.listed([first.digest, version.digest])
            raise InputError(f"--against: holds several revisions of {version.policy}; give one's digest: {several}")
    if not chosen:
        raise InputError(f"--against: holds no revision of {policy or 'any policy'}")
    return chosen
