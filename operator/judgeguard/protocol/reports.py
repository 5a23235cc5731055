"""What a sidecar tells the operator, and what it is told in return."""

from dataclasses import dataclass

from pydantic import Field

from judgeguard.api.base import Model
from judgeguard.api.names import SPEND_PATH
from judgeguard.api.status.usage import AgentUsage, Problem, ShadowTally, Units, UsageRow

# A route of its own, so that an older operator refuses the row and does not take it for the judge's.
EMBEDDER_SPEND_PATH = f"{SPEND_PATH}/embedder"


class Report(Model):
    """One batch. A sidecar sends the same batch until it is acknowledged, and only then the next sequence number."""

    # Random for each process, so that a restarted container starts its own sequence.
    instance: str = Field(min_length=1, max_length=64)
    sequence: int = Field(ge=1, lt=2**53)
    version: str = Field(max_length=64)
    config_id: str = Field(max_length=64)
    # The day on which the rows were counted: see budget.day_of.
    day: str = Field(pattern=r"^\d{4}-\d{2}-\d{2}$")
    rows: list[UsageRow] = Field(default=[], max_length=1000)
    agent: AgentUsage = AgentUsage()
    shadows: list[ShadowTally] = Field(default=[], max_length=100)
    problems: list[Problem] = Field(default=[], max_length=20)


class Receipt(Model):
    """The answer to a report, once it is stored."""

    period: str
    # By all of the binding's pods in that period, this report included.
    spent: Units
    # How many sidecars share the budget.
    sidecars: int


class JobSpend(Model):
    """All that an evaluation Job, or one of its pods, had spent at that time."""

    job: str
    at: str
    row: UsageRow
    # A screen's model has a total of its own, beside the judge's.
    of_embedder: bool = False

    @property
    def key(self) -> str:
        return f"{self.job}/embedder" if self.of_embedder else self.job


@dataclass(frozen=True)
class Sender:
    namespace: str
    pod: str
    uid: str
    labels: dict[str, str]
    shard: str | None


class SignedReport(Model):
    """With who sent it, as a replica has established. It is stored so while it waits for a leader."""

    binding: str
    sender: Sender
    report: Report
