"""Where the policies are kept: in files, or in a cluster."""

import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.configuration import Configuration
from judgeguard.api.errors import InputError
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.spec.evaluation import Case, CaseSource
from judgeguard.changes.proposals import Write
from judgeguard.evaluation.cases.case_files import cases_hash
from judgeguard.evaluation.cases.sources import identify_cases
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError, tolerate
from judgeguard.kube.connection import Connection
from judgeguard.kube.results import read_shards
from judgeguard.manifests import reading, writing
from judgeguard.manifests.eval_plan import own_cases
from judgeguard.protocol.results import CaseResult, merge_shards
from judgeguard.replacement.edits import Edit, label
from judgeguard.replacement.rewriting import rewritten

Stored = tuple[Configuration, list[CaseResult]]


class Home(ABC):
    policies: list[JudgePolicy]
    bindings: list[JudgeBinding]
    mandates: list[JudgeMandate]
    # What to do about a JudgeModel that is not there.
    how_to_add: str

    @abstractmethod
    def models(self) -> dict[str, JudgeModel]:
        """As they are now."""

    @abstractmethod
    def labels_of(self, namespace: str, called: Sequence[JudgeModel]) -> dict[str, str] | None:
        """To hold the selectors of the `called` models against. None if they are not to be applied."""

    @abstractmethod
    def cases_of(self, policy: JudgePolicy, source: CaseSource) -> list[Case]:
        """Raises InputError if they cannot be had."""

    def stored_results(self, policy: JudgePolicy, cases: Sequence[Case]) -> Stored | None:
        """Of the policy as it is, on those very cases."""
        return None

    @abstractmethod
    def manifest(self, edit: Edit) -> Json: ...

    @abstractmethod
    def apply(self, edits: Sequence[Edit]) -> Iterator[tuple[str, str | None]]:
        """Yields each thing that it changes, with None, or with why it could not."""


class InFiles(Home):
    how_to_add = "pass its manifest with -f"

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths, self._loaded = paths, reading.load(paths)
        self.policies, self.bindings = self._loaded.policies, self._loaded.bindings
        self.mandates = [each for each in self._loaded.resources if isinstance(each, JudgeMandate)]
        if not self.policies:
            raise InputError("-f: found no JudgePolicy; check the path and each apiVersion")
        self._contents = self._read() if "-" not in paths else {}

    def _read(self) -> dict[Path, bytes]:
        files = (file for path in self._paths for file in reading.files_in(path))
        return {Path(file): reading.read_file(file) for file in files if Path(file).is_file()}

    def models(self) -> dict[str, JudgeModel]:
        return {model.name: model for model in self._loaded.models}

    def labels_of(self, namespace: str, called: Sequence[JudgeModel]) -> dict[str, str] | None:
        return self._loaded.labels_of(namespace)

    def cases_of(self, policy: JudgePolicy, source: CaseSource) -> list[Case]:
        return own_cases(policy, source, self._loaded)

    def manifest(self, edit: Edit) -> Json:
        """As its author wrote it."""
        policy = edit.policy
        fields = {"name", "namespace", "labels", "annotations"}
        metadata = policy.metadata.model_dump(include=fields, exclude_defaults=True)
        spec = policy.spec.model_dump(mode="json", exclude_unset=True)
        return edit.made_in({"apiVersion": policy.api_version, "kind": policy.kind, "metadata": metadata, "spec": spec})

    def apply(self, edits: Sequence[Edit]) -> Iterator[tuple[str, str | None]]:
        """No file is written unless all of them can be edited."""
        if self._read() != self._contents:
            raise InputError("the files were changed while the judges were compared; run this again")
        written = {path: rewritten(data, str(path), edits) for path, data in self._contents.items()}
        for path, data in written.items():
            if data != self._contents[path]:
                yield str(path), _replace(path.resolve(), data)


