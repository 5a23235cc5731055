"""The unit of change: a policy resolved against its judge, named by its digest."""

from typing import TYPE_CHECKING

from pydantic import Field

from judgeguard.api.base import Json, content_hash, seconds
from judgeguard.api.model import JudgeIdentity
from judgeguard.api.spec.guardrail import Guardrail, Scoring

if TYPE_CHECKING:
    from judgeguard.api.model import JudgeModelSpec
    from judgeguard.api.policy import JudgePolicySpec


class Configuration(Guardrail, Scoring):
    """All that can change a verdict, and nothing else."""

    judge: JudgeIdentity = Field(description="The judge, as its JudgeModel identified it.")

    def canonical(self) -> Json:
        """What the digest is taken of.

        Defaults are left out, so a field added later changes no digest that does not set it. In turn a default,
        once released, can never change.
        """
        return self.model_dump(mode="json", exclude_defaults=True)

    def problems(self) -> list[str]:
        return super().problems() + [f"Its JudgeModel's {problem}" for problem in self.judge.problems()]

    @property
    def digest(self) -> str:
        return content_hash(self.canonical())


def resolve(policy: "JudgePolicySpec", model: "JudgeModelSpec") -> Configuration:
    """Joins a policy to its judge, with one spelling for what can be written in several."""
    fields = policy.model_dump(mode="json", include=set(Guardrail.model_fields))
    fields |= policy.judge.model_dump(mode="json", include=set(Scoring.model_fields))
    fields |= {"judge": model.identity(), "scopes": sorted(set(policy.scopes)), "tools": sorted(set(policy.tools))}
    fields["sources"] = sorted(set(policy.judge.sources))
    for timed in filter(None, (fields, fields["action"]["review"])):
        timed["timeout"] = f"{seconds(timed['timeout']):f}".rstrip("0").rstrip(".") + "s"
    return Configuration.model_validate(fields)
