"""Manifests as one would commit them: no defaults, and nothing that a server or a tool has added."""

import re
from collections.abc import Mapping
from typing import Any

import click
import yaml

from judgeguard.api.base import Json, Model
from judgeguard.api.names import API_VERSION
from judgeguard.cli import options

# Left on a copy, Flux's, Helm's and Argo CD's marks would hand it to the owner of the original.
_NOT_THE_USERS = re.compile(
    r"(judgeguard\.dev|kubectl\.kubernetes\.io|meta\.helm\.sh|config\.kubernetes\.io)/.*"
    r"|(kustomize|helm)\.toolkit\.fluxcd\.io/name(space)?|argocd\.argoproj\.io/(tracking-id|instance)"
    r"|app\.kubernetes\.io/(instance|managed-by)|helm\.sh/chart"
)

output = click.option(
    "-o", "--output", type=click.Choice(["yaml", "json"], case_sensitive=False), default="yaml", help="The format."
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


def show(manifests: list[Json], output: str, *, applied: bool = False, as_list: bool = False) -> None:
    if output == "json":
        options.print_json({"apiVersion": "v1", "kind": "List", "items": manifests} if as_list else manifests[0])
    elif applied:
        for each in manifests:
            click.echo(f"{each['kind']} {each['metadata']['namespace']}/{each['metadata']['name']} applied")
    else:
        # Bytes, so that a redirected file is UTF-8 whatever the terminal's encoding.
        click.echo(to_yaml(*manifests).encode(), nl=False)
