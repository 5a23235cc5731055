"""`judgeguard replay`: the configuration and request behind logged decisions, and what a judge says of them now."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import click

from judgeguard.api.errors import InputError
from judgeguard.changes.sides import Side, Sources
from judgeguard.cli import cluster, options
from judgeguard.cli.render import words
from judgeguard.cli.render.replay import JsonOutput, Output, TextOutput
from judgeguard.replay.catalog import Catalog, candidates
from judgeguard.replay.labelling import write_cases
from judgeguard.replay.records import Record, read_records
from judgeguard.replay.replayer import open_judge, replay


@dataclass
class Selection:
    """The records of the logs that the flags choose."""

    logs: tuple[str, ...]
    policy: str | None
    ids: tuple[str, ...]
    with_shadows: bool
    damaged: int = 0

    def __iter__(self) -> Iterator[Record]:
        seen = chosen = 0
        # Ctrl-C is how a followed log ends.
        with suppress(KeyboardInterrupt):
            for record in (record for log in self.logs for record in read_records(log, self._report)):
                seen += 1
                if self._wants(record):
                    chosen += 1
                    yield record
        if not seen:
            raise InputError("found no decision record; give the UTF-8 output of: kubectl logs POD -c judgeguard")
        if not chosen:
            raise InputError(f"none of the {seen:,} records was chosen; check --policy and --id")

    def _wants(self, record: Record) -> bool:
        if self.ids:
            return record.id.startswith(self.ids) and self.policy in (None, record.policy)
        return self.policy in (None, record.policy) and (self.with_shadows or record.purpose != "shadow")

    def _report(self, damage: str) -> None:
        self.damaged += 1
        words.say([f"error: {damage}"], stderr=True)


@click.command()
@click.argument("logs", nargs=-1, metavar="[LOG]...")
@click.option(
    "-f", "--filename", "files", multiple=True, metavar="PATH", help="Exported revisions, or policies and JudgeModels."
)
@click.option("--against", metavar="CANDIDATE", help="Judge under this file, digest or namespace, written as for diff.")
@click.option("--policy", metavar="NAME", help="Only this policy's records.")
@click.option("--id", "ids", multiple=True, metavar="ID", help="Only the record whose id starts so. May be repeated.")
@click.option("--dry-run", is_flag=True, help="Show every judge request, and send none.")
@click.option("--cases", metavar="FILE", help="Call no judge: write cases to label, as .jsonl, .csv or .yaml.")
@cluster.flags
@options.output
def command(
    logs: tuple[str, ...],
    files: tuple[str, ...],
    against: str | None,
    policy: str | None,
    ids: tuple[str, ...],
    dry_run: bool,
    cases: str | None,
    target: cluster.Target,
    output: str,
) -> None:
    """Show the configuration and judge request behind decision records, and judge them again.

    Each LOG, or standard input, is read as kubectl logs prints it. Revisions and JudgeModels come from manifests, and
    from the cluster if none are given or with -n, --context or --kubeconfig. Keys come from the variables named by
    credentialKey. Judge calls are billed. Exit status 1 if a verdict changed or could not be had.
    """
    side = None if against is None else Side.parse(against)
    selection = Selection(logs or ("-",), policy, ids, with_shadows=side is None)
    _check_flags(selection.logs, files, side, cases)
    if cases is not None:
        intact = write_cases(selection, cases)
        sys.exit(2 if selection.damaged else 0 if intact else 1)
    offline = bool(files) if side is None else side.kind == "file" or (side.kind == "digest" and bool(files))
    sources = Sources(files, target, online=not offline)
    printer = JsonOutput() if output == "json" else TextOutput(every_request=dry_run or bool(ids))
    _replay_all(selection, sources, side, printer, dry_run=dry_run)
    sys.exit(2 if selection.damaged else _status(printer, compared=side is not None))


def _check_flags(logs: tuple[str, ...], files: tuple[str, ...], side: Side | None, cases: str | None) -> None:
    if cases is not None and side:
        raise InputError("--cases calls no judge, so it takes no --against; give one of them")
    if [*logs, *files, side and side.name].count("-") > 1:
        raise InputError("standard input can be read once; name the log's file, or the manifests'")
    if "-" in logs and sys.stdin.isatty():
        raise InputError("name a log file, or pipe one in: kubectl logs POD -c judgeguard | judgeguard replay")


def _replay_all(selection: Selection, sources: Sources, side: Side | None, printer: Output, *, dry_run: bool) -> None:
    against = candidates(sources.read(side), selection.policy) if side else None
    catalog = Catalog(sources)
    try:
        with suppress(KeyboardInterrupt), open_judge(catalog) as judge:
            for record in selection:
                printer.add(replay(record, catalog, against, None if dry_run else judge))
    finally:
        printer.close()


def _status(printer: Output, *, compared: bool) -> int:
    counts = printer.counts
    if counts["revisionNotFound"]:
        return 2
    # A candidate that met no text has shown nothing, and must not pass a pipeline.
    untried = compared and not (counts["same"] or counts["shown"])
    return 1 if untried or counts["changed"] or counts["error"] or counts["contentMismatch"] else 0
