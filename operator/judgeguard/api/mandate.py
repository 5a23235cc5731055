"""JudgeMandate: policies that pass their gates once, and that every binding of the selected namespaces enforces."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from judgeguard.api import names
from judgeguard.api.base import Digest, Json, Name, Reference, Spec, Time
from judgeguard.api.binding import JudgeBinding, JudgeBindingSpec, PolicyEntry, Rollout
from judgeguard.api.resource import MESSAGE, READY, REASON, Column, Resource
from judgeguard.api.spec.selector import Selector
from judgeguard.api.spec.upstream import Glob
from judgeguard.api.status.binding import JudgeBindingStatus
from judgeguard.api.status.mandate import JudgeMandateStatus

NamespaceName = Annotated[str, Field(min_length=1, max_length=63, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")]
# Where a mandate stands among bindings, it is named as kubectl would name it.
STAND_IN_PREFIX = "judgemandate/"


def _keyed_by(*keys: str) -> Json:
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}


class MandatedPolicy(Spec):
    namespace: NamespaceName = Field(description="Where the policy is kept, evaluated and approved.")
    name: Name = Field(max_length=63, description="A JudgePolicy in that namespace.")
    digest: Digest | None = Field(default=None, description="Pins one of its revisions, which is how to roll back.")

    @property
    def key(self) -> str:
        """Its name in status, records and usage."""
        return names.qualified(self.namespace, self.name)


class Exemption(Spec):
    namespace: NamespaceName = Field(description="The namespace that the mandate leaves alone.")
    reason: str = Field(min_length=1, max_length=500, pattern=r"\S", description="Why, or a link to the decision.")
    until: Time = Field(description="When it ends by itself, such as 2027-03-01T00:00:00Z.")

    @property
    def key(self) -> str:
        return self.namespace

    def seconds_left(self, now: datetime) -> float:
        return (datetime.fromisoformat(self.until) - now).total_seconds()


def _listed_once(entries: Sequence[MandatedPolicy | Exemption]) -> Sequence[MandatedPolicy | Exemption]:
    keys = [entry.key for entry in entries]
    if len(set(keys)) < len(keys):
        raise ValueError(f"{next(key for key in keys if keys.count(key) > 1)} is listed twice: remove one")
    return entries


class MandateRollout(Spec):
    require_evaluation: bool = Field(default=True, description="Activate only revisions that pass their evaluation.")
    required_approvals: int = Field(
        default=0, ge=0, le=20, description="JudgeApprovals needed in the policy's namespace, not from its authors."
    )


class JudgeMandateSpec(Spec):
    namespace_selector: Selector = Field(description="The namespaces that it applies to. Empty means all of them.")
    policies: Annotated[list[MandatedPolicy], AfterValidator(_listed_once)] = Field(
        min_length=1,
        max_length=16,
        json_schema_extra=_keyed_by("namespace", "name"),
        description="The policies that every binding there enforces, besides its own.",
    )
    rollout: MandateRollout = Field(default=MandateRollout(), description="The gates that a revision passes, once.")
    credentials_secret_ref: Reference | None = Field(
        default=None, description="The Secret, in each policy's own namespace, with the keys for its evaluation."
    )
    evaluation_service_account_name: Name | None = Field(
        default=None, description="The service account there, for evaluation Jobs whose JudgeModel has an identity."
    )
    pod_selector: Selector | None = Field(
        default=None, description="Such pods are refused unless a binding selects them. Empty means every pod."
    )
    allowed_unjudged_routes: list[Glob] = Field(
        default=[],
        max_length=64,
        description="The unjudgedRoutes that bindings may keep, such as /embeddings or /files/*. Others are closed.",
    )
    exemptions: Annotated[list[Exemption], AfterValidator(_listed_once)] = Field(
        default=[],
        max_length=500,
        json_schema_extra=_keyed_by("namespace"),
        description="Selected namespaces that it leaves alone, for a time.",
    )


class JudgeMandate(Resource):
    """Policies that every binding in the selected namespaces enforces, and that no binding can weaken."""

    plural = "judgemandates"
    short_name = "jmd"
    namespaced = False
    columns: ClassVar[list[Column]] = [
        READY,
        REASON,
        *(Column(name.title(), f".status.{name}", "integer") for name in ("covered", "pending", "uncovered", "exempt")),
        MESSAGE,
    ]

    kind: Literal["JudgeMandate"] = "JudgeMandate"
    spec: JudgeMandateSpec = Field(description="The policies, and where they apply.")
    status: JudgeMandateStatus = Field(default=JudgeMandateStatus(), description="What is active, and how far it got.")

    def exemption(self, namespace: str, now: datetime) -> Exemption | None:
        """One that has not ended."""
        found = next((each for each in self.spec.exemptions if each.namespace == namespace), None)
        return found if found and found.seconds_left(now) > 0 else None

    def applies(self, namespace: str, labels: Mapping[str, str], now: datetime) -> bool:
        return self.spec.namespace_selector.matches(labels) and not self.exemption(namespace, now)

    def requires_binding(self, pod_labels: Mapping[str, str]) -> bool:
        """Of a pod in a namespace where it applies. The operator builds the pods of its own Jobs."""
        selector = self.spec.pod_selector
        return selector is not None and names.JOB_LABEL not in pod_labels and selector.matches(pod_labels)

    def allows_unjudged(self, glob: str) -> bool:
        """Whether a binding's glob opens only what one of ours does: it is the same, or goes on from a final *."""
        allowed = [route.lstrip("/") for route in self.spec.allowed_unjudged_routes]
        stems = tuple(route[:-1] for route in allowed if route.endswith("*") and "[" not in route)
        return glob.lstrip("/") in allowed or glob.lstrip("/").startswith(stems)

    def policy_names(self) -> set[str]:
        """Those that it lists, or still enforces."""
        return {entry.key for entry in self.spec.policies} | {state.name for state in self.status.policies}

    def homes(self) -> set[str]:
        """The namespaces of those policies."""
        return {names.home_of(name)[0] for name in self.policy_names()}

    def stand_in(self, namespace: str) -> JudgeBinding:
        """The mandate as the gates, and the policies of that namespace, see it: a binding there, with no pods."""
        entries = [PolicyEntry(name=e.name, digest=e.digest) for e in self.spec.policies if e.namespace == namespace]
        homes = ((names.home_of(state.name), state) for state in self.status.policies)
        states = [state.model_copy(update={"name": name}) for (home, name), state in homes if home == namespace]
        # Not validated, since it lists nothing where a policy is only leaving.
        spec = JudgeBindingSpec.model_construct(
            pod_selector=Selector(),
            policies=entries,
            credentials_secret_ref=self.spec.credentials_secret_ref,
            evaluation_service_account_name=self.spec.evaluation_service_account_name,
            rollout=Rollout(**dict(self.spec.rollout)),
        )
        metadata = self.metadata.model_copy(update={"namespace": namespace, "name": STAND_IN_PREFIX + self.name})
        places = ((names.home_of(span.policy), span) for span in self.status.suspensions)
        spans = [span.model_copy(update={"policy": name}) for (home, name), span in places if home == namespace]
        status = JudgeBindingStatus(policies=states, suspensions=spans, conditions=self.status.conditions)
        return JudgeBinding.model_construct(metadata=metadata, spec=spec, status=status)
