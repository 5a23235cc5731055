"""One file for sidecars of every release.

Its top level holds only what the oldest sidecar understands. Where the configuration says more, the top level keeps
what that sidecar was last given, and the fields that differ go under `newer`, which it passes over. A sidecar that
serves less than the whole configuration reports the configuration's id with PARTIAL after it.
"""

import functools
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError
from pydantic_core import to_json

from judgeguard.api.base import Json, Model
from judgeguard.api.model import JudgeIdentity
from judgeguard.protocol.sidecar_config import ResolvedPolicy, SidecarConfig

OLDEST = "0.1.0"
PARTIAL = "-partial"
# The most that the API server stores in one ConfigMap.
MAX_FILE_BYTES = 2**20
TOO_OLD = "this sidecar is too old for its binding's policies: restart the pod"
# Settings that the oldest sidecar passes over, and yet follows.
_AS_THE_OLDEST_DOES = [("blockedTurns", "Keep")]
_TYPES: Json = {"object": dict, "array": list, "string": str, "number": int | float, "integer": int, "boolean": bool}


class _EmbedderOutline(Model):
    name: str = ""
    withdrawn: bool = False


class _PolicyOutline(Model):
    embedder: _EmbedderOutline | None = None
    model_name: str = ""
    withdrawn: bool = False
    configuration: Json = Field(default={})


class _Outline(Model):
    """What every release's file has, and so all that a withdrawal may depend on."""

    binding: str
    policies: list[_PolicyOutline] = Field(default=[])
    newer: Json = Field(default={})


def render(whole: Json, last: str, resolve: Callable[[ResolvedPolicy], ResolvedPolicy]) -> str:
    """The file that follows `last`. `resolve` says whether the judge of a policy that is kept may still be called."""
    unread = {field for field, value in whole.items() if not oldest_reads({field: value})}
    if not unread:
        return to_json(whole).decode()
    if unread.isdisjoint(_oldest_schema()["properties"]):
        # It only passes over fields that it never had, as under a mandate, so nothing of `last` is kept.
        older = {field: whole[field] for field in whole if field not in {*unread, "shadows"}} | {"id": _partial(whole)}
    else:
        older = _fall_back(whole, oldest_reads, _top_level(last)).resolved(resolve).content()
    text = _layered(older, whole)
    return text if len(text.encode()) <= MAX_FILE_BYTES else _layered(_parse(older).refusing(TOO_OLD).content(), whole)


def read(text: str | bytes, last: SidecarConfig | None = None) -> tuple[SidecarConfig, list[str]]:
    """As much as this release can serve, and the fields that it cannot. Raises ValidationError if it is no such file.

    For those fields it stays with `last`, or else with the top level.
    """
    outline = _Outline.model_validate_json(text)
    top = _top_level(text)
    whole = {field: value for field, value in (top | outline.newer).items() if value is not None}
    try:
        config, unread = _parse(whole), []
    except ValidationError:
        unread = [field for field, value in whole.items() if not _reads({field: value})]
        config = _fall_back(whole, _reads, top | (last.content() if last else {}))
    if "policies" in unread:
        listed = [*outline.policies, *_Outline.model_validate(whole).policies]
        config = config.resolved(lambda policy: policy.model_copy(update={"withdrawn": not _vouch(listed, policy)}))
        config = config.resolved(lambda policy: _with_vouched_embedder(listed, policy))
    usable = config.with_usable_upstreams(last)
    if usable.upstreams == config.upstreams:
        return config, unread
    return usable.model_copy(update={"id": _partial(whole)}), [*unread, "upstreams"]


def _fall_back(whole: Json, reads: Callable[[Json], bool], last: Json) -> SidecarConfig:
    """Fields go whole: with some of its policies left out, a binding would guard less than it ever did."""
    fields: Json = {}
    for field in whole.keys() - {"shadows"}:
        offers = ({field: source[field]} for source in (whole, last) if field in source)
        fields |= next((offer for offer in offers if reads(offer)), {})
    config = _parse(fields | {"id": _partial(whole)})
    return config.refusing(TOO_OLD) if whole.get("policies") and not config.policies else config


