"""`judgeguard replay`: the configuration and request behind logged decisions, and what a judge says of them now."""

import sys
from pathlib import Path

import click

from judgeguard.api.errors import InputError
from judgeguard.changes.sides import RevisionSources, Side
from judgeguard.cli import options
from judgeguard.cli.cluster import kubectl_flags
from judgeguard.cli.render.output import print_file, warn, write_file
from judgeguard.cli.render.replay import print_replay
from judgeguard.kube.connection import Connection
from judgeguard.replay.labelling import to_cases
from judgeguard.replay.records import Calls, RecordSelection
from judgeguard.replay.replayer import Replayer


@click.command()
@click.argument("logs", nargs=-1, metavar="[LOG]...")
@options.files("Exported revisions, or policies and JudgeModels.")
@click.option("--against", metavar="CANDIDATE", help="Judge under this file, digest or namespace, written as for diff.")
@click.option("--policy", metavar="NAME", help="Only this policy's records.")
@options.calls
@click.option("--dry-run", is_flag=True, help="Show every judge request, and send none.")
@click.option("--cases", metavar="FILE", help="Call no judge: write cases to label, as .jsonl, .csv or .yaml.")
@kubectl_flags
@options.output("text", "json")
def replay(
    logs: tuple[str, ...],
    files: tuple[str, ...],
    against: str | None,
    policy: str | None,
    dry_run: bool,
    cases: str | None,
    cluster: Connection,
    output: str,
    **chosen: tuple[str, ...],
) -> None:
    """Show the configuration and judge request behind decision records, and judge them again.

    Each LOG, or standard input, is read as kubectl logs prints it. Revisions and JudgeModels come from manifests, and
    from the cluster if none are given or with -n, --context or --kubeconfig. Keys come from the variables named by
    credentialKey. Judge calls are billed. Exit status 1 if a verdict changed or could not be had.
    """
    side = None if against is None else Side.parse(against)
    calls = Calls.of(**chosen)
    records = RecordSelection(logs or ("-",), policy, calls, with_shadows=side is None, warn=warn)
    _check_flags(records.logs, files, side, cases)
    if cases is not None:
        text, notes, intact = to_cases(records, cases, warn)
        if cases == "-":
            print_file(text)
        else:
            write_file(Path(cases), text)
        warn(*notes)
        sys.exit(2 if records.damaged else 0 if intact else 1)
    offline = bool(files) if side is None else side.kind == "file" or (side.kind == "digest" and bool(files))
    replayer = Replayer(RevisionSources(files, cluster, online=not offline), side, policy, warn)
    results = (replayer.replay(record, dry_run=dry_run) for record in records)
    print_replay(replayer, results, output, every_request=dry_run or bool(calls.ids), chosen=bool(calls))
    sys.exit(2 if records.damaged or replayer.counts["revisionNotFound"] else 1 if replayer.failed else 0)


def _check_flags(logs: tuple[str, ...], files: tuple[str, ...], side: Side | None, cases: str | None) -> None:
    if cases is not None and side:
        raise InputError("--cases calls no judge, so it takes no --against; give one of them")
    if [*logs, *files, side and side.name].count("-") > 1:
        raise InputError("standard input can be read once; name the log's file, or the manifests'")
    if "-" in logs and sys.stdin.isatty():
        raise InputError("name a log file, or pipe one in: kubectl logs POD -c judgeguard | judgeguard replay")
