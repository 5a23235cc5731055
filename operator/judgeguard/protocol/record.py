"""The decision record: one line of JSON for each check. docs/reference/records.md describes each field."""

from typing import Any, Literal, NotRequired, TypedDict

from judgeguard.api.spec.guardrail import DecidedBy, Outcome, Scope, Stage
from judgeguard.api.status.usage import Purpose

SkipReason = Literal[
    "Media",
    "UnjudgedRoute",
    "ProviderHistory",
    "Unreadable",
    "TokenIds",
    "DisabledForEvals",
    "TooLarge",
    "TooManyChecks",
    "Overloaded",
    "NotSampled",
    "BudgetExhausted",
    "Replaced",
]
ReviewResult = Literal["allowed", "denied", "unanswered"]
HandOnReason = Literal["Unsure", "Unfamiliar", "Context", "Stage", "TooLong", "NotFitted", "Withdrawn", "Failed"]


class ScreenRecord(TypedDict):
    # The JudgeModel.
    name: str
    calls: int
    inputTokens: int
    # Its part of the record's `units`.
    units: Any
    chance: NotRequired[float]
    handedOn: NotRequired[HandOnReason]
    error: NotRequired[str]


class DecisionRecord(TypedDict):
    id: str
    time: str
    policy: str
    digest: str
    # The JudgeModel's `name` and identity, and `repliedModel`. None for a policy of detectors alone.
    judge: dict[str, Any] | None
    threshold: float
    scope: Scope
    stage: Stage
    outcome: Outcome
    score: float | None
    # The policy's action, whether or not it came into play. `blocked` says what happened.
    action: Literal["Block", "Log", "Escalate", "Mask"]
    blocked: bool
    cached: bool
    # A JSON number with the exact decimal digits: parse it as a Decimal to add it up.
    units: Any
    calls: int
    estimatedCalls: int
    inputTokens: int
    outputTokens: int
    latencyMs: float
    contentHash: str
    pod: str
    namespace: str
    binding: str
    purpose: Purpose
    traceId: str | None
    # With every verdict, and every error of a detector or judge.
    decidedBy: NotRequired[DecidedBy]
    # How often each entity or pattern matched, and the words together. Never what matched.
    matches: NotRequired[dict[str, int]]
    # If the text reached a screen.
    screen: NotRequired[ScreenRecord]
    # The JudgeMandate that the policy comes from.
    mandate: NotRequired[str]
    tool: NotRequired[str]
    severity: NotRequired[str]
    review: NotRequired[ReviewResult]
    errorKind: NotRequired[str]
    error: NotRequired[str]
    # The provider's name for a safety refusal: of the text, or of the context, without which it was then judged.
    safetyRefusal: NotRequired[str]
    contextRefusal: NotRequired[str]
    skipReason: NotRequired[SkipReason]
    unjudged: NotRequired[list[str]]
    # With the skipReason Replaced: how many turns were, and the records of the latest blocks, where they are known.
    replacedTurns: NotRequired[int]
    blockedBy: NotRequired[list[str]]
    # The record of a block, in which this check looked for the turn that caused it.
    narrows: NotRequired[str]
    # How many characters of the sources were past the limit, and so not shown to the judge.
    sourcesCut: NotRequired[int]
    # The JudgeSuspension under which the policy logged in place of its action, and when that ends.
    suspension: NotRequired[str]
    suspendedUntil: NotRequired[str]
    # The caller's own id for the call.
    requestId: NotRequired[str]
    # Of the end user's id, with `audit.userHashKey`.
    userHash: NotRequired[str]
    # With `audit.content: Full`, and for a violation with `Violations`.
    content: NotRequired[str]
    context: NotRequired[str]
    # As the judge was shown them, if its policy has `judge.sources`.
    sources: NotRequired[list[str]]
    reason: NotRequired[str | None]
