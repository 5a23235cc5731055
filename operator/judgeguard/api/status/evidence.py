"""What a revision keeps of an evaluation."""

from decimal import Decimal
from typing import Literal

from pydantic import Field

from judgeguard.api.base import Model
from judgeguard.api.status.usage import Units


class Summary(Model):
    """An evaluation held against its pass marks."""

    outcome: Literal["Passed", "Failed", "Inconclusive"] = Field(
        description="Inconclusive means that the judge could not be measured, as when it was down."
    )
    message: str = Field(description="The figures, each mark that was missed, and what to do next.")
    cases: int = Field(description="How many cases there were.")
    true_positives: int = Field(description="Violating cases that were flagged.")
    false_positives: int = Field(description="Compliant cases that were flagged.")
    true_negatives: int = Field(description="Compliant cases that passed.")
    false_negatives: int = Field(description="Violating cases that passed.")
    errors: int = Field(description="Cases with no verdict.")
    skipped: int = Field(default=0, description="Cases whose scope, stage or tool the policy does not cover.")
    recall: float | None = Field(default=None, description="The share of violating cases that were flagged.")
    false_positive_rate: float | None = Field(default=None, description="The share of compliant cases not passed.")
    stopped_share: float | None = Field(
        default=None, description="The share of violations that it would stop: recall times sampleRate, or 0 for Log."
    )
    units: Units = Field(default=Decimal(0), description="What the evaluation cost.")
    warnings: list[str] = Field(default=[], description="What makes the figures less trustworthy.")


class Comparison(Model):
    """A run beside an earlier one, on the cases that they share."""

    digest: str = Field(description="The revision that it is compared with.")
    compared: int = Field(description="Cases that both judged.")
    regressions: int = Field(description="Cases that only the earlier run got right.")
    improvements: int = Field(description="Cases that only this run got right.")
    unreached: int = Field(default=0, description="Those of the regressions where the judge could not be reached.")
    examples: list[str] = Field(default=[], description="The first few regressions, by id.")
