"""What came of a check, what follows from it, and its record."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

import orjson

from judgeguard import clock
from judgeguard.api.spec.guardrail import Outcome
from judgeguard.guard import refusal_texts
from judgeguard.guard.checks import CHECKS_A_POLICY, Check
from judgeguard.guard.plan import Plan, ServedPolicy
from judgeguard.judge.check import Spend, Subject, Verdict
from judgeguard.judge.prompt import MAX_CONTENT, MAX_TOOL_NAME
from judgeguard.protocol.record import DecisionRecord, ReviewResult, ScreenRecord, SkipReason
from judgeguard.wire.refusal import Code, Refusal

LISTED_BLOCKS = 16
# The judge's key is in the tenant's Secret, so taking it away or spoiling it must not open a mandated policy.
_KEY_ERRORS = ("MissingCredential", "Refused")


@dataclass(slots=True)
class GuardedCall:
    """The call that checks belong to. It keeps one plan from its first check to its last."""

    plan: Plan
    pod: str
    trace_id: str | None
    # The caller's span, and whether its trace is being recorded.
    parent_id: str = ""
    traced: bool = True
    request_id: str | None = None
    user_hash: str | None = None
    # What the end user's id is hashed with, if the binding keeps that.
    user_key: str | None = field(default=None, repr=False)
    # The policies that do not judge this call, by name.
    skips: dict[str, SkipReason] = field(default_factory=dict)
    # The candidates that judge it too.
    shadows: Sequence[ServedPolicy] = ()
    # Those that read it beside a Mask policy.
    mask_trials: Sequence[ServedPolicy] = ()
    # The budget is spent, and the call is refused for it.
    over_budget: bool = False
    # The call was not admitted as a whole, so each check that would cost something asks the budget by itself.
    unadmitted: bool = False


@dataclass(slots=True)
class ShadowPair:
    """One subject of a shadow trial. A revision that does not cover it counts as having passed it."""

    trial: str
    awaited: int
    active: Outcome = "passed"
    candidate: Outcome = "passed"


@dataclass(slots=True)
class Decision:
    check: Check
    call: GuardedCall
    id: str = field(default_factory=lambda: f"{random.getrandbits(128):032x}")
    # None for a check that was skipped, or cancelled before its verdict.
    verdict: Verdict | None = None
    spend: Spend = field(default_factory=Spend)
    # When the judge was asked, in nanoseconds since the epoch.
    started: int = 0
    seconds: float = 0
    review: ReviewResult | None = None
    pair: ShadowPair | None = None
    # For each turn that was replaced, the id of the decision that blocked it, if that is known.
    replaced: Sequence[str | None] = ()
    # Its subject is the masked text, which went on in the place of the one with the matches.
    masked: bool = False

    @property
    def outcome(self) -> Outcome:
        if self.verdict:
            return self.verdict.outcome
        return "skipped" if self.check.skip else "error"

    @property
    def error_kind(self) -> str | None:
        if self.outcome != "error":
            return None
        return self.verdict.error_kind if self.verdict else "Cancelled"

    @property
    def needs_review(self) -> bool:
        policy = self.check.policy
        return self.outcome == "violated" and policy.settings.action.type == "Escalate" and policy.blocks

    @property
    def is_block(self) -> bool:
        """Whether it refuses the text itself. An error does not, nor does a review that nobody gave."""
        refusal = self.refusal()
        return bool(refusal and refusal.code == "judge_blocked" and (not self.needs_review or self.review))

    @property
    def is_settled(self) -> bool:
        """Whether the text may stay, and asking again would add nothing."""
        if self.check.policy.suspension and self.outcome != "passed":
            # What only a suspension let through is judged again as history once that has ended.
            return False
        return (self.outcome in ("passed", "violated") or self.check.skip == "Media") and not self.refusal()

    def refusal(self) -> Refusal | None:
        if refusal := self._refusal():
            refusal.decision = self.id
        return refusal

    def _refusal(self) -> Refusal | None:
        policy, verdict = self.check.policy, self.verdict
        if not policy.blocks or self.outcome == "passed" or self.review == "allowed" or self.masked:
            return None
        if self.outcome == "violated":
            return self._blocked(refusal_texts.for_violation(policy.resolved))
        if self.check.skip:
            return self._gap()
        # Padding a text must not be a way to make a policy fail open.
        fails_open = policy.settings.on_error == "Allow" and policy.settings.action.type != "Mask"
        if verdict and policy.mandate and verdict.error_kind in _KEY_ERRORS:
            fails_open = False
        if verdict is None or (fails_open and verdict.error_kind != "TooLarge"):
            return None
        # The SDK is told not to retry: the judge has had its retries, and another try would pay the model again.
        code: Code = "request_too_large" if verdict.error_kind == "TooLarge" else "judge_unavailable"
        return Refusal(
            code, f"The policy {policy.name} reached no verdict: {verdict.error}.", retry_after=verdict.retry_after
        )

    def _gap(self) -> Refusal | None:
        policy, skip = self.check.policy, self.check.skip
        if skip == "BudgetExhausted" and (self.call.over_budget or policy.mandate):
            message = "The judge's budget is spent: raise the binding's budget.units, or wait for the next period."
            return Refusal("judge_budget_exhausted", message)
        if skip == "Media" and policy.settings.on_media == "Block":
            return self._blocked(refusal_texts.for_media(policy.resolved))
        if skip == "Unreadable":
            return Refusal("upstream_error", "The upstream's reply could not be read, so it could not be judged.")
        if skip == "TokenIds":
            return Refusal(
                "invalid_request",
                f"The policy {policy.name} cannot judge token ids: send the input as text. "
                "In LangChain, use OpenAIEmbeddings(check_embedding_ctx_length=False).",
            )
        if skip == "TooLarge":
            return Refusal("request_too_large", f"The text is past Judgeguard's limit of {MAX_CONTENT:,} characters.")
        if skip == "TooManyChecks":
            message = f"The call needs more than Judgeguard's limit of {CHECKS_A_POLICY} checks for one policy."
            return Refusal("request_too_large", message)
        return None

    def _blocked(self, message: str) -> Refusal:
        action = self.check.policy.settings.action
        return Refusal("judge_blocked", message, as_reply=action.respond_with == "Reply")

    def _on_record(self) -> Subject:
        """A Mask policy that edits nothing, as in shadow, still keeps its matches out of its records and hashes."""
        policy, subject = self.check.policy, self.check.subject
        if policy.blocks or policy.settings.action.type != "Mask":
            return subject
        return Subject(subject.content if self.outcome == "passed" else "", subject.scope, subject.stage)

    def record(self) -> DecisionRecord:
        policy, subject, spend, verdict = self.check.policy, self._on_record(), self.spend, self.verdict
        config = self.call.plan.config
        record: DecisionRecord = {
            "id": self.id,
            "time": clock.now().isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "policy": policy.name,
            "digest": policy.digest,
            "judge": {**policy.judge, "repliedModel": verdict.model if verdict else None} if policy.judge else None,
            "threshold": policy.settings.threshold,
            "scope": subject.scope,
            "stage": subject.stage,
            "outcome": self.outcome,
            "score": verdict.score if verdict else None,
            "action": policy.settings.action.type,
            "blocked": self.refusal() is not None and not self.check.narrows,
            "cached": bool(verdict and verdict.cached),
            "units": orjson.Fragment(f"{spend.units.normalize():f}"),
            "calls": spend.calls,
            "estimatedCalls": spend.estimated_calls,
            "inputTokens": spend.input_tokens,
            "outputTokens": spend.output_tokens,
            "latencyMs": round(self.seconds * 1000, 1),
            "contentHash": "sha256:" + subject.content_hash().hex(),
            "pod": self.call.pod,
            "namespace": config.namespace,
            "binding": config.binding,
            "purpose": policy.purpose,
            "traceId": self.call.trace_id,
        }
        self._add_details(record, subject)
        return record

    def _screen_record(self) -> ScreenRecord:
        record: ScreenRecord = {
            "name": self.check.policy.resolved.embedder_name or "",
            "calls": self.spend.screen_calls,
            "inputTokens": self.spend.screen_tokens,
            "units": orjson.Fragment(f"{self.spend.screen_units.normalize():f}"),
        }
        if screening := self.verdict and self.verdict.screening:
            if screening.chance is not None:
                record["chance"] = screening.chance
            if screening.handed_on:
                record["handedOn"] = screening.handed_on
            if screening.error:
                record["error"] = screening.error
        return record

    def _add_details(self, record: DecisionRecord, subject: Subject) -> None:
        check, verdict = self.check, self.verdict
        if verdict and not check.skip:
            record["decidedBy"] = verdict.decided_by
        if verdict and verdict.matches:
            record["matches"] = dict(verdict.matches)
        if self.spend.screen_calls or (verdict and verdict.screening):
            record["screen"] = self._screen_record()
        if check.policy.mandate:
            record["mandate"] = check.policy.mandate
        if check.subject.tool:
            record["tool"] = check.subject.tool[: MAX_TOOL_NAME + 1]
        if suspension := check.policy.suspension:
            record["suspension"], record["suspendedUntil"] = suspension.name, clock.stamp(suspension.until)
        if record["outcome"] == "violated" and (record["action"] == "Log" or suspension) and not check.policy.trial:
            record["severity"] = check.policy.settings.action.severity
        if self.review:
            record["review"] = self.review
        if kind := self.error_kind:
            record["errorKind"] = kind
            record["error"] = (verdict.error or "") if verdict else "the call ended before the verdict"
        if verdict and verdict.safety_refusal:
            record["safetyRefusal"] = verdict.safety_refusal
        if verdict and verdict.context_refusal:
            record["contextRefusal"] = verdict.context_refusal
        if check.skip:
            record["skipReason"] = check.skip
        if check.unjudged:
            record["unjudged"] = list(check.unjudged)
        if check.narrows:
            record["narrows"] = check.narrows
        if check.sources_cut and not check.skip:
            record["sourcesCut"] = check.sources_cut
        if self.replaced:
            record["replacedTurns"] = len(self.replaced)
            record["blockedBy"] = list(dict.fromkeys(filter(None, self.replaced)))[-LISTED_BLOCKS:]
        if self.call.request_id:
            record["requestId"] = self.call.request_id
        if self.call.user_hash:
            record["userHash"] = self.call.user_hash
        if self.call.plan.keeps_texts and (self.call.plan.full_audit or record["outcome"] == "violated"):
            record["content"] = subject.content
            record["context"] = subject.context
            if subject.sources:
                record["sources"] = list(subject.sources)
            record["reason"] = verdict.reason if verdict else None


class Block(Refusal):
    """A refusal of the text itself, with all the decisions that were made beside it."""

    def __init__(self, refusal: Refusal, decisions: list[Decision]) -> None:
        super().__init__(refusal.code, refusal.message, as_reply=refusal.as_reply)
        self.decision = refusal.decision
        self.decisions = decisions


def strongest(decisions: list[Decision]) -> Refusal | None:
    """A violation comes before an error, and a longer wait before a shorter. Then the policies' order decides."""
    refusals = [refusal for decision in decisions if (refusal := decision.refusal())]
    return min(refusals, key=lambda refusal: (refusal.code != "judge_blocked", -refusal.retry_after), default=None)
