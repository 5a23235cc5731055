"""JudgePolicy: everything that decides a verdict, and the cases that test it."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from judgeguard.api.base import Json, Reference, rule
from judgeguard.api.resource import MESSAGE, READY, REASON, Column, Resource, Status
from judgeguard.api.spec.evaluation import Evaluation
from judgeguard.api.spec.guardrail import MASK_ALL, MASK_ALONE, Guardrail, Scoring
from judgeguard.api.spec.screen import Head

_PRE_ONLY = "the scope Embedding is judged only before the call: set stage to Pre"
_UNDECIDED = "judge is required unless detect is set: name a JudgeModel in judge.modelRef, or say what to detect"
_SOURCES = "a screen reads a text alone, and cannot hold it against sources: remove screen, or sources"
_NO_MASK = "!has(self.action) || !has(self.action.type) || self.action.type != 'Mask'"


class Screen(Head):
    model_ref: Reference = Field(description="An approved JudgeModel whose task is Embeddings.")


class Judge(Scoring):
    model_ref: Reference = Field(description="An approved JudgeModel.")
    screen: Screen | None = Field(
        default=None, description="Decides the texts that it is sure of, before the judge. tune --screen writes it."
    )

    cel_rules: ClassVar[list[Json]] = [
        *Scoring.cel_rules,
        rule("!has(self.screen) || !has(self.sources) || size(self.sources) == 0", _SOURCES, ".screen"),
    ]

    @model_validator(mode="after")
    def _screen_needs_no_sources(self) -> Self:
        if self.screen and self.sources:
            raise ValueError(_SOURCES)
        return self


class JudgePolicySpec(Guardrail):
    judge: Judge | None = Field(default=None, description="Which model judges, and how. Optional with detect.")
    evaluation: Evaluation | None = Field(default=None, description="The test that a revision must pass.")
    revision_history_limit: int = Field(
        default=10, ge=0, le=100, description="Old revisions to keep, besides those that are active or pinned."
    )

    cel_rules: ClassVar[list[Json]] = [
        rule("self.stage != 'Post' || self.scopes.exists(scope, scope != 'Embedding')", _PRE_ONLY, ".stage"),
        rule("has(self.judge) || has(self.detect)", _UNDECIDED, ".judge"),
        rule(f"{_NO_MASK} || (has(self.detect) && !has(self.judge))", MASK_ALONE, ".action"),
        rule(f"{_NO_MASK} || !has(self.sampleRate) || self.sampleRate >= 1.0", MASK_ALL, ".sampleRate"),
    ]

    @model_validator(mode="after")
    def _judges_something(self) -> Self:
        if not self.places():
            raise ValueError(_PRE_ONLY)
        if not (self.judge or self.detect):
            raise ValueError(_UNDECIDED)
        self.require_maskable(has_judge=self.judge is not None)
        return self

    @property
    def model_name(self) -> str:
        """The JudgeModel that it names. Empty for a policy of detectors alone."""
        return self.judge.model_ref.name if self.judge else ""

    @property
    def screen(self) -> Screen | None:
        return self.judge.screen if self.judge else None

    @property
    def embedder_name(self) -> str:
        """The JudgeModel of its screen. Empty if it has none."""
        return self.screen.model_ref.name if self.screen else ""

    def problems(self) -> list[str]:
        return super().problems() + (self.screen.problems() if self.screen else [])


class JudgePolicyStatus(Status):
    digest: str | None = Field(default=None, description="The digest that the policy resolves to.")
    revision: str | None = Field(default=None, description="The JudgeRevision that holds that configuration.")


class JudgePolicy(Resource):
    """A rule in plain language, the judge that applies it, and the cases that test the two."""

    plural = "judgepolicies"
    short_name = "jp"
    columns: ClassVar[list[Column]] = [
        Column("Judge", ".spec.judge.modelRef.name"),
        Column("Stage", ".spec.stage", wide=True),
        Column("Action", ".spec.action.type"),
        Column("Revision", ".status.revision"),
        READY,
        REASON,
        MESSAGE,
    ]

    kind: Literal["JudgePolicy"] = "JudgePolicy"
    spec: JudgePolicySpec = Field(description="The guardrail. An edit that can change a verdict makes a new revision.")
    status: JudgePolicyStatus = Field(default=JudgePolicyStatus(), description="Its revision, and how that fared.")

    @property
    def digest(self) -> str | None:
        """What its present spec resolves to, once the operator has said so."""
        return self.status.digest if self.status.describes(self.metadata) else None

    def problems(self) -> list[str]:
        return self.spec.problems()
