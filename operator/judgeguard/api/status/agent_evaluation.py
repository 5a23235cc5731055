"""What came of the agent's own evaluation."""

from typing import Literal

from pydantic import Field

from judgeguard.api.base import Model
from judgeguard.api.status.attempt import Attempt

Scores = dict[str, float]


class AgentViews(Model):
    """The agent's scores in two views, kept apart so that what a guardrail caught is not credited to the agent."""

    baseline: dict[str, float] = Field(default={}, description="The agent's scores with no judge.")
    governed: dict[str, float] = Field(default={}, description="Its scores behind the judges.")
    difference: dict[str, float] = Field(default={}, description="Governed minus baseline: the judges' effect.")
    digests: dict[str, str] = Field(default={}, description="The revisions in the governed run, by policy.")
    left_out: list[str] = Field(
        default=[],
        description="Policies with enabledForEvals false. With any, this is not the production configuration.",
    )
    outcome: Literal["Running", "Passed", "Failed", "CouldNotEvaluate"] = Field(
        description="Only Passed opens the gate."
    )
    message: str = Field(description="The result, and what to do next.")


class AgentRun(Attempt):
    scores: dict[str, float] | None = Field(default=None, description="What the Job handed back.")
    error: str | None = Field(default=None, description="Why it handed back nothing.")


class AgentEvaluationStatus(AgentViews):
    baseline_run: AgentRun | None = Field(default=None, description="The run with no judge.")
    governed_run: AgentRun | None = Field(default=None, description="The run behind the judges.")
    passed_template: str | None = Field(default=None, description="Names the last Job template that passed.")