def _vouch(listed: list[_PolicyOutline], kept: ResolvedPolicy) -> bool:
    """A judge that the file no longer names could be withdrawn unseen, so it counts as withdrawn."""
    if kept.configuration.judge is None:
        return True
    judges = (entry for entry in listed if entry.model_name == kept.model_name and not entry.withdrawn)
    return not kept.withdrawn and any(
        _identity(entry.configuration.get("judge")) == kept.configuration.judge for entry in judges
    )


def _with_vouched_embedder(listed: list[_PolicyOutline], kept: ResolvedPolicy) -> ResolvedPolicy:
    """The same holds for a screen's model."""
    if not (kept.embedder and kept.configuration.screen):
        return kept
    alive = _EmbedderOutline(name=kept.embedder.name)
    screens = (entry.configuration.get("screen") for entry in listed if entry.embedder == alive)
    named = [_identity(screen.get("embedder")) for screen in screens if isinstance(screen, dict)]
    vouched = kept.configuration.screen.embedder in named
    return kept if vouched else kept.screened_by(kept.embedder.model_copy(update={"withdrawn": True}))


def _identity(fields: Any) -> JudgeIdentity | None:
    try:
        return JudgeIdentity.model_validate(fields)
    except ValidationError:
        return None


def _layered(older: Json, whole: Json) -> str:
    newer = {field: whole.get(field) for field in whole | older if whole.get(field) != older.get(field)}
    return to_json(older | {"newer": newer}).decode()


def _top_level(text: str | bytes) -> Json:
    try:
        return {field: value for field, value in json.loads(text).items() if field != "newer"}
    except (ValueError, AttributeError):
        return {}


def _partial(whole: Json) -> str:
    return f"{whole.get('id', '')}{PARTIAL}"


def _parse(fields: Json) -> SidecarConfig:
    # A setting that is passed over is not enforced, so here an unknown field is never harmless.
    return SidecarConfig.model_validate(fields, extra="forbid")


def _reads(fields: Json) -> bool:
    try:
        return bool(_parse({"binding": ""} | fields))
    except ValidationError:
        return False


def oldest_reads(fields: Json) -> bool:
    needed = {field: value for field, value in fields.items() if (field, value) not in _AS_THE_OLDEST_DOES}
    return _conforms({"binding": ""} | needed, _oldest_schema())


@functools.cache
def _oldest_schema() -> Json:
    """The JSON Schema of the oldest sidecar's SidecarConfig. It never changes."""
    return dict(json.loads(Path(__file__).with_name("oldest_sidecar.json").read_bytes()))


def _conforms(value: Any, node: Json) -> bool:
    """Knows the keywords of that one schema. An object may have only the properties that are listed."""
    if "$ref" in node:
        node = _oldest_schema()["$defs"][node["$ref"].rpartition("/")[2]] | node
    if "anyOf" in node:
        return any(_conforms(value, option) for option in node["anyOf"])
    if not isinstance(value, _TYPES.get(node["type"], type(None))):
        return False
    if known := node.get("properties"):
        named = set(node.get("required", ())) <= value.keys() <= known.keys()
        return named and all(_conforms(item, known[name]) for name, item in value.items())
    if isinstance(value, list):
        counted = node.get("minItems", 0) <= len(value) <= node.get("maxItems", len(value))
        return counted and all(_conforms(item, node["items"]) for item in value)
    if isinstance(value, str):
        sized = node.get("minLength", 0) <= len(value) <= node.get("maxLength", len(value))
        listed = value in node.get("enum", [node.get("const", value)])
        return sized and listed and bool(re.search(node.get("pattern", ""), value))
    return not isinstance(value, int | float) or node.get("minimum", value) <= value <= node.get("maximum", value)
