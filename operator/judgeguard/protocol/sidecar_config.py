"""What the operator tells a sidecar: the one file of a binding's ConfigMap."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from pydantic import AwareDatetime, Field

from judgeguard.api.base import Json, Model, content_hash
from judgeguard.api.configuration import Configuration
from judgeguard.api.configuration import resolve as resolve_policy
from judgeguard.api.model import JudgeModel, UnitRates
from judgeguard.api.spec.budget import Budget
from judgeguard.api.spec.identity import WorkloadIdentity
from judgeguard.api.spec.upstream import Audit, BlockedTurnHandling, Traffic, Upstream

# A sidecar has no use for these two resources, and starts sooner without them.
if TYPE_CHECKING:
    from judgeguard.api.binding import JudgeBinding
    from judgeguard.api.policy import JudgePolicy

# The rest of a ConfigMap's 1 MiB is kept for withdrawals, judges' rates and the operator's certificate authority.
MAX_BYTES = 1_000_000


class Embedder(Model):
    """What it takes to call a screen's model and to count the cost."""

    name: str
    units: UnitRates = UnitRates()
    credential_key: str | None = None
    workload_identity: WorkloadIdentity | None = None
    # It must not be called: the judge gets every text.
    withdrawn: bool = False

    @classmethod
    def of(cls, model: JudgeModel) -> "Embedder":
        spec = model.spec
        return cls(
            name=model.name,
            units=spec.units,
            credential_key=spec.credential_key,
            workload_identity=spec.workload_identity,
        )


class ResolvedPolicy(Model):
    """A configuration, with what it takes to call its judge and to count the cost."""

    name: str
    configuration: Configuration
    # Empty for a policy of detectors alone.
    model_name: str
    units: UnitRates = UnitRates()
    credential_key: str | None = None
    workload_identity: WorkloadIdentity | None = None
    # The judge must not be called: every check is an error, and follows onError.
    withdrawn: bool = False
    # Set if the configuration has a screen.
    embedder: Embedder | None = None

    @property
    def embedder_name(self) -> str | None:
        return self.embedder.name if self.embedder else None

    @property
    def live_embedder(self) -> Embedder | None:
        """The embedder, if a check would call it."""
        screen, embedder = self.configuration.screen, self.embedder
        return (
            embedder if screen and screen.weights and embedder and not (embedder.withdrawn or self.withdrawn) else None
        )

    def needed_keys(self) -> dict[str, str]:
        """Each key that its checks need, with the JudgeModel that needs it."""
        needed = [] if self.withdrawn else [(self.credential_key, self.model_name)]
        if embedder := self.live_embedder:
            needed.insert(0, (embedder.credential_key, embedder.name))
        return {key: model for key, model in needed if key}

    def needed_identities(self) -> dict[str, WorkloadIdentity]:
        """Each JudgeModel that its checks call with an identity, and that identity."""
        needed = {} if self.withdrawn else {self.model_name: self.workload_identity}
        if embedder := self.live_embedder:
            needed[embedder.name] = embedder.workload_identity
        return {model: identity for model, identity in needed.items() if identity}

    def screened_by(self, embedder: Embedder | None) -> "ResolvedPolicy":
        return self.model_copy(update={"embedder": embedder})

    @classmethod
    def of(cls, name: str, configuration: Configuration, model: JudgeModel | None) -> "ResolvedPolicy":
        if model is None:
            return cls(name=name, configuration=configuration, model_name="")
        return cls(
            name=name,
            configuration=configuration,
            model_name=model.name,
            units=model.spec.units,
            credential_key=model.spec.credential_key,
            workload_identity=model.spec.workload_identity,
        )

    @classmethod
    def of_policy(
        cls, policy: "JudgePolicy", model: JudgeModel | None, embedder: JudgeModel | None = None
    ) -> "ResolvedPolicy":
        """With the JudgeModels that the policy and its screen name, or None where they name none."""
        configuration = resolve_policy(policy.spec, model.spec if model else None, embedder.spec if embedder else None)
        return cls.of(policy.name, configuration, model).screened_by(Embedder.of(embedder) if embedder else None)


