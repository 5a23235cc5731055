"""A policy's revisions, as JSON and as text."""

from collections.abc import Iterator

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.revision import JudgeRevision
from judgeguard.changes import words
from judgeguard.changes.timeline import HistoryEntry
from judgeguard.cli.render.output import print_json, say, warn
from judgeguard.evaluation.formats.text import one_line, quoted


def print_history(histories: dict[str, list[HistoryEntry]], namespace: str, output: str) -> None:
    if output == "json":
        policies = [{"name": name, "revisions": list(map(_json, entries))} for name, entries in histories.items()]
        print_json({"namespace": namespace, "policies": policies})
    elif not any(histories.values()):
        warn(f"No revision in {namespace} yet.")
    else:
        for name, entries in histories.items():
            for entry in entries:
                say(_heading(name, entry), *words.indented(_details(entry)), "")


def _heading(policy: str, entry: HistoryEntry) -> str:
    made = entry.revision.metadata.creation_timestamp if entry.revision else "pruned"
    active = "  active" if any(span.until is None for span in entry.spans) else ""
    return f"{policy} {names.short(entry.digest)}  {made}{active}"


def _details(entry: HistoryEntry) -> Iterator[str]:
    if revision := entry.revision:
        yield from _changes(revision, entry)
        yield from words.evidence(revision)
    elif entry.configuration and entry.recorded:
        yield f"Author: {one_line(entry.recorded.author or 'unknown')}"
        yield f"Judge: {entry.recorded.judge or 'none'}"
        yield f"Rule: {quoted(entry.configuration.rule)}"
    yield f"Approved by: {words.people(entry.approvers, 'nobody')}"
    for spec in (approval.spec for approval in entry.approvals if approval.spec.comment):
        yield f"  {one_line(spec.approver or 'unknown')}: {quoted(spec.comment)}"
    for span in entry.spans:
        when = f"from {span.since} to {span.until}" if span.until else f"since {span.since}"
        yield f"Active in {span.binding} {when}"
    yield from (f"Suspended in {binding} {one_line(span.words())}" for binding, span in entry.suspensions)
    yield from (f"Held in {binding} by the gate {gate}" for binding, gate in entry.waiting.items())


def _changes(revision: JudgeRevision, entry: HistoryEntry) -> Iterator[str]:
    spec, before = revision.spec, entry.before
    yield f"Author: {one_line(spec.author or 'unknown')}"
    if others := [f"{c.user} ({c.time})" for c in reversed(entry.changes) if c.user != spec.author]:
        yield f"Also edited by: {words.people(others, '')}"
    yield f"Judge: {spec.model_name or 'none'}"
    if before:
        yield f"Changes since {names.short(before.spec.digest)}:"
        yield from words.indented(words.changes(before.spec.configuration, spec.configuration))
    else:
        yield f"Rule: {quoted(spec.configuration.rule)}"


def _json(entry: HistoryEntry) -> Json:
    approvals = [
        {"name": a.name, "approver": a.spec.approver, "comment": a.spec.comment, "time": a.metadata.creation_timestamp}
        for a in entry.approvals
    ]
    return {
        "digest": entry.digest,
        "pruned": entry.revision is None,
        **(_revision_json(entry.revision, entry) if entry.revision else _recorded_json(entry)),
        "approvers": entry.approvers,
        "approvals": approvals,
        "active": [span.model_dump(mode="json") for span in entry.spans],
        "suspensions": [{"binding": binding} | span.to_json() for binding, span in entry.suspensions],
        "held": [{"binding": binding, "gate": gate} for binding, gate in entry.waiting.items()],
    }


def _recorded_json(entry: HistoryEntry) -> Json:
    if not (entry.configuration and entry.recorded):
        return {}
    span = entry.recorded
    return {"author": span.author, "judge": span.judge, "configuration": entry.configuration.to_json()}


def _revision_json(revision: JudgeRevision, entry: HistoryEntry) -> Json:
    spec, before, run = revision.spec, entry.before, revision.status.settled() or revision.status.evaluation
    return {
        "name": revision.name,
        "created": revision.metadata.creation_timestamp,
        "author": spec.author,
        "changes": [change.to_json() for change in entry.changes],
        "judge": spec.model_name,
        "configuration": spec.configuration.to_json(),
        "previousDigest": before.spec.digest if before else None,
        **words.changes_json((before or revision).spec.configuration, spec.configuration),
        "evaluation": run.to_json() if run else None,
    }
