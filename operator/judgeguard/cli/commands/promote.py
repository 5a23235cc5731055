"""`judgeguard promote`: the manifests that give another namespace the revision that is active in this one."""

from collections.abc import Iterator

import click

from judgeguard.api import names
from judgeguard.api.allowlist import refuse_policy
from judgeguard.api.base import Json
from judgeguard.api.configuration import resolve
from judgeguard.api.errors import InputError
from judgeguard.api.policy import JudgePolicy, JudgePolicySpec
from judgeguard.api.revision import JudgeRevision
from judgeguard.changes import digests, git, promotion, writes
from judgeguard.cli import cluster, options
from judgeguard.cli.render import words
from judgeguard.evaluation.cases.sources import identify_cases
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, tolerate


@click.command()
@click.argument("name", metavar="POLICY")
@click.option("--from", "source", metavar="NAMESPACE", help="Where it is active. Unset, -n or the context's.")
@click.option("--to", required=True, metavar="NAMESPACE", help="The namespace to write manifests for.")
@click.option("--digest", metavar="DIGEST", help="Refuse unless this revision is active, and choose it among several.")
@click.option("--apply", is_flag=True, help="Apply them. The gates of the bindings there still hold.")
@cluster.flags
@git.output
def command(
    name: str, source: str | None, to: str, digest: str | None, apply: bool, target: cluster.Target, output: str
) -> None:
    """Print the JudgePolicy and cases that give another namespace the revision that is active in this one.

    Exit status 1 if no such revision is active, it has not passed its evaluation, or its judge may not be used there.
    """
    options.check_namespace("--to", to)

    async def work(reader: cluster.Reader) -> list[Json]:
        namespace = source or target.namespace
        if namespace == to:
            raise InputError(f"--to: {to} is also the source; name the source with --from")
        revision, judge = await _active(reader, namespace, name, digest)
        policy = next((policy for policy in await reader.all(JudgePolicy, namespace) if policy.name == name), None)
        spec = promotion.rebuild(revision, judge, policy)
        await _check_judge(reader, spec, revision, to)
        cases = await _cases(reader.kube, namespace, spec)
        words.say(_notes(revision, policy, spec, cases), stderr=True)
        metadata = git.metadata(name, to, policy.metadata.to_json() if policy else None)
        manifests = [
            *([promotion.copy_of_cases(cases, to)] if cases else []),
            git.manifest("JudgePolicy", metadata, spec),
        ]
        if apply:
            await _apply(reader.kube, manifests, spec)
        return manifests

    git.show(target.run(work), output, applied=apply, as_list=True)


async def _active(reader: cluster.Reader, namespace: str, name: str, given: str | None) -> tuple[JudgeRevision, str]:
    """The revision, and the JudgeModel that it calls."""
    states = [binding.status.policy(name) for binding in await reader.bindings(namespace, name)]
    judges = {state.active_digest: state.judge for state in states if state.active_digest}
    if given is None and len(judges) > 1:
        raise InputError(f"several revisions are active; choose one with --digest: {digests.listed(judges)}")
    revision = await reader.revision(namespace, name, next(iter(judges), None) if given is None else given)
    subject = f"revision {names.short(revision.spec.digest)} of {name}"
    if revision.spec.digest not in judges:
        raise digests.Refused(
            f"{subject} is not active in {namespace} (active: {digests.listed(judges)}); "
            f"see: judgeguard status -n {namespace}"
        )
    if not words.has_passed(revision):
        raise digests.Refused(
            f"{subject} has not passed an evaluation in {namespace}; see: judgeguard history {name} -n {namespace}"
        )
    return digests.verified(revision), judges[revision.spec.digest] or revision.spec.model_name


async def _check_judge(reader: cluster.Reader, spec: JudgePolicySpec, revision: JudgeRevision, to: str) -> None:
    labels = None
    # Admission applies the namespaceSelector in any case, so not being allowed to read namespaces is no obstacle.
    with tolerate(403):
        found = await reader.kube.get(kinds.NAMESPACES, "", to)
        labels = found["metadata"]["labels"] if found else None
    models = {model.name: model for model in await reader.models()}
    if refusal := refuse_policy(spec, models.values(), labels):
        raise digests.Refused(f"{to} would deny the policy: {refusal.message}")
    judge = spec.judge.model_ref.name
    if resolve(spec, models[judge].spec).digest != revision.spec.digest:
        raise digests.Refused(
            f"JudgeModel {judge} is no longer the judge that this revision was made with, so the digest would differ; "
            "promote a revision made with the present one"
        )


async def _cases(kube: Kube, namespace: str, spec: JudgePolicySpec) -> Json | None:
    reference = spec.evaluation.cases.config_map_ref if spec.evaluation else None
    found = await kube.get(kinds.CONFIG_MAPS, namespace, reference.name) if reference else None
    if reference and not found:
        raise InputError(f"ConfigMap {reference.name}, with the cases, is not in namespace {namespace}; apply it there")
    return found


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


async def _apply(kube: Kube, manifests: list[Json], spec: JudgePolicySpec) -> None:
    policy = manifests[-1]
    if spec.evaluation and (reference := spec.evaluation.cases.config_map_ref):
        cases = manifests[0]
        await writes.apply(kube, kinds.CONFIG_MAPS, cases, lambda old: promotion.with_cases(old, cases, reference.key))
    await writes.apply(kube, kinds.POLICIES, policy, lambda old: old | {"spec": policy["spec"]})
