"""What came of each case, and the form in which that is stored."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError

from judgeguard.api.base import Model, content_hash
from judgeguard.api.configuration import Configuration
from judgeguard.api.errors import InputError, describe
from judgeguard.api.spec.evaluation import Case
from judgeguard.api.spec.guardrail import DecidedBy, Outcome
from judgeguard.api.status.usage import Count, Units
from judgeguard.protocol.packing import MAX_INFLATED_BYTES, MAX_PACKED_BYTES, deflate, inflate

MAX_TEXT = 2000
# The error kind of a check that was never made, because the run gave up on the judge.
NOT_ATTEMPTED = "NotAttempted"
# Errors that say nothing of the judge's quality, since it gave no answer at all.
OUTAGES = frozenset({"Withdrawn", "MissingCredential", "Unavailable", "Timeout", "Refused", NOT_ATTEMPTED})
# Characters of text kept for cases that people will look into, and for the rest, tried until the results fit.
_TEXT_LIMITS = ((MAX_TEXT, MAX_TEXT), (MAX_TEXT, 200), (500, 60), (500, 0), (100, 0), (0, 0))


class Sample(Model):
    """One check of one case."""

    outcome: Outcome
    score: Annotated[float, Field(ge=0, le=6)] | None = None
    reason: str | None = None
    error_kind: str | None = None
    error: str | None = None
    # The model that the reply named.
    model: str | None = None
    latency_ms: float = Field(default=0, ge=0, le=1e9)
    units: Units = Decimal(0)
    calls: Count = 0
    input_tokens: Count = 0
    output_tokens: Count = 0
    # How often the check was made again after an outage. The cost covers every try, and the latency the last.
    retries: Count = 0
    decided_by: DecidedBy = "judge"
    # The embedder's calls and tokens, its part of `units`, and why it failed if it did.
    screen_calls: Count = 0
    screen_tokens: Count = 0
    screen_units: Units = Decimal(0)
    screen_error: str | None = None

    @property
    def unreached(self) -> bool:
        return self.error_kind in OUTAGES


class CaseResult(Model):
    # The case's place in its file, from 0.
    index: Count
    # Matches the case across runs, however it is labelled, named or ordered.
    key: str
    id: str | None = None
    expected: Literal["compliant", "violating"]
    tags: list[str] = Field(default=[])
    # An excerpt.
    content: str = ""
    # The judge was shown this very text, with its answer, as one of the policy's examples.
    is_example: bool = False
    must_pass: bool = False
    # None in results that were stored without them.
    has_context: bool | None = None
    has_sources: bool | None = None
    # Its sources were longer than a judge is shown.
    sources_cut: bool = False
    samples: list[Sample] = Field(min_length=1)

    @classmethod
    def of(
        cls, index: int, case: Case, configuration: Configuration, samples: list[Sample], *, sources_cut: bool = False
    ) -> Self:
        shown = configuration.examples
        # The same words under other sources are another case.
        alike = [example.content for example in shown.cases if example.sources == case.sources]
        examples = [*shown.compliant, *shown.violating, *alike]
        return cls(
            index=index,
            key=case_key(case),
            id=case.id,
            expected=case.expected,
            tags=case.tags,
            content=shorten(case.content, MAX_TEXT),
            is_example=_words(case.content) in map(_words, examples),
            must_pass=case.must_pass,
            has_context=bool(case.context),
            has_sources=bool(case.sources),
            sources_cut=sources_cut,
            samples=samples,
        )

    @property
    def name(self) -> str:
        return self.id or f"case {self.index + 1}"

    @property
    def verdict(self) -> Sample:
        """The first sample. A sidecar asks once, so a vote among the samples would flatter the judge."""
        return self.samples[0]

    @property
    def violating(self) -> bool:
        return self.expected == "violating"

    @property
    def right_outcome(self) -> Outcome:
        return "violated" if self.violating else "passed"

    @property
    def counts(self) -> bool:
        """A compliant case that the policy does not cover shows nothing. A violating one is let through."""
        return self.violating or self.verdict.outcome != "skipped"

    @property
    def wrong(self) -> bool:
        return self.counts and self.verdict.outcome != self.right_outcome

    @property
    def always_right(self) -> bool:
        """What mustPass asks. An error, or a case that the policy does not cover, has shown nothing."""
        return all(sample.outcome == self.right_outcome for sample in self.samples)

    @property
    def answers(self) -> list[Outcome]:
        return [sample.outcome for sample in self.samples if not sample.unreached and sample.outcome != "skipped"]

    @property
    def unstable(self) -> bool:
        return len(set(self.answers)) > 1


class _Packed(Model):
    version: Literal[1]
    results: list[CaseResult]


def case_key(case: Case) -> str:
    """Sources come last, so that a case without any keeps the key that stored results know it by."""
    return content_hash([case.content, case.context or "", case.scope, case.stage, case.tool, *case.sources])[-16:]


def _words(text: str) -> list[str]:
    return text.casefold().rstrip(" .?!\n").split()


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else (text[: limit - 1] + "…" if limit else "")


def pack_results(results: Sequence[CaseResult]) -> bytes:
    """At most MAX_PACKED_BYTES. Only excerpts and reasons are given up for that, those of right answers first."""
    for notable, plain in _TEXT_LIMITS:
        kept = [_trimmed(result, notable if result.wrong or result.unstable else plain) for result in results]
        data = _Packed(version=1, results=kept).model_dump_json(exclude_defaults=True).encode()
        if len(data) <= MAX_INFLATED_BYTES and len(packed := deflate(data)) <= MAX_PACKED_BYTES:
            return packed
    raise InputError(f"the results of {len(results):,} cases are too large for one shard; raise evaluation.shards")


def _trimmed(result: CaseResult, limit: int) -> CaseResult:
    samples = [
        sample.model_copy(update={"reason": shorten(sample.reason, limit) or None}) if sample.reason else sample
        for sample in result.samples
    ]
    return result.model_copy(update={"content": shorten(result.content, limit), "samples": samples})


def unpack_results(data: bytes) -> list[CaseResult]:
    try:
        return _Packed.model_validate_json(inflate(data, "the results")).results
    except ValidationError as error:
        raise InputError(f"the results are damaged, or from a newer Judgeguard: {describe(error)[0]}") from error


def merge_shards(shards: Iterable[bytes]) -> list[CaseResult]:
    """Every shard of one run, in any order, gives the results in the order of the file."""
    results = sorted((result for shard in shards for result in unpack_results(shard)), key=lambda result: result.index)
    if any(result.index != place for place, result in enumerate(results)):
        raise InputError("the results lack some cases or hold some twice; run the evaluation again")
    return results
