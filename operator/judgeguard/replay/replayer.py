"""Takes one record back to its revision, and puts it to a judge again."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import click

from judgeguard.changes.sides import Version
from judgeguard.judge.check import JudgeError, Spend, Verdict
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.credentials import from_environment
from judgeguard.judge.request import JudgeRequest, judge_requests
from judgeguard.replay.catalog import Catalog
from judgeguard.replay.records import Record

Result = Literal[
    "same", "changed", "error", "shown", "hashOnly", "skipped", "noCandidate", "contentMismatch", "revisionNotFound"
]


@dataclass
class Replayed:
    record: Record
    result: Result
    # The record's own revision, and the one that it is judged under now.
    original: Version | None
    version: Version | None
    verdict: Verdict | None = None
    spend: Spend = field(default_factory=Spend)

    def requests(self) -> list[JudgeRequest]:
        """With a placeholder for a text that was not recorded."""
        if self.version is None or self.result in ("skipped", "contentMismatch"):
            return []
        try:
            return judge_requests(self.version.configuration, self.record.subject())
        except JudgeError:
            return []


class Judge:
    """The judge client for code that blocks on its input between checks."""

    def __init__(self, runner: asyncio.Runner, client: JudgeClient, catalog: Catalog) -> None:
        self._runner, self._client, self._catalog = runner, client, catalog
        self._announced: set[str] = set()

    def ask(self, version: Version, record: Record, spend: Spend) -> Verdict:
        policy = self._catalog.callable(version)
        if not policy.withdrawn and policy.model_name not in self._announced:
            self._announced.add(policy.model_name)
            click.echo(f"Calling the judge {policy.model_name}. Calls are billed; --dry-run makes none.", err=True)
        return self._runner.run(self._client.check(policy, record.subject(), spend))


@contextmanager
def open_judge(catalog: Catalog) -> Iterator[Judge]:
    with asyncio.Runner() as runner:
        client = runner.run(JudgeClient(from_environment).__aenter__())
        try:
            yield Judge(runner, client, catalog)
        finally:
            runner.run(client.__aexit__())


def replay(record: Record, catalog: Catalog, against: dict[str, Version] | None, judge: Judge | None) -> Replayed:
    original = catalog.version(record)
    version = original if against is None else against.get(record.policy)
    if version is None:
        return Replayed(record, "revisionNotFound" if against is None else "noCandidate", original, None)
    if obstacle := _obstacle(record):
        return Replayed(record, obstacle, original, version)
    if judge is None:
        return Replayed(record, "shown", original, version)
    spend, subject = Spend(), record.subject()
    covered = version.configuration.covers(subject.scope, subject.stage, subject.tool)
    verdict = judge.ask(version, record, spend) if covered else Verdict("skipped")
    return Replayed(record, _compare(record, verdict), original, version, verdict, spend)


def _obstacle(record: Record) -> Result | None:
    if record.outcome == "skipped":
        return "skipped"
    if record.content is None:
        return "hashOnly"
    return None if record.intact else "contentMismatch"


def _compare(record: Record, verdict: Verdict) -> Result:
    if verdict.outcome == "error":
        return "error"
    # What a candidate no longer covers gets through, as what passed did.
    return "same" if record.outcome == verdict.outcome.replace("skipped", "passed") else "changed"