class ShadowTrial(Model):
    """A candidate to run beside the active policy of the same name."""

    id: str
    policy: ResolvedPolicy
    sample_rate: float = 1


class Suspension(Model):
    """The policy logs in place of its action, until the sidecar's own clock says that the time has come."""

    policy: str
    # The JudgeSuspension.
    name: str
    until: AwareDatetime


class OperatorLink(Model):
    url: str
    ca: str


class SidecarConfig(Model):
    binding: str
    namespace: str = ""
    # Why the binding has nothing to enforce yet. While it is set, the sidecar is not ready and refuses all traffic.
    waiting: str | None = None
    policies: list[ResolvedPolicy] = Field(default=[])
    # The JudgeMandate of each policy that comes from one. Kept apart, so that a sidecar which is too old to know of
    # mandates still enforces their policies until it is restarted.
    mandates: dict[str, str] = Field(default={})
    upstreams: list[Upstream] = Field(default=[])
    shadows: list[ShadowTrial] = Field(default=[])
    suspensions: list[Suspension] = Field(default=[])
    budget: Budget | None = None
    # The period in which the budget is known to be spent. It reaches idle and restarted sidecars without a report.
    spent_period: str | None = None
    audit: Audit = Audit()
    traffic: Traffic = "Production"
    blocked_turns: BlockedTurnHandling = "Replace"
    operator: OperatorLink | None = None
    # Names this content. The sidecar reports it back as it is, and never computes it.
    id: str = ""

    @classmethod
    def of(cls, binding: "JudgeBinding", policies: list[ResolvedPolicy], **fields: Any) -> Self:
        """Each setting that a binding's spec shares with this class by name is handed on. `fields` win over them."""
        settings = {name: value for name, value in binding.spec if name in cls.model_fields}
        settings |= {"binding": binding.name, "namespace": binding.namespace, "policies": policies}
        return cls(**settings | fields)

    def content(self) -> Json:
        """Defaults are left out, so a new field troubles no older sidecar until someone sets it."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def render(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def stamped(self) -> Self:
        return self.model_copy(update={"id": content_hash(self.model_copy(update={"id": ""}).content())[-16:]})

    def resolved(self, resolve: Callable[[ResolvedPolicy], ResolvedPolicy]) -> Self:
        shadows = [trial.model_copy(update={"policy": resolve(trial.policy)}) for trial in self.shadows]
        return self.model_copy(update={"policies": list(map(resolve, self.policies)), "shadows": shadows})

    def copy_of(self, digest: str) -> Configuration | None:
        """A digest proves its content, so a deleted revision can be made again from any copy."""
        copies = [*self.policies, *(trial.policy for trial in self.shadows)]
        return next((copy.configuration for copy in copies if copy.configuration.digest == digest), None)

    def refusing(self, why: str) -> Self:
        return self.model_copy(update={"waiting": why, "policies": [], "mandates": {}, "shadows": []})

    def with_usable_upstreams(self, last: "SidecarConfig | None") -> Self:
        """One whose URL cannot be parsed stays as it last was, or is left out."""
        before = {upstream.name: upstream for upstream in last.upstreams} if last else {}
        usable = (before.get(upstream.name) if upstream.problems() else upstream for upstream in self.upstreams)
        return self.model_copy(update={"upstreams": list(filter(None, usable))})


def too_large(
    binding: "JudgeBinding",
    policies: list[ResolvedPolicy],
    before: tuple["JudgeBinding", list[ResolvedPolicy]] | None = None,
) -> str | None:
    """A change that is no larger than what was `before` is always let through."""
    size = _size(binding, policies)
    if size <= MAX_BYTES or (before and size <= _size(*before)):
        return None
    return (
        f"The binding's policies and upstreams come to {size:,} bytes, and its sidecars can be given {MAX_BYTES:,}. "
        "Shorten rules, examples, tools or allowedModels, or list fewer policies."
    )


def _size(binding: "JudgeBinding", policies: list[ResolvedPolicy]) -> int:
    return len(SidecarConfig.of(binding, policies).render().encode())
