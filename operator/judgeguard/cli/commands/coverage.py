"""`coverage`: the fleet at a glance."""

import sys

import click

from judgeguard.changes.coverage import read_coverage
from judgeguard.cli import options
from judgeguard.cli.cluster import kubectl_flags
from judgeguard.cli.render.coverage import print_coverage
from judgeguard.kube.connection import Connection


@click.command()
@kubectl_flags
@options.all_namespaces
@options.output("text", "wide", "csv", "json")
def coverage(cluster: Connection, all_namespaces: bool, output: str) -> None:
    """Show one line for each binding, and for each workload that should be guarded and is not.

    Exit status 1 if a line is Uncovered, Suspended or Pending.
    """
    namespace = "" if all_namespaces else cluster.namespace
    report = read_coverage(cluster, namespace)
    print_coverage(report, namespace, output)
    sys.exit(1 if report.has_gaps else 0)
