"""Cases as JSON Lines, and as the ConfigMap that holds them."""

import json
import re
from collections.abc import Iterable

from pydantic import TypeAdapter, ValidationError

from judgeguard.api.base import Json, Name
from judgeguard.api.errors import InputError
from judgeguard.api.spec.evaluation import Case

KEY = "cases.jsonl"
MAX_CONFIG_MAP_BYTES = 2**20
# `kubectl apply` copies a manifest into an annotation, and those hold this much.
MAX_ANNOTATION_BYTES = 2**18
# JSON allows these as they are, but terminals obey some, and some readers break lines at others.
_UNSAFE = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]")
_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def is_formula(value: object) -> bool:
    """Whether a spreadsheet would run such a cell."""
    return isinstance(value, str) and (value.startswith(("\t", "\r")) or value.lstrip().startswith(_FORMULA))


def to_jsonl(cases: Iterable[Case]) -> str:
    lines = (json.dumps(case.model_dump(mode="json", exclude_defaults=True), ensure_ascii=False) for case in cases)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", "".join(f"{line}\n" for line in lines))


def to_config_map(cases: Iterable[Case], name: str, namespace: str = "") -> tuple[Json, list[str]]:
    """With any warning of its size."""
    try:
        TypeAdapter(Name).validate_python(name)
    except ValidationError as error:
        raise InputError(f"--config-map: {name!r} is no name; use lower-case letters, digits and hyphens") from error
    text = to_jsonl(cases)
    if (size := len(text.encode())) + len(KEY) > MAX_CONFIG_MAP_BYTES:
        raise InputError(
            f"--config-map: the cases take {size / 2**20:.1f} MiB, and a ConfigMap holds 1 MiB; "
            "use fewer, or put the file on a volume or at a URL"
        )
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {KEY: text}}
    too_large = len(json.dumps(config_map)) > MAX_ANNOTATION_BYTES - 1024
    return config_map, ["warning: it is too large for a plain kubectl apply; add --server-side"] if too_large else []
