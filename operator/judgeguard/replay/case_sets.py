"""Finds a policy's set of cases, in files or in the cluster, and adds to it."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

import yaml

from judgeguard.api.base import Json
from judgeguard.api.errors import InputError
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.spec.evaluation import MAX_INLINE, Case, ConfigMapCases
from judgeguard.changes.proposals import Proposal, Write
from judgeguard.evaluation.cases.case_files import parse_cases
from judgeguard.evaluation.cases.sources import cases_in_config_map
from judgeguard.evaluation.cases.tables import SUFFIXES as CASE_SUFFIXES
from judgeguard.evaluation.conversion import splicing
from judgeguard.evaluation.conversion.appending import appended, as_items, require_added
from judgeguard.evaluation.conversion.output import KEY, MAX_CONFIG_MAP_BYTES
from judgeguard.evaluation.conversion.splicing import at, text_at
from judgeguard.kube import kinds
from judgeguard.kube.connection import Connection
from judgeguard.manifests import reading, writing
from judgeguard.replay.mistakes import not_yet_in

_ELSEWHERE = "its cases are on a volume or at a URL: give a copy of that file with --to, and then update its sha256"


class FileEdit(NamedTuple):
    path: Path
    # None if it holds them all already.
    data: bytes | None
    notes: list[str]


class _Place(NamedTuple):
    """In a file of manifests: a policy's `inline`, or a ConfigMap's value."""

    path: str
    text: str
    node: yaml.Node
    # Its suffix gives the format.
    name: str

    def cases(self) -> list[Case]:
        if isinstance(self.node, yaml.ScalarNode):
            return parse_cases(self.node.value.encode(), self.name)
        return parse_cases(yaml.serialize(self.node).encode(), f"{self.name}.yaml")


def add_in_files(path: str, policy: str, cases: Sequence[Case]) -> FileEdit:
    """`path` is a file of cases, or a file or folder of manifests. Nothing is written yet."""
    holds_manifests = Path(path).is_dir() or PurePath(path).suffix.lower() in reading.SUFFIXES
    texts = {file: _read(file) for file in (reading.files_in(path) if holds_manifests else [path])}
    if not (holds_manifests and (Path(path).is_dir() or next(_objects(texts), None))):
        new, notes = not_yet_in(parse_cases(texts[path].encode(), path), cases, path)
        data = _as_written(path, appended(texts[path], path, new)) if new else None
        checksum = [f"If a policy names this file's sha256, that is now {_sha256(data)}"] if data else []
        return FileEdit(Path(path), data, notes + checksum)
    place = _find(texts, policy, path)
    new, notes = not_yet_in(before := place.cases(), cases, place.name)
    if not new:
        return FileEdit(Path(place.path), None, notes)
    if isinstance(place.node, yaml.SequenceNode):
        _check_inline(len(before) + len(new), place.name)
        text = splicing.with_items(place.text, place.node, as_items(new))
    else:
        assert isinstance(place.node, yaml.ScalarNode)
        text = splicing.with_value(place.text, place.node, _fitting(place.node.value, place.name, new))
    require_added(before, new, lambda: _find(texts | {place.path: text}, policy, path).cases(), place.name)
    return FileEdit(Path(place.path), _as_written(place.path, text), notes)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _read(path: str) -> str:
    try:
        return reading.read_file(path).decode().replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; convert it with `judgeguard cases`, and add to that") from error


def _as_written(path: str, text: str) -> bytes:
    """With the line endings that the file has."""
    return (text.replace("\n", "\r\n") if b"\r\n" in reading.read_file(path) else text).encode()


def _objects(texts: dict[str, str], kind: str | None = None) -> Iterator[tuple[str, yaml.Node]]:
    for path, text in texts.items():
        for document in splicing.compose(text, path):
            items = at(document, "items")
            for node in items.value if isinstance(items, yaml.SequenceNode) else [document]:
                if at(node, "apiVersion") and kind in (None, text_at(node, "kind")):
                    yield path, node


def _find(texts: dict[str, str], policy: str, given: str) -> _Place:
    sources = [
        (path, source)
        for path, node in _objects(texts, "JudgePolicy")
        if text_at(node, "metadata", "name") == policy and (source := at(node, "spec", "evaluation", "cases"))
    ]
    if any(at(source, "volume") or at(source, "url") for _, source in sources):
        raise InputError(f"--to: JudgePolicy {policy}: {_ELSEWHERE}")
    places = [
        _Place(path, texts[path], inline, f"{path}: JudgePolicy {policy}")
        for path, source in sources
        if isinstance(inline := at(source, "inline"), yaml.SequenceNode)
    ]
    refs = [ref for _, source in sources if (ref := at(source, "configMapRef"))]
    wanted = {(text_at(ref, "name"), text_at(ref, "key") or KEY) for ref in refs}
    # Only with no policy to go by is a lone ConfigMap taken to be the one that is meant.
    unsaid = next(_objects(texts, "JudgePolicy"), None) is None
    for path, node in _objects(texts, "ConfigMap"):
        name, data = text_at(node, "metadata", "name"), at(node, "data")
        for key, value in data.value if isinstance(data, yaml.MappingNode) else []:
            meant = (name, key.value) in wanted or (unsaid and str(key.value).endswith(CASE_SUFFIXES))
            if meant and isinstance(value, yaml.ScalarNode):
                places.append(_Place(path, texts[path], value, f"{path}: ConfigMap {name}, key {key.value}"))
    if len(places) != 1:
        found = "; ".join(place.name for place in places) or "none"
        raise InputError(f"--to: {given} must hold one set of cases of {policy}, and holds {found}. Name its file")
    return places[0]


def _fitting(text: str, name: str, cases: Sequence[Case]) -> str:
    if len((new := appended(text, name, cases)).encode()) > MAX_CONFIG_MAP_BYTES:
        raise InputError(f"{name}: a ConfigMap holds 1 MiB; add fewer, or put the cases on a volume or at a URL")
    return new


def _check_inline(count: int, name: str) -> None:
    if count > MAX_INLINE:
        raise InputError(f"{name}: a policy holds {MAX_INLINE:,} inline cases; add fewer, or move them to a ConfigMap")


def propose_cases(cluster: Connection, namespace: str, name: str, cases: Sequence[Case]) -> Proposal:
    policy = cluster.one(JudgePolicy, namespace, name)
    if policy.spec.evaluation is None:
        raise InputError(f"JudgePolicy {name} has no cases to add to; give it spec.evaluation.cases first")
    source = policy.spec.evaluation.cases
    if source.config_map_ref:
        return _in_config_map(cluster, namespace, source.config_map_ref, cases)
    if source.inline is None:
        raise InputError(f"JudgePolicy {name}: {_ELSEWHERE}")
    where = f"JudgePolicy {name}"

    def extended(manifest: Json) -> Json:
        spec, evaluation = manifest["spec"], manifest["spec"]["evaluation"]
        old = evaluation["cases"]["inline"]
        new, _ = not_yet_in(list(map(Case.from_stored, old)), cases, where)
        _check_inline(len(old) + len(new), where)
        inline = [*old, *(case.model_dump(mode="json", exclude_defaults=True) for case in new)]
        return manifest | {"spec": spec | {"evaluation": evaluation | {"cases": {"inline": inline}}}}

    manifest = writing.manifest(policy.kind, writing.metadata(name, namespace, policy.metadata.to_json()), policy.spec)
    return Proposal([Write(kinds.POLICIES, extended(manifest), extended)], not_yet_in(source.inline, cases, where)[1])


def _in_config_map(cluster: Connection, namespace: str, ref: ConfigMapCases, cases: Sequence[Case]) -> Proposal:
    where = f"ConfigMap {ref.name}, key {ref.key}"
    if (stored := cluster.get(kinds.CONFIG_MAPS, namespace, ref.name)) is None:
        raise InputError(f"there is no ConfigMap {ref.name} in {namespace}; apply the policy's cases first")
    _, notes = not_yet_in(cases_in_config_map(ref, stored), cases, where)
    if ref.key not in stored.get("data", {}):
        raise InputError(f"{where}: is binary; convert it with `judgeguard cases`, and add to that")

    def extended(manifest: Json) -> Json:
        new, _ = not_yet_in(cases_in_config_map(ref, manifest), cases, where)
        text = manifest["data"][ref.key]
        return manifest | {"data": manifest["data"] | {ref.key: _fitting(text, where, new) if new else text}}

    content: Json = {field: stored[field] for field in ("data", "binaryData") if field in stored}
    metadata = writing.metadata(ref.name, namespace, stored["metadata"])
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **content}
    return Proposal([Write(kinds.CONFIG_MAPS, extended(manifest), extended)], notes)
