"""`judgeguard report`: the full report of an evaluation that ran in the cluster."""

import sys
from pathlib import Path

import click

from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.cli import cluster, options
from judgeguard.evaluation.formats.data import to_json
from judgeguard.evaluation.formats.junit import to_junit
from judgeguard.evaluation.formats.page import to_html
from judgeguard.evaluation.formats.terminal import to_terminal
from judgeguard.evaluation.report import PolicyReport, build_report
from judgeguard.kube.results import read_shards
from judgeguard.protocol.results import merge_shards


@click.command()
@click.argument("name", required=False)
@click.option("--digest", metavar="DIGEST", help="This revision of the policy, or the start of its digest.")
@click.option("--recheck", is_flag=True, help="The latest scheduled evaluation, beside the one that gated it.")
@options.junit
@options.html
@cluster.flags
@options.output
def command(
    name: str | None,
    digest: str | None,
    recheck: bool,
    junit: Path | None,
    html: Path | None,
    target: cluster.Target,
    output: str,
) -> None:
    """Show the evaluation of a policy, or of every policy of a binding, with the agent's two views.

    NAME is a policy or a binding; write binding/NAME if both have that name. It may be left out where the namespace
    has one binding. Exit status 1 if an evaluation did not pass.
    """
    options.check_outputs({"--junit": junit, "--html": html}, [])

    async def read(reader: cluster.Reader) -> tuple[list[PolicyReport], AgentViews | None]:
        revisions, binding = await _subjects(reader, target.namespace, name, digest)
        reports = [await _report(reader, revision, binding, recheck=recheck) for revision in revisions]
        return reports, binding.status.agent_evaluation if binding else None

    reports, agent = target.run(read)
    for path, render in ((junit, to_junit), (html, to_html)):
        if path:
            options.write_file(path, render(reports, agent))
    if output == "json":
        options.print_json(to_json(reports, agent))
    else:
        options.console().print(to_terminal(reports, agent))
    sys.exit(0 if all(report.passed for report in reports) and (agent is None or agent.outcome == "Passed") else 1)


async def _subjects(
    reader: cluster.Reader, namespace: str, name: str | None, digest: str | None
) -> tuple[list[JudgeRevision], JudgeBinding | None]:
    kind, _, name = (name or "").rpartition("/")
    bindings = [binding for binding in await reader.all(JudgeBinding, namespace) if name in ("", binding.name)]
    policies = {policy.name for policy in await reader.all(JudgePolicy, namespace)}
    if name and not kind.lower().endswith("binding") and (name in policies or not bindings):
        using = await reader.bindings(namespace, name)
        return [await reader.revision(namespace, name, digest)], using[0] if len(using) == 1 else None
    if len(bindings) != 1 or digest:
        raise InputError(f"name a policy of namespace {namespace}, or else a binding: {', '.join(policies) or 'none'}")
    digests = {s.name: s.candidate_digest or s.active_digest for s in bindings[0].status.policies}
    revisions = [await reader.revision(namespace, policy, digest) for policy, digest in digests.items() if digest]
    evaluated = [revision for revision in revisions if revision.status.evaluation]
    if not evaluated and not bindings[0].status.agent_evaluation:
        raise InputError(f"nothing in JudgeBinding {bindings[0].name} has been evaluated; see: judgeguard status")
    return evaluated, bindings[0]


async def _report(
    reader: cluster.Reader, revision: JudgeRevision, binding: JudgeBinding | None, *, recheck: bool
) -> PolicyReport:
    namespace, policy, status = revision.namespace, revision.spec.policy, revision.status
    run = status.recheck if recheck else status.evaluation
    if run and not run.results_hash and not recheck:
        run = status.previous or run
    shards = await read_shards(reader.kube, namespace, run) if run and run.results_hash else None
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
        (r.status.settled() for r in await reader.revisions(namespace, policy) if r.spec.digest == against), None
    )
    earlier_shards = await read_shards(reader.kube, namespace, earlier) if earlier else None
    return build_report(
        name=policy,
        judge_name=revision.spec.model_name,
        configuration=revision.spec.configuration,
        results=merge_shards(shards),
        marks=run.marks,
        baseline=(against, merge_shards(earlier_shards)) if against and earlier_shards else None,
    )
