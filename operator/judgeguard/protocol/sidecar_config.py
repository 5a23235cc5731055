"""What the operator tells a sidecar: the one file of a binding's ConfigMap."""

from pydantic import Field

from judgeguard.api.base import Model, content_hash
from judgeguard.api.configuration import Configuration
from judgeguard.api.model import JudgeModel, UnitRates
from judgeguard.api.spec.budget import Budget
from judgeguard.api.spec.upstream import Audit, Traffic, Upstream


class ResolvedPolicy(Model):
    """A configuration, with what it takes to call its judge and to count the cost."""

    name: str
    configuration: Configuration
    model_name: str
    units: UnitRates = UnitRates()
    credential_key: str | None = None
    # The judge must not be called: every check is an error, and follows onError.
    withdrawn: bool = False

    @classmethod
    def of(cls, name: str, configuration: Configuration, model: JudgeModel) -> "ResolvedPolicy":
        return cls(
            name=name,
            configuration=configuration,
            model_name=model.name,
            units=model.spec.units,
            credential_key=model.spec.credential_key,
        )


class ShadowTrial(Model):
    """A candidate to run beside the active policy of the same name."""

    id: str
    policy: ResolvedPolicy
    sample_rate: float = 1


class OperatorLink(Model):
    url: str
    ca: str


class SidecarConfig(Model):
    binding: str
    namespace: str = ""
    # Why the binding has nothing to enforce yet. While it is set, the sidecar is not ready and refuses all traffic.
    waiting: str | None = None
    policies: list[ResolvedPolicy] = Field(default=[])
    upstreams: list[Upstream] = Field(default=[])
    shadows: list[ShadowTrial] = Field(default=[])
    budget: Budget | None = None
    # The period in which the budget is known to be spent. It reaches idle and restarted sidecars without a report.
    spent_period: str | None = None
    audit: Audit = Audit()
    traffic: Traffic = "Production"
    operator: OperatorLink | None = None
    # Names this content. The sidecar reports it back as it is, and never computes it.
    id: str = ""

    def render(self) -> str:
        """Defaults are left out, so that an older sidecar can read a newer operator's file."""
        return self.model_dump_json(exclude_defaults=True)

    def stamped(self) -> "SidecarConfig":
        content = self.model_dump(mode="json", exclude_defaults=True, exclude={"id"})
        return self.model_copy(update={"id": content_hash(content)[-16:]})
