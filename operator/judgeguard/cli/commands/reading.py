"""`status`, `report`, `history`, `usage` and `diff`: the commands that read the cluster."""

import sys
from pathlib import Path

import click

from judgeguard import clock
from judgeguard.accounting import chargeback
from judgeguard.api.errors import InputError
from judgeguard.changes import timeline
from judgeguard.changes.audit import audit
from judgeguard.changes.bill import read_bill
from judgeguard.changes.evidence import read_reports
from judgeguard.changes.overview import read_overview
from judgeguard.changes.pairs import compare
from judgeguard.changes.sides import Side
from judgeguard.cli import options
from judgeguard.cli.cluster import kubectl_flags
from judgeguard.cli.render.audit import print_audit
from judgeguard.cli.render.diff import print_diff
from judgeguard.cli.render.history import print_history
from judgeguard.cli.render.reports import show_reports
from judgeguard.cli.render.status import print_status
from judgeguard.cli.render.usage import print_usage
from judgeguard.kube.connection import Connection
from judgeguard.manifests.writing import check_outputs


@click.command()
@click.argument("binding", required=False)
@kubectl_flags
@options.all_namespaces
@options.output("text", "json")
def status(binding: str | None, cluster: Connection, all_namespaces: bool, output: str) -> None:
    """Show what each binding enforces, what it waits on, and what it has cost.

    Exit status 1 if a binding or policy is stalled, as when a gate has failed.
    """
    namespace = "" if all_namespaces and not binding else cluster.namespace
    overview = read_overview(cluster, namespace, binding)
    print_status(overview, namespace, output)
    sys.exit(1 if overview.stalled else 0)


@click.command()
@click.argument("name", required=False)
@click.option("--digest", metavar="DIGEST", help="This revision of the policy, or the start of its digest.")
@click.option("--recheck", is_flag=True, help="The latest scheduled evaluation, beside the one that gated it.")
@options.junit
@options.html
@kubectl_flags
@options.output("text", "json")
def report(
    name: str | None,
    digest: str | None,
    recheck: bool,
    junit: Path | None,
    html: Path | None,
    cluster: Connection,
    output: str,
) -> None:
    """Show the evaluation of a policy, or of every policy of a binding, with the agent's two views.

    NAME is a policy or a binding; write binding/NAME if both have that name. It may be left out where the namespace
    has one binding. Exit status 1 if an evaluation did not pass.
    """
    check_outputs({"--junit": junit, "--html": html}, [])
    reports, agent = read_reports(cluster, name, digest, recheck=recheck)
    show_reports(reports, agent, output, junit, html)
    sys.exit(0 if all(report.passed for report in reports) and (agent is None or agent.outcome == "Passed") else 1)


@click.command()
@click.argument("policy", required=False)
@kubectl_flags
@options.all_namespaces
@click.option("--at", metavar="TIME", help="What was enforced then: 2026-03-01T14:30:00Z, a whole day in UTC, or now.")
@options.output("text", "csv", "json")
def history(policy: str | None, cluster: Connection, all_namespaces: bool, at: str | None, output: str) -> None:
    """Show each revision of POLICY, newest first: its changes, evidence, approvers and times in force.

    With no POLICY, show every policy of the namespace. With -A, --at or -o csv, show one row for each time in force,
    those of deleted bindings and namespaces included.
    """
    if all_namespaces or at is not None or output == "csv":
        namespace = "" if all_namespaces else cluster.namespace
        print_audit(audit(cluster, namespace, policy, at), namespace, output)
    else:
        print_history(timeline.history(cluster, policy), cluster.namespace, output)


@click.command()
@click.argument("binding", required=False)
@kubectl_flags
@options.all_namespaces
@click.option(
    "--period",
    default="this-month",
    show_default=True,
    help="YYYY-MM, YYYY-MM-DD, this-month, last-month, current (each binding's own day or month) or all. In UTC.",
)
@click.option(
    "--by",
    multiple=True,
    metavar="KEY,...",
    help=(
        f"What a row stands for, besides its purpose: {', '.join(chargeback.KEYS)}, or label:KEY for a label that the "
        "namespace or binding had at the time. Default: namespace,binding."
    ),
)
@options.output("text", "csv", "json")
def usage(
    binding: str | None, cluster: Connection, all_namespaces: bool, period: str, by: tuple[str, ...], output: str
) -> None:
    """Show what judging has cost: checks, calls, tokens and exact units, with each purpose apart."""
    now = clock.now()
    period, keys = chargeback.parse_period(period, now), chargeback.parse_keys(by)
    if binding and all_namespaces:
        raise InputError("a binding is named within one namespace: use -n in place of -A")
    namespace = "" if all_namespaces else cluster.namespace
    print_usage(read_bill(cluster, namespace, binding, period=period, by=keys, now=now), namespace, output)


@click.command()
@click.argument("a")
@click.argument("b")
@options.files("JudgeModels or exported revisions for both sides.")
@click.option("--policy", metavar="NAME", help="Only this policy.")
@kubectl_flags
@options.output("text", "json")
def diff(a: str, b: str, files: tuple[str, ...], policy: str | None, cluster: Connection, output: str) -> None:
    """Compare A and B field by field, after resolving each judge. Exit status 1 if they differ.

    \b
    Each side is the first of these that fits. A prefix settles it:
      file:PATH      a file or folder that exists, or - for standard input
      sha256:DIGEST  4 or more hexadecimal digits: a revision in -f or in the cluster
      ns:NAME        a namespace: the revisions that its bindings enforce
    """
    sides = Side.parse(a), Side.parse(b)
    pairs = compare(cluster, sides, files, policy)
    print_diff(pairs, *sides, output)
    sys.exit(0 if all(pair.same for pair in pairs) else 1)
