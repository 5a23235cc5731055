"""Reads the files given to `-f`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import UNKNOWN_FIELD, InputError, describe
from judgeguard.api.kinds import KINDS
from judgeguard.api.model import JudgeModel
from judgeguard.api.names import GROUP
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.resource import Resource
from judgeguard.api.rules.allowlist import refuse_policy
from judgeguard.api.suspension import JudgeSuspension
from judgeguard.documents import load_documents
from judgeguard.protocol.sidecar_config import ResolvedPolicy

MAX_FILE_BYTES = 32 * 2**20
SUFFIXES = (".yaml", ".yml", ".json")
METADATA_FIELDS = {
    *("name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences", "managedFields"),
    *("uid", "selfLink", "generation", "resourceVersion"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
}


@dataclass
class Manifests:
    resources: list[Resource] = field(default_factory=list)
    # ConfigMaps may hold cases, and Namespaces the labels that a JudgeModel selects.
    config_maps: list[Json] = field(default_factory=list)
    namespaces: list[Json] = field(default_factory=list)
    sources: dict[tuple[str, str, str], str] = field(default_factory=dict)

    @property
    def models(self) -> list[JudgeModel]:
        return [resource for resource in self.resources if isinstance(resource, JudgeModel)]

    @property
    def policies(self) -> list[JudgePolicy]:
        return [resource for resource in self.resources if isinstance(resource, JudgePolicy)]

    @property
    def bindings(self) -> list[JudgeBinding]:
        return [resource for resource in self.resources if isinstance(resource, JudgeBinding)]

    @property
    def suspensions(self) -> list[JudgeSuspension]:
        return [resource for resource in self.resources if isinstance(resource, JudgeSuspension)]

    def where(self, resource: Resource) -> str:
        return f"{self.sources[resource.kind, resource.namespace, resource.name]}: {resource.kind} {resource.name}"

    def resolve(self, policy: JudgePolicy) -> ResolvedPolicy:
        """The policy joined to its judge. Raises InputError where admission would deny it."""
        if refusal := refuse_policy(policy.spec, self.models, self.labels_of(policy.namespace)):
            hint = " Pass the JudgeModel's manifest with -f too." if refusal.reason == "ModelNotFound" else ""
            raise InputError(f"{self.where(policy)}: {refusal.message}{hint}")
        models = {model.name: model for model in self.models}
        return ResolvedPolicy.of_policy(
            policy, models.get(policy.spec.model_name), models.get(policy.spec.embedder_name)
        )

    def labels_of(self, namespace: str) -> dict[str, str] | None:
        for manifest in self.namespaces:
            if manifest["metadata"].get("name") == namespace:
                if not isinstance(labels := manifest["metadata"].get("labels") or {}, dict):
                    raise InputError(f"Namespace {namespace}: metadata.labels: must map each key to a value")
                return labels | {"kubernetes.io/metadata.name": namespace}
        return None


def load(paths: Iterable[str]) -> Manifests:
    """Raises one InputError that lists every wrong field of every file."""
    manifests = Manifests()
    problems = []
    for source, document in _documents(paths):
        problems += _add(manifests, source, document)
    if problems:
        raise InputError("\n".join(problems))
    return manifests


def _add(manifests: Manifests, source: str, document: Json) -> list[str]:
    kind, metadata = str(document.get("kind")), document.get("metadata")
    if kind in ("ConfigMap", "Namespace") and isinstance(metadata, dict):
        (manifests.config_maps if kind == "ConfigMap" else manifests.namespaces).append(document)
    api_version = str(document.get("apiVersion", GROUP if kind in KINDS else ""))
    if not api_version.lower().startswith("judgeguard") and not (kind in KINDS and "/" in api_version):
        return []
    if kind not in KINDS:
        return [f"{source}: kind: {kind} is not one of {', '.join(KINDS)}"]
    where = f"{source}: {kind} {metadata.get('name', '') if isinstance(metadata, dict) else ''}".rstrip()
    if isinstance(metadata, dict):
        if unknown := [name for name in metadata if name not in METADATA_FIELDS]:
            return [f"{where}: metadata.{name}: {UNKNOWN_FIELD}" for name in unknown]
        document = document | {"metadata": _stored_metadata(metadata, KINDS[kind])}
    try:
        resource = KINDS[kind].from_json(document | {"apiVersion": document.get("apiVersion", "")})
    except ValidationError as error:
        return [f"{where}: {line}" for line in describe(error)]
    if len(resource.name) > resource.max_name:
        return [f"{where}: metadata.name: at most {resource.max_name} characters"]
    key = (kind, resource.namespace, resource.name)
    if key not in manifests.sources:
        manifests.sources[key] = source
        manifests.resources.append(resource)
    elif resource not in manifests.resources:
        return [f"{where}: differs from the one of that name in {manifests.sources[key]}; keep one of them"]
    return []


def _stored_metadata(metadata: Json, kind: type[Resource]) -> Json:
    """Templates leave nulls, and Kustomize gives a namespace to kinds that it does not know to have none."""
    stored = {name: value for name, value in metadata.items() if value is not None}
    return stored if kind.namespaced else stored | {"namespace": ""}


def _documents(paths: Iterable[str]) -> Iterator[tuple[str, Json]]:
    for path in (file for given in paths for file in files_in(given)):
        source = source_name(path)
        for document in load_documents(read_file(path), source):
            yield from ((source, item) for item in _objects(document))


def files_in(given: str) -> list[str]:
    if given == "-" or not Path(given).is_dir():
        return [given]
    found = sorted(str(path) for path in Path(given).rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())
    if not found:
        raise InputError(f"{given}: this folder holds no {', '.join(SUFFIXES)} file")
    return found


def source_name(path: str) -> str:
    return "standard input" if path == "-" else path


@contextmanager
def open_input(path: str) -> Iterator[BinaryIO]:
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{source_name(path)}: {error.strerror}") from error


def read_file(path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    with open_input(path) as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"{path}: larger than {limit // 2**20} MiB; split it")
    return data


def _objects(document: Any) -> Iterator[Json]:
    """`kubectl get -o yaml` wraps objects in a List."""
    if isinstance(document, dict) and isinstance(document.get("items"), list):
        yield from (item for item in document["items"] if isinstance(item, dict))
    elif isinstance(document, dict):
        yield document
