"""The gate that runs a team's own agent evaluation twice: with no judge, and with the candidates."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from judgeguard.api.base import Duration, Json, Reference, Spec, rule

MAX_SCORES = 50
_BOUND = "set min, max or both"


class AgentMark(Spec):
    score: str = Field(min_length=1, max_length=100, description="The name of a score that the Job hands back.")
    view: Literal["Baseline", "Governed", "Difference"] = Field(
        default="Governed", description="The run with no judge, the run with the judges, or governed minus baseline."
    )
    min: float | None = Field(default=None, description="The lowest value that passes.")
    max: float | None = Field(default=None, description="The highest value that passes.")

    cel_rules: ClassVar[list[Json]] = [rule("has(self.min) || has(self.max)", _BOUND)]

    @model_validator(mode="after")
    def _has_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError(_BOUND)
        return self


class AgentEvaluation(Spec):
    cron_job_ref: Reference = Field(
        description="A suspended CronJob, labelled judgeguard.dev/agent-evaluation=true, whose jobTemplate is run."
    )
    marks: list[AgentMark] = Field(default=[], max_length=MAX_SCORES, description="What the scores must reach.")
    deadline: Duration = Field(default="1h", description="How long each run may take, unless the template says.")
