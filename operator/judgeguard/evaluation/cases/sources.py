"""Finds a policy's cases in Kubernetes objects."""

import base64

from judgeguard.api.base import Json
from judgeguard.api.errors import InputError
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.spec.evaluation import Case, CaseSource, ConfigMapCases
from judgeguard.evaluation.cases.case_files import Parser, cases_hash, parse_cases


def identify_cases(source: CaseSource, config_map: Json | None) -> tuple[str, list[Case] | None]:
    """Their hash, and the cases. Those on a volume or at a URL are known by their checksum alone."""
    if elsewhere := source.volume or source.url:
        return "sha256:" + elsewhere.sha256.removeprefix("sha256:"), None
    ref = source.config_map_ref
    cases = cases_in_config_map(ref, config_map) if ref and config_map else source.inline or []
    return cases_hash(cases), cases


def cases_in_config_map(ref: ConfigMapCases, config_map: Json, parse: Parser = parse_cases) -> list[Case]:
    name = f"ConfigMap {ref.name}, key {ref.key}"
    text, binary = config_map.get("data") or {}, config_map.get("binaryData") or {}
    if not isinstance(text, dict) or not isinstance(binary, dict):
        raise InputError(f"ConfigMap {ref.name}: data must map each key to a file's text")
    if ref.key not in text and ref.key not in binary:
        keys = ", ".join(sorted(map(str, [*text, *binary]))) or "none"
        raise InputError(f"ConfigMap {ref.name} has no key {ref.key}; add it, or set configMapRef.key (it has: {keys})")
    try:
        data = str.encode(text[ref.key]) if ref.key in text else base64.b64decode(binary[ref.key])
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: must be text under data (write `{ref.key}: |`), or base64 in binaryData") from error
    return parse(data, name)


def cases_in_manifests(policy: JudgePolicy, config_maps: list[Json], parse: Parser = parse_cases) -> list[Case] | None:
    """None when the policy has no evaluation, or its cases are not among these manifests."""
    if policy.spec.evaluation is None:
        return None
    source = policy.spec.evaluation.cases
    if (ref := source.config_map_ref) is None:
        return source.inline
    named = [config_map for config_map in config_maps if config_map["metadata"].get("name") == ref.name]
    # A manifest with no namespace goes wherever it is applied.
    found = [each for each in named if _namespace(each) == policy.namespace]
    found = found or [each for each in named if not _namespace(each) or not policy.namespace]
    if any(each != found[0] for each in found):
        raise InputError(f"JudgePolicy {policy.name}: several ConfigMaps are named {ref.name}; pass only one of them")
    return cases_in_config_map(ref, found[0], parse) if found else None


def _namespace(config_map: Json) -> str:
    return str(config_map["metadata"].get("namespace") or "")
