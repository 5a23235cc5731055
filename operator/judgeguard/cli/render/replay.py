"""Prints each replayed record as it comes, then the totals."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import get_args

import click

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.changes.sides import Version
from judgeguard.cli.render import words
from judgeguard.evaluation.formats.text import one_line
from judgeguard.judge.check import Spend
from judgeguard.replay.replayer import Replayed, Result

LABELS: dict[Result, str] = {
    "same": "same",
    "changed": "changed",
    "error": "without a verdict",
    "shown": "not judged again",
    "hashOnly": "hash only",
    "skipped": "never judged",
    "noCandidate": "without a candidate",
    "contentMismatch": "not matching contentHash",
    "revisionNotFound": "without a revision",
}
ADVICE: dict[Result, str] = {
    "hashOnly": "A record without content shows the configuration and the request around the text, but cannot be "
    "judged again or become a case. To record the text, set audit.content: Full in the binding.",
    "noCandidate": "--against holds no revision of some records' policy. With --policy, one of another name is used.",
    "contentMismatch": "A text that does not match its contentHash was altered after it was judged, so it is not used.",
    "revisionNotFound": "Pass the missing revisions with -f (kubectl get judgerevisions -o yaml), "
    "or their namespace with -n.",
}
EXCERPT = 200


class Output:
    def __init__(self) -> None:
        self.counts: Counter[Result] = Counter()
        self.spend = Spend()
        self.versions: dict[str, Version] = {}

    def add(self, replayed: Replayed) -> None:
        new = {v.digest: v for v in (replayed.original, replayed.version) if v and v.digest not in self.versions}
        self._write(replayed, list(new.values()))
        self.versions |= new
        self.counts[replayed.result] += 1
        self.spend.add(replayed.spend)

    def close(self) -> None:
        if self.counts:
            self._write_totals()
            words.say((ADVICE[result] for result in self.counts if result in ADVICE), stderr=True)

    def _write(self, replayed: Replayed, new: list[Version]) -> None:
        raise NotImplementedError

    def _write_totals(self) -> None:
        raise NotImplementedError


class TextOutput(Output):
    def __init__(self, *, every_request: bool) -> None:
        super().__init__()
        self._every_request = every_request

    def _write(self, replayed: Replayed, new: list[Version]) -> None:
        for version in new:
            words.say([f"Revision {version.digest} of {version.policy}, judge {version.judge}"])
            words.say(words.indented(words.settings(version.configuration)))
        words.say([_headline(replayed), *words.indented(_details(replayed))])
        if self._every_request or new:
            for request in replayed.requests():
                body = json.dumps(request.body, indent=2, ensure_ascii=False)
                words.say(words.indented([f"POST {request.url}", *body.split("\n")]))

    def _write_totals(self) -> None:
        counts = ", ".join(
            f"{self.counts[result]:,} {label}" for result, label in LABELS.items() if self.counts[result]
        )
        cost = f"Judge calls: {self.spend.calls:,}, for {self.spend.units.normalize():f} units."
        click.echo(f"Records: {self.counts.total():,} ({counts}). {cost}")


def _headline(replayed: Replayed) -> str:
    record, verdict = replayed.record, replayed.verdict
    outcome = _outcome(record.outcome, record.score)
    if verdict:
        outcome += f" -> {_outcome(verdict.outcome, verdict.score)}"
    label = "CHANGED" if replayed.result == "changed" else LABELS[replayed.result]
    where = f"{record.policy} {names.short(record.digest)} {record.scope}/{record.stage}"
    return one_line(f"{record.id} {record.time} {where}: {outcome}, {label}")


def _outcome(outcome: str, score: float | None) -> str:
    return outcome if score is None else f"{outcome} ({score:g})"


def _details(replayed: Replayed) -> Iterator[str]:
    record, verdict = replayed.record, replayed.verdict
    if verdict and verdict.error:
        yield one_line(verdict.error)
    if verdict and replayed.result == "changed":
        text = record.content or ""
        yield f"Text: {words.value(text[:EXCERPT])}{'...' if len(text) > EXCERPT else ''}"
        reasons = {"Then": record.reason, "Now": verdict.reason}
        yield from (f"{when}: {words.value(reason)}" for when, reason in reasons.items() if reason)
        if verdict.model and (then := record.judge.get("repliedModel")) not in (None, verdict.model):
            yield f"The reply named the model {words.value(then)} then, and {words.value(verdict.model)} now."


class JsonOutput(Output):
    """One document, written a decision at a time, so that a long log takes no memory."""

    def _write(self, replayed: Replayed, new: list[Version]) -> None:
        click.echo(("," if self.counts else '{"decisions": [\n') + json.dumps(_decision(replayed)))

    def _write_totals(self) -> None:
        revisions = [
            {"policy": v.policy, "digest": v.digest, "judge": v.judge, "configuration": v.configuration.to_json()}
            for v in self.versions.values()
        ]
        summary = {"records": self.counts.total(), **{result: self.counts[result] for result in get_args(Result)}}
        cost = {"calls": self.spend.calls, "units": float(self.spend.units)}
        click.echo(f'], "revisions": {json.dumps(revisions)},\n"summary": {json.dumps(summary | cost)}}}')


def _decision(replayed: Replayed) -> Json:
    record, verdict = replayed.record, replayed.verdict
    now = verdict and {field: getattr(verdict, field) for field in ("outcome", "score", "reason", "error")}
    return {
        **record.model_dump(include={"id", "time", "policy", "digest", "scope", "stage", "purpose", "content_hash"}),
        "result": replayed.result,
        "recorded": {"outcome": record.outcome, "score": record.score, "reason": record.reason},
        "replayed": now,
        "replayedDigest": replayed.version.digest if replayed.version else None,
        "contentVerified": record.intact,
        "requests": [request._asdict() for request in replayed.requests()],
    }
