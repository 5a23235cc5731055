"""`suspend` and `resume`: stop the harm that a policy does, and enforce it again."""

import click

from judgeguard.changes.suspension import end_suspensions, propose_suspension
from judgeguard.cli import options
from judgeguard.cli.cluster import kubectl_flags
from judgeguard.cli.render.output import print_manifests, say, warn
from judgeguard.kube.connection import Connection


@click.command()
@click.argument("policy")
@click.option("--for", "duration", required=True, metavar="TIME", help="How long, from now: 30m, say. At most 24h.")
@click.option("--reason", required=True, metavar="TEXT", help="Why, or a link to the incident.")
@click.option("--apply", is_flag=True, help="Create it in the cluster, in your name.")
@kubectl_flags
@options.output("yaml", "json")
def suspend(policy: str, duration: str, reason: str, apply: bool, cluster: Connection, output: str) -> None:
    """Print a JudgeSuspension, under which POLICY logs in place of its action.

    It needs no approvals, and ends by itself. A mandated policy is suspended in its own namespace, for every binding
    that enforces it.
    """
    (write,), notes = propose_suspension(cluster, policy, duration, reason)
    if apply:
        write.apply(cluster)
    else:
        notes = [*notes, "note: nothing is suspended until you apply this, or run again with --apply"]
    warn(*notes)
    print_manifests([write.manifest], output, applied=apply)


@click.command()
@click.argument("policy")
@kubectl_flags
def resume(policy: str, cluster: Connection) -> None:
    """Delete the suspensions of POLICY that are in force, so that it is enforced again.

    Exit status 1 if there is none.
    """
    for name in end_suspensions(cluster, policy):
        say(f"JudgeSuspension {cluster.namespace}/{name} deleted")
