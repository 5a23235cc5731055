"""Files that commands write. Manifests are as one would commit them: no defaults, and nothing that a tool has added."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from judgeguard.api.base import Json, Model
from judgeguard.api.errors import InputError
from judgeguard.api.names import API_VERSION

NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
# Left on a copy, Flux's, Helm's and Argo CD's marks would hand it to the owner of the original.
_NOT_THE_USERS = re.compile(
    r"(judgeguard\.dev|kubectl\.kubernetes\.io|meta\.helm\.sh|config\.kubernetes\.io)/.*"
    r"|(kustomize|helm)\.toolkit\.fluxcd\.io/name(space)?|argocd\.argoproj\.io/(tracking-id|instance)"
    r"|app\.kubernetes\.io/(instance|managed-by)|helm\.sh/chart"
)


def metadata(name: str, namespace: str, original: Mapping[str, Any] | None = None) -> Json:
    cleaned: Json = {"name": name, "namespace": namespace}
    for field in ("labels", "annotations"):
        entries = ((original or {}).get(field) or {}).items()
        cleaned[field] = {key: value for key, value in entries if not _NOT_THE_USERS.fullmatch(key)}
    return {field: value for field, value in cleaned.items() if value}


def manifest(kind: str, metadata: Json, spec: Model) -> Json:
    written = spec.model_dump(mode="json", exclude_defaults=True)
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": written}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    # kubectl reads y, n, 1e3 and 0o7 as other types than PyYAML does, and only quotes keep the rarer line breaks.
    fragile = re.fullmatch(r"[yYnN]|[-+.0-9][-+.\w]*(?<![smh])", text) or re.search("[\x85\u2028\u2029]", text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if fragile else "|" if "\n" in text else None)


_Dumper.add_representer(str, _text)


def to_yaml(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def check_namespace(flag: str, name: str) -> None:
    if not NAMESPACE.fullmatch(name):
        raise InputError(f"{flag}: {name!r} is not a namespace's name; use lower-case letters, digits and hyphens")


def check_outputs(outputs: dict[str, Path | None], inputs: Sequence[str]) -> None:
    """`outputs` are by flag. None of them may be a file that is read, or another of them."""
    taken = {Path(path).resolve() for path in inputs}
    for flag, path in outputs.items():
        if path is None:
            continue
        if path.resolve() in taken:
            raise InputError(f"{flag}: {path} is also given to another flag and would be overwritten; use another file")
        taken.add(path.resolve())
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not path.exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{flag}: cannot write {path}, as {folder} is not a folder that you can write to")
