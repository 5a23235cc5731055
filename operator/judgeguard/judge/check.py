"""One check: what is judged, what came of it, and what it cost."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from judgeguard.api.errors import JudgeguardError
from judgeguard.api.spec.guardrail import DecidedBy, Outcome, Scope, Stage
from judgeguard.protocol.record import HandOnReason

ErrorKind = Literal[
    "Withdrawn",
    "MissingCredential",
    "Unavailable",
    "Timeout",
    "Refused",
    "UnexpectedModel",
    "BadVerdict",
    "TooLarge",
    "BadDetector",
]


@dataclass(frozen=True, slots=True)
class Subject:
    content: str
    scope: Scope
    stage: Stage
    # Earlier turns: shown to the judge, apart from the content, and not judged.
    context: str = ""
    tool: str | None = None
    # Reference texts, such as the system prompt. Only a policy with `judge.sources` shows them to its judge.
    sources: tuple[str, ...] = ()
    _hash: bytes = field(default=b"", init=False, repr=False, compare=False)

    def content_hash(self) -> bytes:
        """Worked out once, for all the policies that share the subject."""
        if not self._hash:
            object.__setattr__(self, "_hash", hashlib.sha256(self.content.encode(errors="surrogatepass")).digest())
        return self._hash


@dataclass(slots=True)
class Spend:
    """Filled in by the check, so that one which is cancelled still shows what it consumed."""

    calls: int = 0
    estimated_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    units: Decimal = Decimal(0)
    # An embedder's calls and tokens are counted apart from the judge's. Its units are among `units` too.
    screen_calls: int = 0
    screen_tokens: int = 0
    screen_units: Decimal = Decimal(0)

    def add(self, other: "Spend") -> None:
        self.calls += other.calls
        self.estimated_calls += other.estimated_calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.units += other.units
        if other.screen_calls:
            self.screen_calls += other.screen_calls
            self.screen_tokens += other.screen_tokens
            self.screen_units += other.screen_units


@dataclass(frozen=True, slots=True)
class Screening:
    """What a screen made of a text."""

    # Of a violation, in the piece where that is highest.
    chance: float | None = None
    handed_on: HandOnReason | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Embedded:
    """An embedder's answer: one vector of length 1 for each text."""

    vectors: Sequence[Sequence[float]]
    cached: bool = False


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    score: float | None = None
    # The judge's own words, which may quote the content.
    reason: str | None = None
    # The model that the reply named.
    model: str | None = None
    cached: bool = False
    error_kind: ErrorKind | None = None
    # Holds no key and no content, so it is safe for logs and status.
    error: str | None = None
    # With an error: the seconds until the judge takes calls again.
    retry_after: float | None = None
    # The provider's name for a safety refusal: of the text, which is then a violation, or of its context alone,
    # which the judge was then not shown. Neither holds content.
    safety_refusal: str | None = None
    context_refusal: str | None = None
    decided_by: DecidedBy = "judge"
    # What the detectors found: each name, with how often.
    matches: tuple[tuple[str, int], ...] = ()
    screening: Screening | None = None


class JudgeError(JudgeguardError):
    """Why there is no verdict. The message holds no key and no content."""

    retry_after: float | None = None

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind

    def verdict(self, model: str | None = None) -> Verdict:
        return Verdict("error", model=model, error_kind=self.kind, error=str(self), retry_after=self.retry_after)


class TransientError(JudgeError):
    """A failure that may pass. `outage` is false when the judge is up but busy."""

    def __init__(
        self,
        message: str,
        *,
        retry_after: float | None = None,
        retry: bool = True,
        outage: bool = True,
        pauses_judge: bool = False,
    ) -> None:
        super().__init__("Unavailable", message)
        self.retry_after = retry_after
        self.retry = retry
        self.outage = outage
        # Whether `retry_after` holds for every call to this judge.
        self.pauses_judge = pauses_judge
