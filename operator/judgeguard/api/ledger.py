"""JudgeLedger: what a binding spent and what it enforced when, kept after it and its namespace are gone."""

from typing import ClassVar, Literal, Self

from pydantic import Field

from judgeguard.api import names
from judgeguard.api.base import Json, Model, content_hash
from judgeguard.api.resource import Column, Metadata, Resource
from judgeguard.api.spec.budget import Budget
from judgeguard.api.spec.upstream import Traffic
from judgeguard.api.status.suspension import SuspensionSpan
from judgeguard.api.status.usage import AgentUsage, Counts, ShadowTally, UsageRow

# What the label judgeguard.dev/ledger says, and the first word of the name.
Part = Literal["binding", "archive", "revision"]
# In place of a label's value, where periods with several values had to be summed. No real value can look like it.
MIXED = "(mixed)"
RETENTION_DAYS = 400


class Entry(Model):
    """What was spent in one period, while the labels were these."""

    period: str = Field(description="The month, as YYYY-MM, or under a daily budget the day, as YYYY-MM-DD.")
    namespace_labels: dict[str, str] = Field(default={}, description="The namespace's labels at the time.")
    binding_labels: dict[str, str] = Field(default={}, description="The binding's labels at the time.")
    agent: AgentUsage = Field(default=AgentUsage(), description="The agent's own model calls.")
    breakdown: list[UsageRow] = Field(default=[], description="What judging cost. Counts of 0 are left out.")

    def label(self, key: str) -> str:
        """The namespace's wins, since a team can usually label its own binding."""
        return self.namespace_labels.get(key, self.binding_labels.get(key, ""))


class Measured(Model):
    """The figures of the evaluation that a revision had when it became active."""

    outcome: str = Field(description="Passed or Failed.")
    cases: int = Field(description="How many cases there were.")
    cases_hash: str = Field(description="The hash of the cases.")
    recall: float | None = Field(default=None, description="The share of violating cases that were flagged.")
    false_positive_rate: float | None = Field(default=None, description="The share of compliant cases not passed.")
    finished_at: str | None = Field(default=None, description="When it ended.")


class Enforcement(Model):
    """One revision's time in force in one binding."""

    policy: str = Field(description="The policy, as decision records name it.")
    digest: str = Field(description="The revision. The JudgeLedger revision.HEX has its configuration.")
    since: str = Field(description="When it became active.")
    until: str | None = Field(default=None, description="When it was replaced or dropped. Unset while it is active.")
    mandate: str | None = Field(default=None, description="The JudgeMandate that it came from, if any.")
    judge: str | None = Field(default=None, description="The JudgeModel that it called when it became active.")
    author: str | None = Field(default=None, description="Whose edit made the revision.")
    approved_by: list[str] = Field(default=[], description="Who had approved it when it became active.")
    evaluation: Measured | None = Field(default=None, description="Its figures, if it was evaluated.")


class Counted(Model):
    """What keeps anything from being counted twice. It is stored in the same write as the sums."""

    position: int = Field(default=0, description="The last posting of the operator's journal that the sums include.")
    sidecars: str = Field(default="", description="The last report of each sidecar, as gzipped JSON in base64.")
    jobs: dict[str, Counts] = Field(default={}, description="How much of each evaluation Job's cost the sums include.")
    trials: list[ShadowTally] = Field(default=[], description="The counts of shadow trials that are under way.")


class JudgeLedgerSpec(Model):
    namespace: str = Field(default="", description="The binding's namespace.")
    binding: str = Field(default="", description="The binding. One that is made again under this name carries on.")
    as_of: str = Field(description="When this was written.")
    deleted_at: str | None = Field(default=None, description="When the operator saw that the binding was gone.")
    enforcing_since: str | None = Field(default=None, description="When every policy first had an active revision.")
    traffic: Traffic = Field(default="Production", description="The binding's, as last seen.")
    budget: Budget | None = Field(default=None, description="The binding's, as last seen.")
    period: str = Field(default="", description="The period that is open.")
    usage: list[Entry] = Field(default=[], description="Newest first. Older periods have less detail, and exact sums.")
    enforced: list[Enforcement] = Field(default=[], description="Oldest first. Earlier ones are in archives.")
    suspensions: list[SuspensionSpan] = Field(default=[], description="Oldest first. Earlier ones are in archives.")
    recorded_at: str = Field(default="", description="When `enforced` or `suspensions` last changed.")
    counted: Counted = Field(default=Counted(), description="For the operator's own use.")
    configuration: Json | None = Field(
        default=None, description="In a revision's ledger alone: all that its digest is taken of."
    )


class JudgeLedger(Resource):
    """A binding's usage and what it enforced when, or a configuration that was in force. The operator writes it."""

    plural = "judgeledgers"
    short_name = "jl"
    namespaced = False
    bookkeeping = True
    max_name = 253
    columns: ClassVar[list[Column]] = [
        Column("Namespace", ".spec.namespace"),
        Column("Binding", ".spec.binding"),
        Column("As of", ".spec.asOf"),
        Column("Deleted", ".spec.deletedAt"),
    ]

    kind: Literal["JudgeLedger"] = "JudgeLedger"
    spec: JudgeLedgerSpec = Field(description="The books.")

    @classmethod
    def of(cls, part: Part, spec: JudgeLedgerSpec) -> Self:
        labels: dict[str, str] = {names.LEDGER_LABEL: part}
        if part == "revision":
            name = revision_ledger_name(content_hash(spec.configuration))
        else:
            labels |= {names.NAMESPACE_LABEL: spec.namespace, names.BINDING_LABEL: spec.binding}
            name = f"{part}.{spec.namespace}.{spec.binding}"
        if part == "archive":
            name += "." + names.short(content_hash(spec.model_dump(mode="json", include={"enforced", "suspensions"})))
        return cls(metadata=Metadata(name=name, labels=labels), spec=spec)

    @property
    def part(self) -> str:
        return self.name.partition(".")[0]

    def compact(self) -> Json:
        """Without defaults, which would be most of its size."""
        return {"apiVersion": self.api_version, "kind": self.kind} | self.model_dump(mode="json", exclude_defaults=True)


def revision_ledger_name(digest: str) -> str:
    """One for the whole cluster, however many bindings enforced that configuration."""
    return f"revision.{digest.removeprefix('sha256:')}"
