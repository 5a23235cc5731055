"""`approve`, `promote` and `rollback`: each prints manifests for Git, or applies them."""

import click

from judgeguard.api.errors import InputError
from judgeguard.changes.approval import propose_approval
from judgeguard.changes.binding_approval import propose_edit_approval
from judgeguard.changes.promotion import propose_promotion
from judgeguard.changes.proposals import Proposal
from judgeguard.changes.rollback import propose_pin, propose_unpin
from judgeguard.cli import options
from judgeguard.cli.cluster import kubectl_flags
from judgeguard.cli.render.output import print_manifests, warn
from judgeguard.kube.connection import Connection


@click.command()
@click.argument("subject", metavar="POLICY|binding/NAME")
@click.option("--digest", metavar="DIGEST", help="The revision, or the start of its digest. For a binding, the edit.")
@options.files("The binding as it is to be: a manifest, a folder of them, or - for standard input.")
@click.option("--delete", is_flag=True, help="Approve deleting the binding.")
@click.option("--comment", metavar="TEXT", help="Why, or a link to the review.")
@click.option("--apply", is_flag=True, help="Create it in the cluster, in your name.")
@kubectl_flags
@options.output("yaml", "json")
def approve(
    subject: str,
    digest: str | None,
    files: tuple[str, ...],
    delete: bool,
    comment: str | None,
    apply: bool,
    cluster: Connection,
    output: str,
) -> None:
    """Print a JudgeApproval for one revision of POLICY, and on standard error what it approves.

    Without --digest, that is the candidate that bindings wait on, or else the revision that the policy resolves to.
    The approver is whoever creates the object.

    With binding/NAME, approve one edit that weakens a protected binding, or its deletion. Exit status 1 if the edit
    weakens nothing, or is not the one that --digest names.
    """
    if (name := subject.removeprefix("binding/")) != subject:
        proposal = propose_edit_approval(cluster, name, files=files, delete=delete, digest=digest, comment=comment)
    elif files or delete:
        raise InputError("-f and --delete are for a binding; name it as binding/NAME")
    else:
        proposal = propose_approval(cluster, subject, digest, comment)
    _carry_out(proposal, cluster, output, apply=apply)


@click.command()
@click.argument("name", metavar="POLICY")
@click.option("--from", "source", metavar="NAMESPACE", help="Where it is active. Unset, -n or the context's.")
@click.option("--to", required=True, metavar="NAMESPACE", help="The namespace to write manifests for.")
@click.option("--digest", metavar="DIGEST", help="Refuse unless this revision is active, and choose it among several.")
@click.option("--apply", is_flag=True, help="Apply them. The gates of the bindings there still hold.")
@kubectl_flags
@options.output("yaml", "json")
def promote(
    name: str, source: str | None, to: str, digest: str | None, apply: bool, cluster: Connection, output: str
) -> None:
    """Print the JudgePolicy and cases that give another namespace the revision that is active in this one.

    Exit status 1 if no such revision is active, it has not passed its evaluation, or its judge may not be used there.
    """
    _carry_out(propose_promotion(cluster, name, source, to, digest), cluster, output, apply=apply, as_list=True)


@click.command()
@click.argument("policy")
@click.option("--binding", "name", metavar="NAME", help="The binding, where several list the policy.")
@click.option("--to", metavar="DIGEST", help="The revision. Unset, the one that was active before the present one.")
@click.option("--unpin", is_flag=True, help="Remove the pin, so that the binding follows the policy again.")
@click.option("--apply", is_flag=True, help="Change the binding in the cluster.")
@kubectl_flags
@options.output("yaml", "json")
def rollback(
    policy: str, name: str | None, to: str | None, unpin: bool, apply: bool, cluster: Connection, output: str
) -> None:
    """Print the JudgeBinding with POLICY pinned to an earlier revision.

    Exit status 1 if there is none to go back to, or its judge is withdrawn.
    """
    if unpin and to is not None:
        raise InputError("--unpin removes the pin and --to sets it; give one of them")
    proposal = propose_unpin(cluster, policy, name) if unpin else propose_pin(cluster, policy, name, to)
    _carry_out(proposal, cluster, output, apply=apply)
    if apply:
        warn("note: if Git manages this binding, commit the change too, or it is undone")


def _carry_out(proposal: Proposal, cluster: Connection, output: str, *, apply: bool, as_list: bool = False) -> None:
    warn(*proposal.notes)
    for write in proposal.writes if apply else []:
        write.apply(cluster)
    print_manifests([write.manifest for write in proposal.writes], output, applied=apply, as_list=as_list)
