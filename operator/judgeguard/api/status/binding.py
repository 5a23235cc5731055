"""A binding's status. Its usage and its sidecars are a summary of the binding's JudgeLedger."""

from decimal import Decimal
from typing import Literal, Self

from pydantic import Field

from judgeguard.api.base import Model
from judgeguard.api.resource import Status
from judgeguard.api.status.agent_evaluation import AgentEvaluationStatus
from judgeguard.api.status.suspension import SuspensionSpan
from judgeguard.api.status.usage import AgentUsage, Counts, Problem, ShadowTally, UsageRow

Coverage = Literal["Covered", "Pending", "Uncovered", "Exempt"]


class Activation(Model):
    digest: str = Field(description="The revision.")
    since: str = Field(description="When it became active.")
    until: str = Field(description="When it was replaced.")
    approved_by: list[str] = Field(default=[], description="Who had approved it.")


class PolicyState(Model):
    name: str = Field(description="The policy. A mandate's has its namespace too, as in security/no-cards.")
    mandate: str | None = Field(default=None, description="The JudgeMandate that it comes from, if any.")
    active_digest: str | None = Field(default=None, description="The revision that is enforced.")
    active_since: str | None = Field(default=None, description="When it became active.")
    approved_by: list[str] = Field(default=[], description="Who had approved it when it became active.")
    judge: str | None = Field(default=None, description="The JudgeModel that the active revision calls.")
    embedder: str | None = Field(default=None, description="The JudgeModel that its screen calls.")
    stopped_share: float | None = Field(
        default=None, description="The share of violations that it stops: recall times sampleRate, or 0 for Log."
    )
    stopping_note: str | None = Field(default=None, description="The same in words, if it samples or only logs.")
    candidate_digest: str | None = Field(default=None, description="The revision that would replace it.")
    gate: str | None = Field(default=None, description="The gate that the candidate waits on, or failed.")
    message: str | None = Field(default=None, description="Why, and what to do next.")
    history: list[Activation] = Field(default=[], description="The last 20 revisions that were active, newest first.")


class MandateStanding(Model):
    name: str = Field(description="A JudgeMandate that selects the binding's namespace.")
    state: Coverage = Field(description="Whether the binding's pods enforce its active revisions.")
    reason: str = Field(description="Why, as one word for programs.")
    message: str = Field(description="Why, and what to do next.")


class ShadowState(ShadowTally):
    policy: str = Field(description="The policy.")
    digest: str = Field(description="The candidate.")
    min_checks: int = Field(description="Counting stops here.")


class PodCounts(Model):
    selected: int = Field(default=0, description="Live pods that the selector matches.")
    guarded: int = Field(default=0, description="Those that have the sidecar.")
    on_active_digest: int = Field(default=0, description="Those whose sidecar reports the active configuration.")
    outdated: int = Field(default=0, description="Those whose sidecar is of another version than the operator.")


class SidecarState(Model):
    pod: str = Field(description="The pod's name.")
    pod_uid: str = Field(description="The pod's UID.")
    instance: str = Field(description="The sidecar's process.")
    sequence: int = Field(description="The last report counted. A repeat of it is not counted again.")
    config_id: str = Field(description="The configuration that it serves.")
    version: str = Field(description="Its version of Judgeguard.")
    problems: list[Problem] = Field(default=[], description="What it finds wrong.")


class PeriodUsage(Model):
    period: str = Field(description="The month, as YYYY-MM, or under a daily budget the day, as YYYY-MM-DD.")
    units: float = Field(default=0, description="The cost of judging the pods' traffic, which the budget caps.")
    checks: int = Field(default=0, description="Checks of the pods' traffic.")
    agent: AgentUsage = Field(default=AgentUsage(), description="The agent's own model calls.")
    breakdown: list[UsageRow] = Field(
        default=[], description="By policy, revision, judge, scope, stage and purpose, evaluation Jobs included."
    )

    @property
    def spent(self) -> Decimal:
        """`units`, exactly."""
        return sum((row.units for row in self.breakdown if row.source == "Pods"), Decimal(0))


class Usage(PeriodUsage):
    as_of: str | None = Field(default=None, description="When this was summed. Later usage follows within a minute.")
    history: list[PeriodUsage] = Field(
        default=[], description="Up to 40 earlier periods, newest first. All but the newest are kept by purpose alone."
    )


class JudgeBindingStatus(Status):
    policies: list[PolicyState] = Field(default=[], description="What is enforced, and what waits.")
    mandates: list[MandateStanding] | None = Field(default=None, description="How it stands with each mandate.")
    enforcing_since: str | None = Field(default=None, description="When every policy first had an active revision.")
    agent_evaluation: AgentEvaluationStatus | None = Field(default=None, description="The agent's two views.")
    shadows: list[ShadowState] = Field(default=[], description="Candidates on trial against live traffic.")
    suspensions: list[SuspensionSpan] = Field(
        default=[], description="Those in force, and then the last 20 that have ended, newest first."
    )
    pods: PodCounts | None = Field(default=None, description="How many pods are guarded.")
    usage: Usage | None = Field(default=None, description="What the sidecars have reported.")
    counted_jobs: list[str] = Field(default=[], description="Evaluation Jobs whose cost is in `usage`.")
    counted_spend: dict[str, Counts] = Field(default={}, description="How much of each one's cost that is, so far.")
    sidecars: list[SidecarState] = Field(
        default=[], description="The last report of each sidecar, or of as many as fit 8 KB, those in trouble first."
    )
    unlisted_sidecars: int | None = Field(default=None, description="How many more have reported, if any.")

    @property
    def own_policies(self) -> list[PolicyState]:
        """Those of its own namespace, which no mandate brought."""
        return [state for state in self.policies if not state.mandate]

    def with_summary(self, of: "JudgeBindingStatus") -> Self:
        """The parts that every report changes, and that are no reason to reconcile."""
        return self.model_copy(update={name: getattr(of, name) for name in ("usage", "sidecars", "unlisted_sidecars")})

    def policy(self, name: str) -> PolicyState:
        return next((state for state in self.policies if state.name == name), PolicyState(name=name))
