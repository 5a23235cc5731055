"""`judgeguard add-cases`: an incident's records, as cases that every later revision must get right."""

import sys

import click

from judgeguard.api import names
from judgeguard.api.errors import InputError
from judgeguard.cli import options
from judgeguard.cli.cluster import kubectl_flags
from judgeguard.cli.render.output import print_manifests, replace_file, warn
from judgeguard.kube.connection import Connection
from judgeguard.replay.case_sets import add_in_files, propose_cases
from judgeguard.replay.mistakes import Label, to_must_pass
from judgeguard.replay.records import Calls, RecordSelection


@click.command("add-cases")
@click.argument("policy")
@click.argument("logs", nargs=-1, metavar="[LOG]...")
@click.option(
    "--expected",
    required=True,
    type=click.Choice(["compliant", "violating"], False),
    help="The right verdict: compliant for texts that were wrongly flagged, violating for those that got through.",
)
@options.calls
@click.option("--all", "everything", is_flag=True, help="Every record of the policy that has the other verdict.")
@click.option("--to", metavar="PATH", help="Edit this file of cases, or the policy's cases in these manifests.")
@click.option("--apply", is_flag=True, help="Change the set in the cluster.")
@kubectl_flags
@options.output("yaml", "json")
def add_cases(
    policy: str,
    logs: tuple[str, ...],
    expected: Label,
    everything: bool,
    to: str | None,
    apply: bool,
    cluster: Connection,
    output: str,
    **chosen: tuple[str, ...],
) -> None:
    """Add the texts that POLICY judged wrongly to its cases, with mustPass set.

    Each LOG, or standard input, is read as kubectl logs prints it. Without --to, the set is read from the cluster, and
    printed with the new cases. Running it again adds nothing. Name a mandated policy as its records do: NAMESPACE/NAME.
    """
    calls = Calls.of(**chosen)
    if everything == bool(calls):
        raise InputError("choose the records with --id, --request-id or --user, or else with --all")
    if to == "-" or (to and apply):
        raise InputError("--to edits a file or folder, and --apply the cluster; give one of them")
    if "-" in (logs := logs or ("-",)) and sys.stdin.isatty():
        raise InputError("name a log file, or pipe one in: kubectl logs POD -c judgeguard | judgeguard add-cases")
    cases, notes = to_must_pass(RecordSelection(logs, policy, calls, with_shadows=False, warn=warn), expected)
    home, name = names.home_of(policy)
    if to:
        edit = add_in_files(to, name, cases)
        warn(*notes, *edit.notes)
        if edit.data:
            replace_file(edit.path, edit.data)
            warn("note: the cases hold what users wrote; read them before you commit them")
        return
    (write,), more = propose_cases(cluster, home or cluster.namespace, name, cases)
    warn(*notes, *more)
    if apply:
        write.apply(cluster)
        warn("note: if Git manages this set, add them there too with --to, or they are lost at the next sync")
    print_manifests([write.manifest], output, applied=apply)
