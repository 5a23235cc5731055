"""JudgeRevision: one resolved configuration, immutable, with its evidence."""

from typing import ClassVar, Literal

from pydantic import Field

from judgeguard.api.base import Digest, Json, Model, Name, Spec, rule
from judgeguard.api.configuration import Configuration
from judgeguard.api.resource import MAX_NAME, Column, Resource
from judgeguard.api.spec.evaluation import PassMarks
from judgeguard.api.status.attempt import Attempt
from judgeguard.api.status.authors import Change
from judgeguard.api.status.evidence import Comparison, Summary
from judgeguard.api.status.usage import UsageRow

Phase = Literal["Running", "Passed", "Failed", "CouldNotEvaluate"]


class JudgeRevisionSpec(Spec):
    policy: Name = Field(description="The JudgePolicy that it was resolved from.")
    digest: Digest = Field(description="The digest of the configuration.")
    model_name: Name | None = Field(default=None, description="The JudgeModel that the policy named, if any.")
    embedder_name: Name | None = Field(default=None, description="The JudgeModel that its screen named, if any.")
    author: str | None = Field(default=None, description="Whose edit made it.")
    configuration: Configuration = Field(description="All that can change a verdict.")

    cel_rules: ClassVar[list[Json]] = [rule("self == oldSelf", "a JudgeRevision is immutable: edit its JudgePolicy")]


class Run(Attempt):
    """One evaluation of a revision on one set of cases."""

    rerun: str = Field(default="", description="The rerun annotation that it answers.")
    cases_hash: str = Field(description="The hash of the cases.")
    phase: Phase = Field(description="Only Passed opens the gate. CouldNotEvaluate is tried again, unless stalled.")
    message: str = Field(description="The result, and what to do next.")
    shards: int = Field(description="How many pods share the cases.")
    started_at: str = Field(description="When the latest attempt started.")
    shared_from: str | None = Field(default=None, description="The namespace whose result it takes, with no Job here.")
    results_hash: str | None = Field(default=None, description="The hash of the stored results.")
    marks: PassMarks | None = Field(default=None, description="The pass marks that it was held against.")
    summary: Summary | None = Field(default=None, description="The figures.")
    usage: list[UsageRow] = Field(default=[], description="What it cost: its judge's row, then any embedder's.")
    comparisons: list[Comparison] = Field(default=[], description="How it differs from the revisions in force.")

    @property
    def settled(self) -> bool:
        return self.phase in ("Passed", "Failed")


class JudgeRevisionStatus(Model):
    changes: list[Change] = Field(default=[], description="Who had edited the policy, up to this revision.")
    evaluation: Run | None = Field(default=None, description="The evaluation that gates the revision.")
    previous: Run | None = Field(default=None, description="The last result, kept until a newer run has one.")
    recheck: Run | None = Field(default=None, description="The latest scheduled evaluation, while it is active.")
    drift: str | None = Field(default=None, description="How the last scheduled evaluation fell short, if it did.")

    def settled(self) -> Run | None:
        """The latest evaluation that reached a result."""
        return self.evaluation if self.evaluation and self.evaluation.settled else self.previous

    def recall(self) -> float | None:
        run = self.settled()
        return run.summary.recall if run and run.summary else None

    def runs(self) -> list[Run]:
        return [run for run in (self.evaluation, self.previous, self.recheck) if run]


class JudgeRevision(Resource):
    """A policy's whole configuration at one moment, with its evaluation. Only the operator writes it."""

    plural = "judgerevisions"
    short_name = "jr"
    max_name = MAX_NAME + 13
    columns: ClassVar[list[Column]] = [
        Column("Policy", ".spec.policy"),
        Column("Judge", ".spec.modelName"),
        Column("Evaluation", ".status.evaluation.phase"),
        Column("Recall", ".status.evaluation.summary.recall", "number"),
        Column("FPR", ".status.evaluation.summary.falsePositiveRate", "number"),
        Column("Digest", ".spec.digest", wide=True),
    ]

    kind: Literal["JudgeRevision"] = "JudgeRevision"
    spec: JudgeRevisionSpec = Field(description="The configuration and its digest.")
    status: JudgeRevisionStatus = Field(default=JudgeRevisionStatus(), description="Its evidence.")
