"""The unit of change: a policy resolved against its judge, named by its digest."""

from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from judgeguard.api.base import Json, content_hash, seconds
from judgeguard.api.model import JudgeIdentity
from judgeguard.api.spec.guardrail import Guardrail, Scoring
from judgeguard.api.spec.screen import Head

if TYPE_CHECKING:
    from judgeguard.api.model import JudgeModelSpec
    from judgeguard.api.policy import JudgePolicySpec


class ResolvedScreen(Head):
    embedder: JudgeIdentity = Field(description="The embedding model, as its JudgeModel identified it.")


class Configuration(Guardrail, Scoring):
    """All that can change a verdict, and nothing else."""

    judge: JudgeIdentity | None = Field(
        default=None, description="The judge, as its JudgeModel identified it. Unset if detectors alone decide."
    )
    screen: ResolvedScreen | None = Field(default=None, description="What decides before the judge, if anything.")

    @model_validator(mode="after")
    def _something_decides(self) -> Self:
        if not (self.judge or self.detect):
            raise ValueError("judge is required unless detect is set")
        self.require_maskable(has_judge=self.judge is not None)
        return self

    @property
    def asked_judge(self) -> JudgeIdentity:
        """For code that is reached only on the way to a judge."""
        assert self.judge is not None
        return self.judge

    def canonical(self) -> Json:
        """What the digest is taken of.

        Defaults are left out, so a field added later changes no digest that does not set it. In turn a default,
        once released, can never change.
        """
        return self.model_dump(mode="json", exclude_defaults=True)

    def outline(self) -> Json:
        """For people: each setting, with a screen's vectors named by their hashes."""
        fields = self.model_dump(mode="json")
        if screen := fields["screen"]:
            for holder, name in (
                (screen, "weights"),
                (screen["compliant"], "centres"),
                (screen["violating"], "centres"),
            ):
                if holder and holder[name]:
                    holder[name] = f"({content_hash(holder[name])[:19]})"
        return fields

    def problems(self) -> list[str]:
        of_judge = self.judge.problems() if self.judge else []
        return super().problems() + [f"Its JudgeModel's {problem}" for problem in of_judge]

    @property
    def digest(self) -> str:
        return content_hash(self.canonical())


def resolve(
    policy: "JudgePolicySpec", model: "JudgeModelSpec | None", embedder: "JudgeModelSpec | None" = None
) -> Configuration:
    """Joins a policy to the models that it names, with one spelling for what can be written in several."""
    fields = policy.model_dump(mode="json", include=set(Guardrail.model_fields))
    scoring = policy.judge or Scoring()
    fields |= scoring.model_dump(mode="json", include=set(Scoring.model_fields))
    fields |= {"scopes": sorted(set(policy.scopes)), "tools": sorted(set(policy.tools))}
    fields["sources"] = sorted(set(scoring.sources))
    if policy.judge:
        assert model is not None
        fields["judge"] = model.identity()
    if screen := policy.screen:
        assert embedder is not None
        fields["screen"] = screen.model_dump(mode="json", include=set(Head.model_fields))
        fields["screen"] |= {"embedder": embedder.identity(), "stages": sorted(set(screen.stages), reverse=True)}
    if policy.detect:
        fields["detect"] |= {"entities": sorted(set(policy.detect.entities)), "words": sorted(set(policy.detect.words))}
    for timed in filter(None, (fields, fields["action"]["review"])):
        timed["timeout"] = f"{seconds(timed['timeout']):f}".rstrip("0").rstrip(".") + "s"
    return Configuration.model_validate(fields)
