"""Turns an active revision back into the policy that resolves to it."""

from judgeguard.api.base import Json
from judgeguard.api.policy import JudgePolicy, JudgePolicySpec
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.spec.guardrail import Guardrail, Scoring
from judgeguard.changes import git


def rebuild(revision: JudgeRevision, judge: str, policy: JudgePolicy | None) -> JudgePolicySpec:
    """The policy may have moved on, so it gives only what a revision does not hold."""
    configuration = revision.spec.configuration
    spec = configuration.model_dump(mode="json", include=set(Guardrail.model_fields))
    scoring = configuration.model_dump(mode="json", include=set(Scoring.model_fields))
    spec["judge"] = {"modelRef": {"name": judge}, **scoring}
    if policy:
        spec["revisionHistoryLimit"] = policy.spec.revision_history_limit
    if policy and policy.spec.evaluation:
        run = revision.status.settled()
        marks = run.marks.model_dump(mode="json") if run and run.marks else {}
        spec["evaluation"] = policy.spec.evaluation.to_json() | marks
    return JudgePolicySpec.from_json(spec)


def copy_of_cases(config_map: Json, namespace: str) -> Json:
    """With all of its keys, since other policies may share it."""
    metadata = git.metadata(config_map["metadata"]["name"], namespace, config_map["metadata"])
    data = {field: config_map[field] for field in ("data", "binaryData") if config_map.get(field)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **data}


def with_cases(stored: Json, copy: Json, key: str) -> Json:
    """Only that key changes: the others may be the cases of policies that are not being promoted."""
    merged = dict(stored)
    for field in ("data", "binaryData"):
        kept = {name: value for name, value in stored.get(field, {}).items() if name != key}
        merged[field] = kept | {name: value for name, value in copy.get(field, {}).items() if name == key}
    return merged
