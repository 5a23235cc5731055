"""JudgeBinding: one environment. Which pods are guarded, by which policies, behind which gates."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from judgeguard.api.base import Digest, Duration, Fraction, Json, Name, Reference, Spec
from judgeguard.api.names import SIDECAR_PORT
from judgeguard.api.resource import MESSAGE, READY, REASON, Column, Resource
from judgeguard.api.spec.agent_evaluation import AgentEvaluation
from judgeguard.api.spec.budget import Budget
from judgeguard.api.spec.selector import Selector
from judgeguard.api.spec.upstream import Audit, BlockedTurnHandling, Traffic, Upstream
from judgeguard.api.status.binding import JudgeBindingStatus

BY_NAME: Json = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}


class PolicyEntry(Spec):
    name: Name = Field(description="A JudgePolicy in the binding's namespace.")
    digest: Digest | None = Field(default=None, description="Pins one of its revisions, which is how to roll back.")


def _unique_names(entries: Sequence[PolicyEntry | Upstream]) -> Sequence[PolicyEntry | Upstream]:
    names = [entry.name for entry in entries]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"the name {repeated} is listed twice: remove or rename one")
    return entries


class Promotion(Spec):
    namespace: Name = Field(description="Where the same digest must have passed its evaluation and been active.")
    soak: Duration = Field(default="0s", description="How long it must have been active there.")


class Shadow(Spec):
    min_checks: int = Field(default=200, ge=1, le=10**9, description="How many checks are compared before deciding.")
    max_disagreement_rate: Fraction = Field(
        default=0.05, description="The greatest share of them on which it may differ from the active revision."
    )
    sample_rate: float = Field(default=1, ge=0.0001, le=1, description="The share of live traffic that it judges.")


class Rollout(Spec):
    require_evaluation: bool = Field(default=True, description="Activate only revisions that pass their evaluation.")
    required_approvals: int = Field(
        default=0, ge=0, le=20, description="JudgeApprovals needed, from people other than the change's authors."
    )
    promoted_from: Promotion | None = Field(
        default=None, description="Activate only what has run in another namespace."
    )
    shadow: Shadow | None = Field(default=None, description="Try a candidate on live traffic, with no effect, first.")
    agent_evaluation: AgentEvaluation | None = Field(
        default=None, description="Run the agent's own evaluation with and without the candidates, as a gate."
    )
    restart_workloads: bool = Field(
        default=True, description="Roll Deployments, StatefulSets and DaemonSets into the sidecar, and out of it."
    )


class SidecarOptions(Spec):
    port: int = Field(
        default=SIDECAR_PORT, ge=1024, le=65534, description="The proxy's port. Health and metrics are on the next one."
    )


class JudgeBindingSpec(Spec):
    pod_selector: Selector = Field(description="The pods to guard. Empty means every pod in the namespace.")
    policies: Annotated[list[PolicyEntry], AfterValidator(_unique_names)] = Field(
        min_length=1, max_length=32, json_schema_extra=BY_NAME, description="The policies to enforce."
    )
    upstreams: Annotated[list[Upstream], AfterValidator(_unique_names)] = Field(
        default=[], max_length=32, json_schema_extra=BY_NAME, description="The models and tool servers that pods call."
    )
    credentials_secret_ref: Reference | None = Field(
        default=None, description="The Secret with the keys. It is mounted in the sidecar and evaluation Jobs only."
    )
    evaluation_service_account_name: Name | None = Field(
        default=None, description="The service account of evaluation Jobs whose JudgeModel has an identity."
    )
    rollout: Rollout = Field(default=Rollout(), description="The gates that a revision must pass.")
    budget: Budget | None = Field(default=None, description="A cap on the units that its pods spend.")
    audit: Audit = Field(default=Audit(), description="What decision records hold.")
    traffic: Traffic = Field(
        default="Production", description="Evaluation skips the policies that set enabledForEvals to false."
    )
    blocked_turns: BlockedTurnHandling = Field(
        default="Replace", description="Whether a blocked turn that is sent again as history becomes a placeholder."
    )
    sidecar: SidecarOptions = Field(default=SidecarOptions(), description="The injected container.")


class JudgeBinding(Resource):
    """Puts a sidecar in the pods that it selects, which enforces the revisions that have passed their gates."""

    plural = "judgebindings"
    short_name = "jb"
    columns: ClassVar[list[Column]] = [
        READY,
        REASON,
        Column("Pods", ".status.pods.selected", "integer"),
        Column("Guarded", ".status.pods.guarded", "integer"),
        Column("Checks", ".status.usage.checks", "integer"),
        Column("Units", ".status.usage.units", "number"),
        MESSAGE,
    ]

    kind: Literal["JudgeBinding"] = "JudgeBinding"
    spec: JudgeBindingSpec = Field(description="The pods, their policies and their upstreams.")
    status: JudgeBindingStatus = Field(default=JudgeBindingStatus(), description="What is enforced, and what it cost.")

    def problems(self) -> list[str]:
        found = [problem for upstream in self.spec.upstreams for problem in upstream.problems()]
        if (source := self.spec.rollout.promoted_from) and source.namespace == self.namespace:
            found.append("spec.rollout.promotedFrom.namespace: is the binding's own. Name the one to promote from.")
        return found
