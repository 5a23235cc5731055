"""Takes each record back to its revision, and puts it to a judge again."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from judgeguard.changes.sides import Revision, RevisionSources, Side
from judgeguard.judge.check import JudgeError, Spend, Verdict
from judgeguard.judge.client import JudgeClient
from judgeguard.judge.credentials import from_environment
from judgeguard.judge.identity.signer import fetch_ahead
from judgeguard.judge.request import JudgeRequest, judge_requests
from judgeguard.judge.screen import head
from judgeguard.judge.screen.embeddings import batches_of, embeddings_request
from judgeguard.judge.screen.pieces import pieces_of
from judgeguard.replay.catalog import RevisionCatalog, candidate_for, candidates
from judgeguard.replay.records import ReplayableRecord

ReplayResult = Literal[
    "same",
    "changed",
    "error",
    "shown",
    "hashOnly",
    "noSources",
    "masked",
    "skipped",
    "noCandidate",
    "contentMismatch",
    "revisionNotFound",
]


@dataclass
class Replayed:
    record: ReplayableRecord
    result: ReplayResult
    # The record's own revision, and the one that it is judged under now.
    original: Revision | None
    revision: Revision | None
    verdict: Verdict | None

    def requests(self) -> list[JudgeRequest]:
        """With a placeholder for a text that was not recorded."""
        if self.revision is None or self.result in ("skipped", "contentMismatch"):
            return []
        try:
            requests = judge_requests(self.revision.configuration, subject := self.record.subject())
        except JudgeError:
            return []
        screen, pieces = self.revision.configuration.screen, pieces_of(subject.content)
        if not (requests and screen and pieces) or head.obstacle(screen, subject):
            return requests
        recorded = self.record.decided_by if self.revision is self.original else None
        screened = (self.verdict.decided_by if self.verdict else recorded) == "screen"
        embedding = [embeddings_request(screen.embedder, batch) for batch in batches_of(screen.embedder, pieces)]
        return embedding if screened else [*embedding, *requests]


class Replayer:
    """With `against`, judges under those revisions. It keeps the totals."""

    def __init__(
        self, sources: RevisionSources, against: Side | None, policy: str | None, warn: Callable[[str], None]
    ) -> None:
        self._against = candidates(sources.read(against), policy) if against else None
        self._catalog, self._warn, self._wait = RevisionCatalog(sources), warn, sources.cluster.wait
        self._client = sources.cluster.keep_open(JudgeClient(from_environment))
        self._announced: set[str] = set()
        self._warned: list[Revision] = []
        self.counts: Counter[ReplayResult] = Counter()
        self.spend = Spend()

    def replay(self, record: ReplayableRecord, *, dry_run: bool) -> Replayed:
        original = self._catalog.revision(record)
        revision = original if self._against is None else candidate_for(record.policy, self._against)
        verdict = None
        if revision is None:
            result: ReplayResult = "revisionNotFound" if self._against is None else "noCandidate"
        elif (obstacle := _obstacle(record, revision, original)) or dry_run:
            result = obstacle or "shown"
        else:
            self._warn_of_other_sources(revision, original)
            covered = revision.configuration.covers(record.scope, record.stage, record.tool)
            verdict = self._ask(revision, record) if covered else Verdict("skipped")
            result = _compare(record, verdict)
        self.counts[result] += 1
        return Replayed(record, result, original, revision, verdict)

    @property
    def failed(self) -> bool:
        # A candidate that met no text has shown nothing, and must not pass a pipeline.
        untried = self._against is not None and not (self.counts["same"] or self.counts["shown"])
        return untried or any(result in self.counts for result in ("changed", "error", "contentMismatch"))

    def _warn_of_other_sources(self, revision: Revision, original: Revision | None) -> None:
        """A record does not say which kind each of its sources is."""
        wanted = set(revision.configuration.sources)
        if original and wanted and wanted != set(original.configuration.sources) and revision not in self._warned:
            self._warned.append(revision)
            self._warn(
                f"warning: {revision.policy} now has other judge.sources, but is shown those that were recorded."
            )

    def _ask(self, revision: Revision, record: ReplayableRecord) -> Verdict:
        policy = self._catalog.callable(revision, record)
        if policy.model_name and not policy.withdrawn and policy.model_name not in self._announced:
            self._announced.add(policy.model_name)
            self._warn(f"Calling the judge {policy.model_name}. Calls are billed; --dry-run makes none.")
        if (embedder := policy.live_embedder) and embedder.name not in self._announced:
            self._announced.add(embedder.name)
            self._warn(f"Calling the embedder {embedder.name} first, for the screen.")
        self._wait(fetch_ahead(policy.needed_identities().values()))
        return self._wait(self._client.check(policy, record.subject(), self.spend))


def _obstacle(record: ReplayableRecord, revision: Revision, original: Revision | None) -> ReplayResult | None:
    if record.outcome == "skipped":
        return "skipped"
    if record.masked:
        return "masked"
    if record.content is None:
        return "hashOnly"
    if not record.intact:
        return "contentMismatch"
    # Shown none, a grounding policy would flag answers that it passes in a pod.
    kept = record.sources is not None or (original and original.configuration.sources)
    needed = revision.configuration.sources and revision.configuration.covers(record.scope, record.stage, record.tool)
    return "noSources" if needed and not kept else None


def _compare(record: ReplayableRecord, verdict: Verdict) -> ReplayResult:
    if verdict.outcome == "error":
        return "error"
    # What a candidate no longer covers gets through, as what passed did.
    return "same" if record.outcome == verdict.outcome.replace("skipped", "passed") else "changed"
