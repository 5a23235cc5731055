"""The parts of a policy that decide a verdict and what follows from it."""

from fnmatch import fnmatchcase
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from judgeguard.api.base import BaseUrl, Duration, Json, Spec, rule, seconds, url_problems
from judgeguard.api.spec.detect import Detect

Scope = Literal["Agent", "Llm", "Tool", "Embedding"]
Stage = Literal["Pre", "Post"]
Outcome = Literal["passed", "violated", "error", "skipped"]
DecidedBy = Literal["detector", "screen", "judge"]
SourceKind = Literal["SystemPrompt", "ToolResults"]
Example = Annotated[str, Field(min_length=1, max_length=1000)]
ExampleSource = Annotated[str, Field(min_length=1, max_length=4000)]

_TIMEOUT = "timeout must be more than 0s and at most 10m"
_TIMEOUT_RULE = rule(
    "duration(self.timeout) > duration('0s') && duration(self.timeout) <= duration('10m')", _TIMEOUT, ".timeout"
)
_NEEDS_V2 = "examples.cases, guidance, contextTurns and splitOver need promptVersion v2: set it, or remove them"
_V2_RULE = rule(
    "(has(self.promptVersion) && self.promptVersion != 'v1') || !(has(self.contextTurns) || has(self.splitOver)"
    " || has(self.guidance) || (has(self.examples) && has(self.examples.cases) && size(self.examples.cases) > 0))",
    _NEEDS_V2,
    ".promptVersion",
)
_REVIEW = "review is required when type is Escalate: set review.url to the webhook that decides"
MASK_ALONE = (
    "Mask replaces what detect finds before any judge sees it, so it needs detect and takes no judge:"
    " put the judge in a policy of its own, which is shown the masked text"
)
MASK_ALL = "Mask would let matches through in the calls that are not sampled, and costs no units: remove sampleRate"


def _check_timeout(timeout: str) -> None:
    if not 0 < seconds(timeout) <= 600:
        raise ValueError(_TIMEOUT)


class ExampleCase(Spec):
    content: Example = Field(description="The text.")
    expected: Literal["compliant", "violating"] = Field(description="The verdict that the judge is shown.")
    context: str | None = Field(default=None, max_length=4000, description="Earlier turns.")
    sources: list[ExampleSource] = Field(default=[], max_length=8, description="What the text is held against.")
    stage: Stage | None = Field(default=None, description="Where the text is met; the policy's first stage if unset.")
    scope: Scope | None = Field(default=None, description="Where the text is met; the policy's first scope if unset.")
    tool: str | None = Field(default=None, max_length=256, description="The tool's name, for the Tool scope.")


class Examples(Spec):
    compliant: list[Example] = Field(default=[], max_length=2, description="Texts that follow the rule.")
    violating: list[Example] = Field(default=[], max_length=2, description="Texts that break the rule.")
    cases: list[ExampleCase] = Field(
        default=[], max_length=32, description="More examples, which may have context and sources. Needs prompt v2."
    )


class Question(Spec):
    text: str = Field(min_length=1, max_length=1000, pattern=r"\S", description="A question to answer Yes or No.")
    yes_means: Literal["Compliant", "Violating"] = Field(description="What the answer Yes says about the text.")


class Scoring(Spec):
    """How the judge is asked."""

    threshold: float = Field(
        default=2, ge=0, le=6, description="The lowest score, from 0 to 6, that is a violation. Lower is stricter."
    )
    examples: Examples = Field(default=Examples(), description="Shown to the judge in every request.")
    question: Question | None = Field(
        default=None, description="Score by the probability of a one-token answer: faster, and suits small models."
    )
    prompt_version: Literal["v1", "v2"] = Field(
        default="v1", description="The prompt's wording, fixed for each version. v2 is written for conversations."
    )
    sources: list[SourceKind] = Field(
        default=[], max_length=2, description="Shown to the judge as reference, apart from the context, and not judged."
    )
    guidance: str | None = Field(
        default=None, min_length=1, max_length=1000, description="Advice on applying the rule. Needs prompt v2."
    )
    context_turns: int | None = Field(
        default=None, ge=0, le=100, description="Show the judge only this many earlier turns. Needs prompt v2."
    )
    split_over: int | None = Field(
        default=None,
        ge=100,
        le=24_000,
        description="Judge a text of more characters by sentences too, in up to 24 more calls. Needs prompt v2.",
    )
    timeout: Duration = Field(default="30s", description="The longest that one check may take, retries included.")

    cel_rules: ClassVar[list[Json]] = [_TIMEOUT_RULE, _V2_RULE]

    @model_validator(mode="after")
    def _timeout_in_range(self) -> Self:
        _check_timeout(self.timeout)
        return self

    @model_validator(mode="after")
    def _prompt_has_the_options(self) -> Self:
        options = (self.examples.cases or None, self.guidance, self.context_turns, self.split_over)
        if self.prompt_version == "v1" and any(option is not None for option in options):
            raise ValueError(_NEEDS_V2)
        return self

    def violates(self, score: float) -> bool:
        return score >= self.threshold and score > 0


