"""What a policy finds without a model."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from judgeguard.api.base import Json, Spec, rule
from judgeguard.detect.names import Entity

_EMPTY = "detect finds nothing: list entities, words or patterns, or remove it"


class Pattern(Spec):
    name: str = Field(
        max_length=64, pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", description="What a match is called. Patterns may share it."
    )
    regex: str = Field(min_length=1, max_length=1000, description="In RE2's syntax. A match is at most 1,000 bytes.")


class Detect(Spec):
    entities: list[Entity] = Field(default=[], max_length=16, description="Kinds of personal data, and secrets.")
    words: list[Annotated[str, Field(min_length=1, max_length=100)]] = Field(
        default=[], max_length=1000, description="Words and phrases, found whole and in any letter case."
    )
    patterns: list[Pattern] = Field(default=[], max_length=32, description="Your own regular expressions.")

    cel_rules: ClassVar[list[Json]] = [rule("size(self.entities) + size(self.words) + size(self.patterns) > 0", _EMPTY)]

    @model_validator(mode="after")
    def _finds_something(self) -> Self:
        if not (self.entities or self.words or self.patterns):
            raise ValueError(_EMPTY)
        return self

    def problems(self) -> list[str]:
        # Here, so that a process that meets no detector never loads RE2.
        from judgeguard.detect import patterns, words

        found = [f"words{problem}" for problem in words.problems(self.words)]
        for at, pattern in enumerate(self.patterns):
            if problem := patterns.problem(pattern.regex):
                found.append(f"patterns[{at}].regex ({pattern.name}) {problem}")
        return [f"spec.detect.{problem}." for problem in found]