def _replace(path: Path, data: bytes) -> str | None:
    """In one step, so that a full disk cannot leave half a manifest."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            (draft := Path(folder, path.name)).write_bytes(data)
            shutil.copymode(path, draft)
            draft.replace(path)
    except OSError as error:
        return error.strerror
    return None


class InCluster(Home):
    """Every namespace, unless one was given."""

    how_to_add = "apply it first"

    def __init__(self, cluster: Connection) -> None:
        self._cluster, namespace = cluster, cluster.given_namespace or ""
        try:
            self.policies, self.bindings = cluster.all(JudgePolicy, namespace), cluster.all(JudgeBinding, namespace)
        except KubeError as error:
            if error.status == 403 and not namespace:
                raise InputError(f"{error}; name a namespace of yours with -n") from error
            raise
        self.mandates = []
        # A tenant may not read them, and an older operator has none.
        with tolerate(403, 404):
            self.mandates = list(map(JudgeMandate.from_stored, cluster.items(kinds.MANDATES)))
        self._labels: dict[str, dict[str, str] | None] = {}

    def models(self) -> dict[str, JudgeModel]:
        return {model.name: model for model in self._cluster.all(JudgeModel)}

    def labels_of(self, namespace: str, called: Sequence[JudgeModel]) -> dict[str, str] | None:
        limited = [model.name for model in called if model.spec.namespace_selector.model_dump(exclude_defaults=True)]
        if not limited:
            return None
        if namespace not in self._labels:
            self._labels[namespace] = self._cluster.labels_of(namespace)
        if self._labels[namespace] is None:
            raise InputError(
                f"JudgeModel {limited[0]} is for some namespaces only, and you may not read the labels of {namespace}"
            )
        return self._labels[namespace]

    def cases_of(self, policy: JudgePolicy, source: CaseSource) -> list[Case]:
        reference, config_map = source.config_map_ref, None
        if reference and not (config_map := self._cluster.get(kinds.CONFIG_MAPS, policy.namespace, reference.name)):
            raise InputError(f"ConfigMap {reference.name}, with its cases, does not exist")
        # Any tenant may have written a URL, so it is not fetched from this machine, which reaches more than a Job does.
        if (cases := identify_cases(source, config_map)[1]) is None:
            where = "on a volume" if source.volume else "at a URL"
            raise InputError(f"its cases are {where}; pass a copy with --policy {label(policy)} --cases FILE")
        return cases

    def stored_results(self, policy: JudgePolicy, cases: Sequence[Case]) -> Stored | None:
        name = policy.status.revision if policy.digest else None
        found = self._cluster.get(kinds.REVISIONS, policy.namespace, name) if name else None
        revision = JudgeRevision.from_stored(found) if found else None
        if revision is None or (run := revision.status.settled()) is None or run.cases_hash != cases_hash(cases):
            return None
        shards = self._cluster.run(lambda kube: read_shards(kube, policy.namespace, run))
        return (revision.spec.configuration, merge_shards(shards)) if shards else None

    def manifest(self, edit: Edit) -> Json:
        policy = edit.policy
        metadata = writing.metadata(policy.name, policy.namespace, policy.metadata.to_json())
        return edit.made_in(writing.manifest(policy.kind, metadata, policy.spec))

    def apply(self, edits: Sequence[Edit]) -> Iterator[tuple[str, str | None]]:
        """One that is refused does not hold up the others."""
        for edit in edits:
            problem = None
            try:
                self._apply(edit)
            except (InputError, KubeError) as error:
                problem = str(error)
            yield f"JudgePolicy {label(edit.policy)}", problem

    def _apply(self, edit: Edit) -> None:
        def merge(stored: Json) -> Json:
            if JudgePolicy.from_stored(stored).spec != edit.policy.spec:
                raise InputError("it was edited while the judges were compared; run this again")
            return edit.made_in(stored)

        if not self._cluster.get(kinds.POLICIES, edit.policy.namespace, edit.policy.name):
            raise InputError("it was deleted while the judges were compared")
        Write(kinds.POLICIES, self.manifest(edit), merge).apply(self._cluster)
