"""Turns an active revision back into the policy that resolves to it, for another namespace."""

from collections.abc import Iterator
from functools import partial

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.configuration import resolve
from judgeguard.api.errors import InputError, RefusedError
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy, JudgePolicySpec
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.rules.allowlist import refuse_policy
from judgeguard.api.spec.guardrail import Guardrail, Scoring
from judgeguard.api.spec.screen import Head
from judgeguard.api.status.binding import PolicyState
from judgeguard.changes import words
from judgeguard.changes.proposals import Proposal, Write
from judgeguard.changes.revisions import bindings_of, find_revision, has_passed, listed, verified
from judgeguard.evaluation.cases.sources import identify_cases
from judgeguard.kube import kinds
from judgeguard.kube.connection import Connection
from judgeguard.manifests import writing


def propose_promotion(cluster: Connection, name: str, source: str | None, to: str, digest: str | None) -> Proposal:
    writing.check_namespace("--to", to)
    if (namespace := source or cluster.namespace) == to:
        raise InputError(f"--to: {to} is also the source; name the source with --from")
    revision, state = _active(cluster, namespace, name, digest)
    policy = next((policy for policy in cluster.all(JudgePolicy, namespace) if policy.name == name), None)
    spec = _rebuild(revision, state, policy)
    _check_judge(cluster, spec, revision, to)
    writes, cases = [], None
    if reference := spec.evaluation and spec.evaluation.cases.config_map_ref:
        if not (cases := cluster.get(kinds.CONFIG_MAPS, namespace, reference.name)):
            raise InputError(
                f"ConfigMap {reference.name}, with the cases, is not in namespace {namespace}; apply it there"
            )
        writes.append(Write(kinds.CONFIG_MAPS, _copy_of_cases(cases, to), partial(_with_cases, cases, reference.key)))
    metadata = writing.metadata(name, to, policy.metadata.to_json() if policy else None)
    manifest = writing.manifest("JudgePolicy", metadata, spec)
    writes.append(Write(kinds.POLICIES, manifest, lambda stored: stored | {"spec": manifest["spec"]}))
    return Proposal(writes, list(_notes(revision, policy, spec, cases)))


def _active(cluster: Connection, namespace: str, name: str, given: str | None) -> tuple[JudgeRevision, PolicyState]:
    """The revision, and the state that names the JudgeModels that it calls."""
    states = [binding.status.policy(name) for binding in bindings_of(cluster, namespace, name)]
    active = {state.active_digest: state for state in states if state.active_digest}
    if given is None and len(active) > 1:
        raise InputError(f"several revisions are active; choose one with --digest: {listed(active)}")
    revision = find_revision(cluster, namespace, name, next(iter(active), None) if given is None else given)
    subject = f"revision {names.short(revision.spec.digest)} of {name}"
    if revision.spec.digest not in active:
        raise RefusedError(
            f"{subject} is not active in {namespace} (active: {listed(active)}); see: judgeguard status -n {namespace}"
        )
    if not has_passed(revision):
        raise RefusedError(
            f"{subject} has not passed an evaluation in {namespace}; see: judgeguard history {name} -n {namespace}"
        )
    return verified(revision), active[revision.spec.digest]


def _check_judge(cluster: Connection, spec: JudgePolicySpec, revision: JudgeRevision, to: str) -> None:
    models = {model.name: model for model in cluster.all(JudgeModel)}
    # Admission applies the namespaceSelector in any case, so not being allowed to read namespaces is no obstacle.
    if refusal := refuse_policy(spec, models.values(), cluster.labels_of(to)):
        raise RefusedError(f"{to} would deny the policy: {refusal.message}")
    embedder = models[spec.embedder_name].spec if spec.screen else None
    if embedder and (screen := revision.spec.configuration.screen) and embedder.identity() != screen.embedder:
        raise RefusedError(
            f"JudgeModel {spec.embedder_name} is no longer the embedder that this revision was made with; "
            "tune the screen with the present one, and promote that"
        )
    if (judge := spec.model_name) and resolve(spec, models[judge].spec, embedder).digest != revision.spec.digest:
        raise RefusedError(
            f"JudgeModel {judge} is no longer the judge that this revision was made with, so the digest would differ; "
            "promote a revision made with the present one"
        )


def _notes(
    revision: JudgeRevision, policy: JudgePolicy | None, spec: JudgePolicySpec, cases: Json | None
) -> Iterator[str]:
    yield f"{revision.spec.policy} at {revision.spec.digest}, which is active in {revision.namespace}"
    yield from words.indented(words.evidence(revision))
    if policy and policy.status.digest != revision.spec.digest:
        yield "note: the policy has changed since; these manifests hold the active revision, not that change"
    run = revision.status.settled()
    if spec.evaluation is None:
        yield "warning: its evaluation block is gone from the source; add spec.evaluation, or it cannot be evaluated"
    elif run and identify_cases(spec.evaluation.cases, cases)[0] != run.cases_hash:
        yield "warning: the cases have changed since it passed; these manifests hold the present ones"
    if spec.evaluation and (volume := spec.evaluation.cases.volume):
        yield f"note: the cases are on the volume {volume.claim_name}, which the other namespace needs too"


def _rebuild(revision: JudgeRevision, state: PolicyState, policy: JudgePolicy | None) -> JudgePolicySpec:
    """The policy may have moved on, so it gives only what a revision does not hold."""
    configuration = revision.spec.configuration
    spec = configuration.model_dump(mode="json", include=set(Guardrail.model_fields))
    scoring = configuration.model_dump(mode="json", include=set(Scoring.model_fields))
    if configuration.judge:
        spec["judge"] = {"modelRef": {"name": state.judge or revision.spec.model_name}, **scoring}
    if configuration.screen:
        head = configuration.screen.model_dump(mode="json", include=set(Head.model_fields))
        spec["judge"]["screen"] = {"modelRef": {"name": state.embedder or revision.spec.embedder_name}, **head}
    if policy:
        spec["revisionHistoryLimit"] = policy.spec.revision_history_limit
    if policy and policy.spec.evaluation:
        run = revision.status.settled()
        marks = run.marks.model_dump(mode="json") if run and run.marks else {}
        spec["evaluation"] = policy.spec.evaluation.to_json() | marks
    return JudgePolicySpec.from_json(spec)


def _copy_of_cases(config_map: Json, namespace: str) -> Json:
    """With all of its keys, since other policies may share it."""
    metadata = writing.metadata(config_map["metadata"]["name"], namespace, config_map["metadata"])
    data = {field: config_map[field] for field in ("data", "binaryData") if config_map.get(field)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **data}


def _with_cases(copy: Json, key: str, stored: Json) -> Json:
    """Only that key changes: the others may be the cases of policies that are not being promoted."""
    merged = dict(stored)
    for field in ("data", "binaryData"):
        kept = {name: value for name, value in stored.get(field, {}).items() if name != key}
        merged[field] = kept | {name: value for name, value in copy.get(field, {}).items() if name == key}
    return merged