class Review(Spec):
    url: BaseUrl = Field(description="The webhook that is asked whether a violation may go on.")
    timeout: Duration = Field(default="30s", description="How long the call is held. No answer in time blocks it.")

    cel_rules: ClassVar[list[Json]] = [_TIMEOUT_RULE]

    @model_validator(mode="after")
    def _timeout_in_range(self) -> Self:
        _check_timeout(self.timeout)
        return self


class Action(Spec):
    type: Literal["Block", "Log", "Escalate", "Mask"] = Field(
        default="Block", description="What a violation leads to. Mask replaces what detect finds, and needs no judge."
    )
    message: str | None = Field(default=None, max_length=1000, description="What the caller is told when blocked.")
    respond_with: Literal["Error", "Reply"] = Field(
        default="Error", description="Block with an API error, or with an assistant reply that carries the message."
    )
    severity: Literal["Info", "Warning", "Error"] = Field(
        default="Warning", description="The severity in the decision record of a violation, for Log."
    )
    review: Review | None = Field(default=None, description="Who decides, for Escalate.")

    cel_rules: ClassVar[list[Json]] = [
        rule("has(self.review) || !has(self.type) || self.type != 'Escalate'", _REVIEW, ".review")
    ]

    @model_validator(mode="after")
    def _escalation_has_reviewer(self) -> Self:
        if self.type == "Escalate" and self.review is None:
            raise ValueError(_REVIEW)
        return self


class Guardrail(Spec):
    """The rule, where it is checked, and what a violation leads to."""

    rule: str = Field(min_length=1, max_length=4000, pattern=r"\S", description="The rule, in plain language.")
    detect: Detect | None = Field(
        default=None, description="A match is a violation, at no units. With a judge, it is asked only about matches."
    )
    stage: Literal["Pre", "Post", "PreAndPost"] = Field(
        default="PreAndPost", description="Judge before the model or tool runs, after it, or both."
    )
    scopes: list[Scope] = Field(
        default=["Llm"],
        min_length=1,
        max_length=4,
        description="Judge the agent's turns, model calls, tool calls, or the inputs of embeddings calls (Pre only).",
    )
    tools: list[Annotated[str, Field(min_length=1, max_length=256)]] = Field(
        default=[], max_length=256, description="Names or globs, for the Tool scope. Empty means every tool."
    )
    action: Action = Field(default=Action(), description="What a violation leads to.")
    on_error: Literal["Block", "Allow"] = Field(default="Block", description="What happens when there is no verdict.")
    enabled_for_evals: bool = Field(default=True, description="Whether the policy also judges evaluation traffic.")
    judge_history: bool = Field(
        default=False, description="Judge earlier turns too. Set it where users can write the history themselves."
    )
    on_media: Literal["Allow", "Block"] = Field(
        default="Allow", description="What happens to images, audio and files, which are recorded as not judged."
    )
    sample_rate: float = Field(
        default=1, ge=0.0001, le=1, description="The share of traffic that is judged. The rest is recorded as skipped."
    )
    release_window: int | None = Field(
        default=None,
        ge=20,
        le=100_000,
        description="Release a streamed reply in judged windows of this many characters: sooner, at more units.",
    )

    def problems(self) -> list[str]:
        review = url_problems("spec.action.review.url", self.action.review.url) if self.action.review else []
        return review + (self.detect.problems() if self.detect else [])

    def require_maskable(self, *, has_judge: bool) -> None:
        if self.action.type == "Mask" and (has_judge or not self.detect):
            raise ValueError(MASK_ALONE)
        if self.action.type == "Mask" and self.sample_rate < 1:
            raise ValueError(MASK_ALL)

    def stages(self) -> list[Stage]:
        return ["Pre", "Post"] if self.stage == "PreAndPost" else [self.stage]

    def places(self) -> list[tuple[Scope, Stage]]:
        """An embeddings call gives back numbers, so that scope has no Post."""
        places: list[tuple[Scope, Stage]] = [(scope, stage) for scope in self.scopes for stage in self.stages()]
        return [place for place in places if place != ("Embedding", "Post")]

    def first_scope(self) -> Scope:
        """For a case that names none. Adding Embedding to a policy moves none of its cases."""
        return next((scope for scope in self.scopes if scope != "Embedding"), "Embedding")

    def covers(self, scope: Scope, stage: Stage, tool: str | None = None) -> bool:
        return (scope, stage) in self.places() and (scope != "Tool" or self.covers_tool(tool))

    def covers_tool(self, name: str | None) -> bool:
        """A tool whose name is not known may be any."""
        return not self.tools or not name or any(fnmatchcase(name, glob) for glob in self.tools)
