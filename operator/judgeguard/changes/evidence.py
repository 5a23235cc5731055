"""The full reports of evaluations that ran in the cluster."""

from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.changes.revisions import bindings_of, find_revision, revisions_of, stand_ins
from judgeguard.evaluation.report import PolicyReport, build_report
from judgeguard.kube.connection import Connection
from judgeguard.kube.results import read_shards
from judgeguard.protocol.results import merge_shards


def read_reports(
    cluster: Connection, name: str | None, digest: str | None, *, recheck: bool
) -> tuple[list[PolicyReport], AgentViews | None]:
    revisions, binding = _subjects(cluster, cluster.namespace, name, digest)
    reports = [_report(cluster, revision, binding, recheck=recheck) for revision in revisions]
    return reports, binding.status.agent_evaluation if binding else None


def _subjects(
    cluster: Connection, namespace: str, name: str | None, digest: str | None
) -> tuple[list[JudgeRevision], JudgeBinding | None]:
    kind, _, name = (name or "").rpartition("/")
    bindings = [binding for binding in cluster.all(JudgeBinding, namespace) if name in ("", binding.name)]
    policies = {policy.name for policy in cluster.all(JudgePolicy, namespace)}
    if name and not kind.lower().endswith("binding") and (name in policies or not bindings):
        using = bindings_of(cluster, namespace, name) + stand_ins(cluster, namespace, name)
        return [find_revision(cluster, namespace, name, digest)], using[0] if len(using) == 1 else None
    if len(bindings) != 1 or digest:
        raise InputError(f"name a policy of namespace {namespace}, or else a binding: {', '.join(policies) or 'none'}")
    digests = {s.name: s.candidate_digest or s.active_digest for s in bindings[0].status.own_policies}
    revisions = [find_revision(cluster, namespace, policy, digest) for policy, digest in digests.items() if digest]
    evaluated = [revision for revision in revisions if revision.status.evaluation]
    if not evaluated and not bindings[0].status.agent_evaluation:
        raise InputError(f"nothing in JudgeBinding {bindings[0].name} has been evaluated; see: judgeguard status")
    return evaluated, bindings[0]


def _report(
    cluster: Connection, revision: JudgeRevision, binding: JudgeBinding | None, *, recheck: bool
) -> PolicyReport:
    namespace, policy, status = revision.namespace, revision.spec.policy, revision.status
    run = status.recheck if recheck else status.evaluation
    if run and not run.results_hash and not recheck:
        run = status.previous or run
    shards = cluster.run(lambda kube: read_shards(kube, namespace, run)) if run and run.results_hash else None
    if not (run and run.marks and shards):
        rerun = f"kubectl annotate judgepolicy {policy} {names.RERUN_ANNOTATION}=$(date +%s) --overwrite"
        why = (
            "it has not been run"
            if run is None
            else f"they are gone; run it again with: {rerun}"
            if run.settled
            else run.message
        )
        raise InputError(f"{revision.name} has no results to show: {why}")
    active = binding.status.policy(policy).active_digest if binding else None
    compared = [comparison.digest for comparison in run.comparisons]
    against = active if active in compared else next(iter(compared), None)
    earlier = next(
        (r.status.settled() for r in revisions_of(cluster, namespace, policy) if r.spec.digest == against), None
    )
    earlier_shards = cluster.run(lambda kube: read_shards(kube, namespace, earlier)) if earlier else None
    return build_report(
        name=policy,
        namespace=namespace,
        judge_name=revision.spec.model_name,
        configuration=revision.spec.configuration,
        results=merge_shards(shards),
        marks=run.marks,
        baseline=(against, merge_shards(earlier_shards)) if against and earlier_shards else None,
    )
