"""Prints each replayed record as it comes, then the totals."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

import click

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.changes import words
from judgeguard.changes.sides import Revision
from judgeguard.cli.render.output import say, warn
from judgeguard.evaluation.formats.tables import scored
from judgeguard.evaluation.formats.text import one_line, quoted
from judgeguard.replay.records import ReplayableRecord
from judgeguard.replay.replayer import Replayed, Replayer, ReplayResult

LABELS: dict[ReplayResult, str] = {
    "same": "same",
    "changed": "changed",
    "error": "without a verdict",
    "shown": "not judged again",
    "hashOnly": "hash only",
    "noSources": "without sources",
    "masked": "masked",
    "skipped": "never judged",
    "noCandidate": "without a candidate",
    "contentMismatch": "not matching contentHash",
    "revisionNotFound": "without a revision",
}
ADVICE: dict[ReplayResult, str] = {
    "hashOnly": "A record without content shows the configuration and the request around the text, but cannot be "
    "judged again or become a case. To record the text, set audit.content: Full in the binding.",
    "noSources": "The candidate sets judge.sources, and a record holds sources only if its own policy did. "
    "Try the candidate with rollout.shadow instead.",
    "masked": "The record of a Mask policy holds none of its matches, so it cannot be judged again or become a case.",
    "noCandidate": "--against holds no revision of some records' policy. With --policy, one of another name is used.",
    "contentMismatch": "A text that does not match its contentHash was altered after it was judged, so it is not used.",
    "revisionNotFound": "Pass the missing revisions with -f (kubectl get judgerevisions -o yaml), "
    "or their namespace with -n.",
}
EXCERPT = 200


def print_replay(
    replayer: Replayer, results: Iterable[Replayed], output: str, *, every_request: bool, chosen: bool
) -> None:
    """JSON is one document, written a decision at a time, so that a long log takes no memory."""
    revisions: dict[str, Revision] = {}
    try:
        with suppress(KeyboardInterrupt):
            for index, replayed in enumerate(results):
                new = {r.digest: r for r in (replayed.original, replayed.revision) if r and r.digest not in revisions}
                revisions |= new
                if output == "json":
                    click.echo(("," if index else '{"decisions": [\n') + json.dumps(_decision(replayed)))
                else:
                    say(*_lines(replayed, list(new.values()), every_request=every_request, chosen=chosen))
    finally:
        if replayer.counts:
            click.echo(_json_totals(replayer, revisions.values()) if output == "json" else _totals(replayer))
            warn(*(ADVICE[result] for result in replayer.counts if result in ADVICE))


def _lines(replayed: Replayed, new: list[Revision], *, every_request: bool, chosen: bool) -> Iterator[str]:
    for revision in new:
        yield f"Revision {revision.digest} of {revision.policy}, judge {revision.judge or 'none'}"
        yield from words.indented(words.settings(revision.configuration))
    yield _headline(replayed)
    yield from words.indented(_call(replayed.record) if chosen else [])
    yield from words.indented(_details(replayed))
    for request in replayed.requests() if every_request or new else []:
        body = json.dumps(request.body, indent=2, ensure_ascii=False)
        yield from words.indented([f"POST {request.url}", *body.split("\n")])


def _totals(replayer: Replayer) -> str:
    counts, spend = replayer.counts, replayer.spend
    each = ", ".join(f"{counts[result]:,} {label}" for result, label in LABELS.items() if counts[result])
    return f"Records: {counts.total():,} ({each}). Judge calls: {spend.calls:,}, for {spend.units.normalize():f} units."


def _json_totals(replayer: Replayer, revisions: Iterable[Revision]) -> str:
    used = [
        {"policy": r.policy, "digest": r.digest, "judge": r.judge, "configuration": r.configuration.to_json()}
        for r in revisions
    ]
    summary: Json = {
        "records": replayer.counts.total(),
    } | {str(each): replayer.counts[each] for each in LABELS}
    cost = {"calls": replayer.spend.calls, "units": float(replayer.spend.units)}
    return f'], "revisions": {json.dumps(used)},\n"summary": {json.dumps(summary | cost)}}}'


def _headline(replayed: Replayed) -> str:
    record, verdict = replayed.record, replayed.verdict
    outcome = scored(record.outcome, record.score)
    if verdict:
        outcome += f" -> {scored(verdict.outcome, verdict.score)}"
    label = "CHANGED" if replayed.result == "changed" else LABELS[replayed.result]
    where = f"{record.policy} {names.short(record.digest)} {record.scope}/{record.stage}"
    return one_line(f"{record.id} {record.time} {where}: {outcome}, {label}")


def _call(record: ReplayableRecord) -> Iterator[str]:
    """For someone who is looking for one call."""
    facts = {"Pod": record.pod, "Request": record.request_id, "Suspended by": record.suspension}
    yield one_line(
        ", ".join(["Blocked" if record.blocked else "Not blocked", *(f"{k}: {v}" for k, v in facts.items() if v)])
    )
    if record.intact and (text := record.content):
        yield f"Recorded text: {quoted(text[:EXCERPT])}{'...' if len(text) > EXCERPT else ''}"
    if record.reason:
        yield f"Recorded reason: {quoted(record.reason)}"


def _details(replayed: Replayed) -> Iterator[str]:
    record, verdict = replayed.record, replayed.verdict
    if verdict and verdict.error:
        yield one_line(verdict.error)
    if verdict and record.decided_by not in (None, verdict.decided_by) and verdict.outcome != "skipped":
        yield one_line(f"The {record.decided_by} decided then, and the {verdict.decided_by} now.")
    if verdict and (screening := verdict.screening) and screening.handed_on in ("Withdrawn", "Failed"):
        yield one_line(f"Not screened: {screening.error or 'the embedder is withdrawn'}.")
    if verdict and replayed.result == "changed":
        text = record.content or ""
        yield f"Text: {quoted(text[:EXCERPT])}{'...' if len(text) > EXCERPT else ''}"
        reasons = {"Then": record.reason, "Now": verdict.reason}
        yield from (f"{when}: {quoted(reason)}" for when, reason in reasons.items() if reason)
        if verdict.model and (then := (record.judge or {}).get("repliedModel")) not in (None, verdict.model):
            yield f"The reply named the model {quoted(then)} then, and {quoted(verdict.model)} now."


def _decision(replayed: Replayed) -> Json:
    record, verdict = replayed.record, replayed.verdict
    now = verdict and {field: getattr(verdict, field) for field in ("outcome", "score", "reason", "error")}
    return {
        **record.model_dump(include={"id", "time", "policy", "digest", "scope", "stage", "purpose", "content_hash"}),
        **record.model_dump(include={"pod", "blocked", "request_id", "user_hash", "suspension"}),
        "result": replayed.result,
        "recorded": {"outcome": record.outcome, "score": record.score, "reason": record.reason},
        "replayed": now,
        "decidedBy": {"recorded": record.decided_by, "replayed": verdict.decided_by if verdict else None},
        "replayedDigest": replayed.revision.digest if replayed.revision else None,
        "contentVerified": record.intact,
        "requests": [request._asdict() for request in replayed.requests()],
    }
