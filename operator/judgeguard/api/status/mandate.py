"""A mandate's status. It counts bindings and names only a few, so its size does not grow with the fleet."""

from pydantic import Field

from judgeguard.api.base import Model
from judgeguard.api.resource import Status
from judgeguard.api.status.binding import Coverage, PolicyState
from judgeguard.api.status.suspension import SuspensionSpan

MAX_GAPS = 20


class Gap(Model):
    namespace: str = Field(description="A selected namespace.")
    binding: str | None = Field(default=None, description="Its binding. Unset if what is lacking is a binding.")
    state: Coverage = Field(description="Uncovered or Pending.")
    reason: str = Field(description="Why, as one word for programs.")
    message: str = Field(description="Why, and what to do next.")


class JudgeMandateStatus(Status):
    policies: list[PolicyState] = Field(default=[], description="What has passed its gates, and what waits.")
    covered: int = Field(default=0, description="Bindings whose pods all enforce the active revisions.")
    pending: int = Field(default=0, description="Bindings that wait for a first revision, or for their pods to follow.")
    uncovered: int = Field(
        default=0, description="Bindings that need someone's help, and selected namespaces that lack a binding."
    )
    exempt: int = Field(default=0, description="Bindings in exempt namespaces. A namespace with none counts as one.")
    gaps: list[Gap] = Field(default=[], description=f"The first {MAX_GAPS} that are uncovered, then pending.")
    suspensions: list[SuspensionSpan] = Field(
        default=[], description="Those in force, and then the last 20 that have ended, newest first."
    )

    def policy(self, name: str) -> PolicyState:
        return next((state for state in self.policies if state.name == name), PolicyState(name=name))
