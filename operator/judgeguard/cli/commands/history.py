"""`judgeguard history`: who changed what, on what evidence, with whose approval, and when it was in force."""

from collections.abc import Iterator

import click

from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.changes.timeline import Entry, timeline
from judgeguard.cli import cluster, options
from judgeguard.cli.render import words
from judgeguard.evaluation.formats.text import one_line


@click.command()
@click.argument("policy", required=False)
@cluster.flags
@options.output
def command(policy: str | None, target: cluster.Target, output: str) -> None:
    """Show each revision of POLICY, newest first: its changes, evidence, approvers and times in force.

    With no POLICY, show every policy of the namespace.
    """

    async def read(reader: cluster.Reader) -> dict[str, list[Entry]]:
        namespace = target.namespace
        revisions = await reader.all(JudgeRevision, namespace)
        approvals, bindings = await reader.all(JudgeApproval, namespace), await reader.all(JudgeBinding, namespace)
        known = sorted({r.spec.policy for r in revisions} | {p.name for p in await reader.all(JudgePolicy, namespace)})
        if policy and policy not in known:
            raise InputError(f"there is no policy {policy} in {namespace}; there are: {', '.join(known) or 'none'}")
        return {name: timeline(name, revisions, approvals, bindings) for name in ([policy] if policy else known)}

    histories = target.run(read)
    if output == "json":
        policies = [{"name": name, "revisions": list(map(_json, entries))} for name, entries in histories.items()]
        options.print_json({"namespace": target.namespace, "policies": policies})
    elif not any(histories.values()):
        click.echo(f"No revision in {target.namespace} yet.", err=True)
    else:
        for name, entries in histories.items():
            for entry in entries:
                words.say([_heading(name, entry), *words.indented(_details(entry)), ""])


def _heading(policy: str, entry: Entry) -> str:
    made = entry.revision.metadata.creation_timestamp if entry.revision else "pruned"
    active = "  active" if any(period.until is None for period in entry.periods) else ""
    return f"{policy} {names.short(entry.digest)}  {made}{active}"


def _details(entry: Entry) -> Iterator[str]:
    if revision := entry.revision:
        yield from _changes(revision, entry.before)
        yield from words.evidence(revision)
    yield f"Approved by: {words.people(entry.approvers, 'nobody')}"
    for spec in (approval.spec for approval in entry.approvals if approval.spec.comment):
        yield f"  {one_line(spec.approver or 'unknown')}: {words.value(spec.comment)}"
    for period in entry.periods:
        when = f"from {period.since} to {period.until}" if period.until else f"since {period.since}"
        yield f"Active in {period.binding} {when}"
    yield from (f"Held in {binding} by the gate {gate}" for binding, gate in entry.waiting.items())


def _changes(revision: JudgeRevision, before: JudgeRevision | None) -> Iterator[str]:
    spec = revision.spec
    yield f"Author: {one_line(spec.author or 'unknown')}"
    if others := [f"{c.user} ({c.time})" for c in reversed(revision.status.changes) if c.user != spec.author]:
        yield f"Also edited by: {words.people(others, '')}"
    yield f"Judge: {spec.model_name}"
    if before:
        yield f"Changes since {names.short(before.spec.digest)}:"
        yield from words.indented(words.changes(before.spec.configuration, spec.configuration))
    else:
        yield f"Rule: {words.value(spec.configuration.rule)}"


def _json(entry: Entry) -> Json:
    approvals = [
        {"name": a.name, "approver": a.spec.approver, "comment": a.spec.comment, "time": a.metadata.creation_timestamp}
        for a in entry.approvals
    ]
    return {
        "digest": entry.digest,
        "pruned": entry.revision is None,
        **(_revision_json(entry.revision, entry.before) if entry.revision else {}),
        "approvers": entry.approvers,
        "approvals": approvals,
        "active": [period.model_dump(mode="json") for period in entry.periods],
        "held": [{"binding": binding, "gate": gate} for binding, gate in entry.waiting.items()],
    }


def _revision_json(revision: JudgeRevision, before: JudgeRevision | None) -> Json:
    spec, run = revision.spec, revision.status.settled() or revision.status.evaluation
    return {
        "name": revision.name,
        "created": revision.metadata.creation_timestamp,
        "author": spec.author,
        "changes": [change.to_json() for change in revision.status.changes],
        "judge": spec.model_name,
        "configuration": spec.configuration.to_json(),
        "previousDigest": before.spec.digest if before else None,
        **words.changes_json((before or revision).spec.configuration, spec.configuration),
        "evaluation": run.to_json() if run else None,
    }
