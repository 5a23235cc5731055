"""What a binding's pods have spent, and what they find wrong."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PlainSerializer, WithJsonSchema

from judgeguard.api.base import Model

MAX_UNITS, _LEAST_UNITS = Decimal(10**15 - 1), Decimal("1e-40")
# A string in JSON, because sums of floats drift.
Units = Annotated[
    Decimal,
    Field(ge=0, lt=10**15),
    # So that it is written in a few digits, which are never rounded up to the limit.
    AfterValidator(lambda units: min(units, MAX_UNITS) if units >= _LEAST_UNITS else Decimal(0)),
    PlainSerializer(lambda units: f"{units.normalize():f}", return_type=str, when_used="json"),
    WithJsonSchema({"type": "string"}),
]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Purpose = Literal["enforcement", "shadow", "evaluation"]
Label = Annotated[str, Field(max_length=253)]


def _sums(first: Model, second: Model, fields: type[Model]) -> dict[str, int | Decimal]:
    """They stop at the limit, so that a provider's nonsense can never make a status that cannot be read."""
    sums = {name: getattr(first, name) + getattr(second, name) for name in fields.model_fields}
    return {name: min(value, MAX_UNITS if name == "units" else 2**53 - 1) for name, value in sums.items()}


class Counts(Model):
    checks: Count = Field(default=0, description="Decision records written, whatever their outcome.")
    violations: Count = Field(default=0, description="Checks that found a violation.")
    errors: Count = Field(default=0, description="Checks that reached no verdict.")
    skipped: Count = Field(default=0, description="Checks that were not made.")
    cached: Count = Field(default=0, description="Checks answered with no call of their own.")
    calls: Count = Field(default=0, description="Calls to the judge, retries included.")
    input_tokens: Count = Field(default=0, description="Tokens sent to the judge.")
    output_tokens: Count = Field(default=0, description="Tokens that the judge wrote.")
    estimated_calls: Count = Field(default=0, description="Calls whose tokens are estimated, as none were reported.")
    units: Units = Field(default=Decimal(0), description="Their cost, as an exact decimal.")

    def plus(self, other: "Counts") -> Self:
        return self.model_copy(update=_sums(self, other, Counts))

    def beyond(self, other: "Counts") -> Self:
        """By how much each count exceeds the other's."""
        return self.model_copy(update={n: max(getattr(self, n), v) - v for n, v in other if n in Counts.model_fields})


class UsageRow(Counts):
    policy: Label = Field(description="The policy.")
    digest: Label = Field(description="Its revision.")
    judge: Label = Field(description="The JudgeModel.")
    scope: Label = Field(description="Agent, Llm, Tool or Embedding.")
    stage: Label = Field(description="Pre or Post.")
    purpose: Purpose = Field(description="Why the checks were made.")
    source: Literal["Pods", "Jobs"] = Field(default="Pods", description="The guarded pods, or the operator's Jobs.")
    mandate: Label | None = Field(default=None, description="The JudgeMandate that the policy came from, if any.")

    def key(self) -> tuple[str, ...]:
        place = self.scope, self.stage, self.purpose, self.source
        return self.policy, self.digest, self.judge, *place, self.mandate or ""


class AgentUsage(Model):
    """The agent's own model calls, so that the guardrail's share shows."""

    calls: Count = Field(default=0, description="Model calls that were relayed.")
    input_tokens: Count = Field(default=0, description="Tokens that the agent sent.")
    output_tokens: Count = Field(default=0, description="Tokens that the model wrote.")
    estimated_calls: Count = Field(default=0, description="Calls whose tokens are estimated, as none were reported.")

    def plus(self, other: "AgentUsage") -> "AgentUsage":
        return self.model_copy(update=_sums(self, other, AgentUsage))


class ShadowTally(Model):
    id: Label = Field(description="Names the trial.")
    checks: Count = Field(default=0, description="Checks on which the two revisions were compared.")
    disagreements: Count = Field(default=0, description="Those on which they differed.")


class Problem(Model):
    """Something that only a sidecar can see. Its words stay the same while it lasts, or status would churn."""

    reason: Literal["UnexpectedModel", "MissingCredential", "JudgeUnavailable", "InvalidConfiguration"] = Field(
        description="The kind of problem."
    )
    message: str = Field(max_length=1000, description="What is wrong, and the fix.")
    about: Label | None = Field(default=None, description="The key that is missing, or the JudgeModel that fails.")
