"""Reads what diff compares and replay judges against: a namespace, files or a digest."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.configuration import Configuration, resolve
from judgeguard.api.errors import InputError
from judgeguard.api.model import JudgeModel, JudgeModelSpec, ModelTask
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.changes.revisions import listed, stand_ins, starts_with, verified
from judgeguard.kube import kinds
from judgeguard.kube.client import tolerate
from judgeguard.kube.connection import Connection
from judgeguard.manifests import reading
from judgeguard.manifests.reading import Manifests
from judgeguard.manifests.writing import NAMESPACE

SideKind = Literal["namespace", "file", "digest"]
_PREFIXES: dict[str, SideKind] = {"ns": "namespace", "namespace": "namespace", "file": "file", "sha256": "digest"}


class Side(NamedTuple):
    kind: SideKind
    name: str

    @classmethod
    def parse(cls, text: str) -> "Side":
        prefix, colon, rest = text.partition(":")
        if colon and prefix in _PREFIXES:
            return cls(_PREFIXES[prefix], rest)
        if re.fullmatch(r"[0-9a-fA-F]{4,64}", text) and not Path(text).exists():
            return cls("digest", text)
        return cls("namespace" if NAMESPACE.fullmatch(text) and not Path(text).exists() else "file", text)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class Revision:
    """One configuration of one policy."""

    policy: str
    configuration: Configuration
    # None for a policy of detectors alone.
    judge: str | None
    # The bindings that enforce it, for a namespace.
    bindings: tuple[str, ...] = ()
    # Of its latest evaluation in a cluster.
    recall: float | None = None
    # The JudgeModel of its screen.
    embedder: str | None = None
    # Empty if a file does not say.
    namespace: str = field(default="", compare=False)

    @classmethod
    def of(cls, revision: JudgeRevision, where: str = "", bindings: Iterable[str] = ()) -> "Revision":
        spec = verified(revision, where).spec
        recall, embedder, home = revision.status.recall(), spec.embedder_name, revision.namespace
        return cls(spec.policy, spec.configuration, spec.model_name, tuple(bindings), recall, embedder, home)

    @property
    def digest(self) -> str:
        return self.configuration.digest


class RevisionSources:
    """The files given to -f, and the cluster. With `online` unset, a file is never completed from the cluster."""

    def __init__(self, files: Iterable[str], cluster: Connection, *, online: bool) -> None:
        self.given, self.cluster = reading.load(files), cluster
        self.online = online or cluster.is_chosen
        self.file_models = list(self.given.models)

    def read(self, side: Side) -> list[Revision]:
        if not side.name or (side.kind == "namespace" and not NAMESPACE.fullmatch(side.name)):
            raise InputError(f"{side.name!r} names no {side.kind}; write ns:NAME, file:PATH or sha256:DIGEST")
        if side.kind == "namespace":
            return _enforced(self.cluster, side.name)
        return self._in_files(side.name) if side.kind == "file" else self._by_digest(side.name)

    def revisions(self, loaded: Manifests) -> list[Revision]:
        """Every configuration that the manifests spell out."""
        return [*_exported(loaded), *(self._resolved(policy, loaded) for policy in loaded.policies)]

    def _in_files(self, path: str) -> list[Revision]:
        loaded = reading.load([path])
        self.file_models += loaded.models
        written = {policy.name: policy for policy in loaded.policies}
        revisions = [self._resolved(policy, loaded) for policy in loaded.policies]
        revisions += [revision for revision in _exported(loaded) if revision.policy not in written]
        if not revisions:
            overlay = Path(path, "kustomization.yaml").is_file()
            fix = f"give the output of: kubectl kustomize {path}" if overlay else "check the path and each apiVersion"
            raise InputError(f"{path}: found no JudgePolicy or JudgeRevision; {fix}")
        return self._with_pins(revisions, loaded)

    def _with_pins(self, revisions: list[Revision], loaded: Manifests) -> list[Revision]:
        """A binding that pins a digest enforces that revision, whatever the policy beside it says."""
        entries = [entry for binding in loaded.bindings for entry in binding.spec.policies]
        pins = sorted({(entry.name, entry.digest) for entry in entries if entry.digest})
        replaced = {name for name, _ in pins} - {entry.name for entry in entries if not entry.digest}
        known = {revision.digest: revision for revision in self.revisions(loaded)} if pins else {}
        pinned = [(name, known.get(digest) or self._by_digest(digest)[0]) for name, digest in pins]
        kept = [revision for revision in revisions if revision.policy not in replaced]
        return kept + [
            Revision(name, revision.configuration, revision.judge, embedder=revision.embedder)
            for name, revision in pinned
        ]

    def _resolved(self, policy: JudgePolicy, loaded: Manifests) -> Revision:
        """Approved or not: a comparison calls no judge."""
        judge, embedder = policy.spec.model_name or None, policy.spec.embedder_name or None
        models = self._model(judge, "Verdicts", policy, loaded), self._model(embedder, "Embeddings", policy, loaded)
        return Revision(
            policy.name, resolve(policy.spec, *models), judge, embedder=embedder, namespace=policy.namespace
        )

    def _model(
        self, name: str | None, task: ModelTask, policy: JudgePolicy, loaded: Manifests
    ) -> JudgeModelSpec | None:
        if name is None:
            return None
        model = _named([*loaded.models, *self.given.models], name)
        if model is None and self.online:
            model = _named(self.cluster.all(JudgeModel), name)
        if model is None:
            raise InputError(f"{loaded.where(policy)}: JudgeModel {name} was not found; pass its manifest with -f")
        if model.spec.task != task:
            raise InputError(
                f"{loaded.where(policy)}: JudgeModel {name} has task: {model.spec.task}, not {task}; name another"
            )
        return model.spec

    def _by_digest(self, start: str) -> list[Revision]:
        found = [revision for revision in self.revisions(self.given) if starts_with(revision.digest, start)]
        if not found and (self.online or not self.given.resources):
            found = [Revision.of(r) for r in self._stored() if starts_with(r.spec.digest, start)]
        if not found:
            raise InputError(
                f"no revision has the digest {names.short(start)}; pass an exported one with -f, or its namespace "
                f"with -n. If it is a namespace's name, write ns:{start}"
            )
        if len({revision.digest for revision in found}) > 1:
            raise InputError(f"{start} is the start of {listed(v.digest for v in found)}; give more of it")
        return found

    def _stored(self) -> list[JudgeRevision]:
        if not self.cluster.given_namespace:
            with tolerate(403):
                return self.cluster.all(JudgeRevision)
        return self.cluster.all(JudgeRevision, self.cluster.namespace)


def _named(models: list[JudgeModel], name: str) -> JudgeModel | None:
    return next((model for model in models if model.name == name), None)


def _exported(loaded: Manifests) -> list[Revision]:
    return [Revision.of(each, loaded.where(each)) for each in loaded.resources if isinstance(each, JudgeRevision)]


def _enforced(cluster: Connection, namespace: str) -> list[Revision]:
    bindings = cluster.all(JudgeBinding, namespace) + stand_ins(cluster, namespace)
    with tolerate(403):
        if not bindings and not cluster.get(kinds.NAMESPACES, "", namespace):
            raise InputError(f"there is no namespace, file or folder named {namespace}; check its spelling")
    active: dict[tuple[str, str], list[str]] = {}
    for binding in bindings:
        for state in binding.status.own_policies:
            if state.active_digest:
                active.setdefault((state.name, state.active_digest), []).append(binding.name)
    stored = {(r.spec.policy, r.spec.digest): r for r in cluster.all(JudgeRevision, namespace)}
    if gone := [names.revision_name(*key) for key in active if key not in stored]:
        raise InputError(f"JudgeRevision {gone[0]} is active in {namespace} but is gone; see: judgeguard status")
    return [Revision.of(stored[key], bindings=using) for key, using in active.items()]
