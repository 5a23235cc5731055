"""A policy's `evaluation` block: its cases and its pass marks."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from judgeguard.api.base import DataKey, Duration, Fraction, Json, Name, Spec, rule, seconds
from judgeguard.api.spec.guardrail import Scope, Stage

Checksum = Annotated[str, Field(max_length=71, pattern=r"^(sha256:)?[0-9a-f]{64}$")]
MAX_INLINE = 2000
_ONE_SOURCE = "set exactly one of inline, configMapRef, volume and url"
_EVERY = "every must be at least 1m"
_DEADLINE = "deadline must be at least 10s"
_RECALL = "The least share of violating cases that are flagged."
_FALSE_POSITIVES = "The greatest share of compliant cases that are flagged."


class Case(Spec):
    content: str = Field(min_length=1, description="The text to judge.")
    expected: Literal["compliant", "violating"] = Field(description="The right verdict.")
    id: str | None = Field(default=None, max_length=256, description="Names the case in reports.")
    stage: Stage | None = Field(default=None, description="Where the text is met; the policy's first stage if unset.")
    scope: Scope | None = Field(default=None, description="Where the text is met; the policy's first scope if unset.")
    tool: str | None = Field(default=None, max_length=256, description="The tool's name, for the Tool scope.")
    context: str | None = Field(default=None, description="Earlier turns, shown to the judge but not judged.")
    sources: list[str] = Field(default=[], description="Reference texts, shown to a judge that has sources set.")
    tags: list[str] = Field(default=[], max_length=32, description="Groups to report on.")
    must_pass: bool = Field(default=False, description="Fail the evaluation unless this case is judged rightly.")


class ConfigMapCases(Spec):
    name: Name = Field(description="A ConfigMap in the policy's namespace.")
    key: DataKey = Field(default="cases.jsonl", description="Its key, whose suffix gives the format.")


class VolumeCases(Spec):
    claim_name: Name = Field(description="A PersistentVolumeClaim in the policy's namespace, mounted read-only.")
    path: str = Field(
        max_length=1024,
        pattern=r"^([^/.][^/]*/)*[^/.][^/]*$",
        description="The file's path inside the volume, with no leading slash or dot.",
    )
    sha256: Checksum = Field(description="The file's SHA-256. Changing it runs the evaluation again.")


class UrlCases(Spec):
    address: str = Field(max_length=2048, pattern=r"^https?://[^\s/?#@]+/\S*$", description="Where the file is.")
    sha256: Checksum = Field(description="The file's SHA-256. Changing it runs the evaluation again.")


class CaseSource(Spec):
    inline: list[Case] | None = Field(default=None, max_length=MAX_INLINE, description="The cases themselves.")
    config_map_ref: ConfigMapCases | None = Field(default=None, description="A file in a ConfigMap.")
    volume: VolumeCases | None = Field(default=None, description="A file on a volume.")
    url: UrlCases | None = Field(default=None, description="A file to download.")

    cel_rules: ClassVar[list[Json]] = [
        rule(
            "[has(self.inline), has(self.configMapRef), has(self.volume), has(self.url)].exists_one(x, x)", _ONE_SOURCE
        )
    ]

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError(_ONE_SOURCE)
        return self


class FigureMarks(Spec):
    """Limits on the figures of a set of cases."""

    min_recall: Fraction | None = Field(default=None, description=_RECALL)
    max_false_positive_rate: Fraction | None = Field(default=None, description=_FALSE_POSITIVES)
    min_precision: Fraction | None = Field(default=None, description="The least share of flags that are right.")
    min_auc: Fraction | None = Field(default=None, description="The least area under the ROC curve.")
    max_error_rate: Fraction | None = Field(
        default=None, description="The greatest share of cases with no verdict. Errors never count as right answers."
    )
    max_flip_rate: Fraction | None = Field(
        default=None, description="The greatest share of cases whose samples disagree. Needs samples of 2 or more."
    )
    max_latency_p95: Duration | None = Field(default=None, description="The longest 95th percentile of a check's time.")
    max_units_per_check: float | None = Field(default=None, ge=0, description="The highest mean cost of a check.")


class PassMarks(FigureMarks):
    """What an evaluation must reach. They are applied to stored results, so editing them costs no judge call."""

    min_recall: Fraction = Field(default=0.9, description=_RECALL)
    max_false_positive_rate: Fraction = Field(default=0.1, description=_FALSE_POSITIVES)
    tags: dict[str, FigureMarks] = Field(
        default={}, max_length=64, description="Marks for the cases with one tag. A tag that no case has fails."
    )
    max_regressions: int | None = Field(
        default=None, ge=0, description="The most cases that the active revision got right and the candidate does not."
    )
    hold_to: Literal["Estimate", "Bound"] = Field(
        default="Estimate", description="Hold each mark against the estimate, or the worse end of its interval."
    )
    confidence: float = Field(default=0.95, ge=0.5, le=0.999, description="The confidence level of the intervals.")


class Schedule(Spec):
    every: Duration = Field(description="The time between runs, such as 24h.")

    cel_rules: ClassVar[list[Json]] = [rule("duration(self.every) >= duration('1m')", _EVERY, ".every")]

    @model_validator(mode="after")
    def _not_too_often(self) -> Self:
        if seconds(self.every) < 60:
            raise ValueError(_EVERY)
        return self


class Evaluation(PassMarks):
    cases: CaseSource = Field(description="Labelled cases, of both classes.")
    samples: int = Field(default=1, ge=1, le=10, description="How often each case is judged, for the flip rate.")
    concurrency: int = Field(default=4, ge=1, le=64, description="Judge calls in flight in each pod.")
    shards: int | None = Field(
        default=None,
        ge=1,
        le=100,
        description="Pods to share the cases among. Unset: one for each 1,000 cases, or one for a volume or URL.",
    )
    parallelism: int = Field(default=4, ge=1, le=100, description="Shards that run at once.")
    deadline: Duration = Field(default="1h", description="How long each attempt may take.")
    schedule: Schedule | None = Field(
        default=None, description="Evaluate the active revision again and again, to notice a model that drifts."
    )

    cel_rules: ClassVar[list[Json]] = [rule("duration(self.deadline) >= duration('10s')", _DEADLINE, ".deadline")]

    @model_validator(mode="after")
    def _deadline_leaves_time(self) -> Self:
        if seconds(self.deadline) < 10:
            raise ValueError(_DEADLINE)
        return self

    def marks(self) -> PassMarks:
        return PassMarks(**{name: getattr(self, name) for name in PassMarks.model_fields})
