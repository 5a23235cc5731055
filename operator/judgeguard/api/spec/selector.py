"""Kubernetes label selectors."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from judgeguard.api.base import Json, Spec, rule

LabelValue = Annotated[str, Field(max_length=63)]
_VALUES = "In and NotIn need values; Exists and DoesNotExist take none"


class Requirement(Spec):
    key: str = Field(min_length=1, max_length=317, description="The label's key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How the label is compared.")
    values: list[LabelValue] = Field(default=[], max_length=256, description="The values, for In and NotIn.")

    cel_rules: ClassVar[list[Json]] = [rule("(self.operator in ['In', 'NotIn']) == (size(self.values) > 0)", _VALUES)]

    @model_validator(mode="after")
    def _values_fit_operator(self) -> Self:
        if (self.operator in ("In", "NotIn")) != bool(self.values):
            raise ValueError(_VALUES)
        return self

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class Selector(Spec):
    match_labels: dict[str, LabelValue] = Field(default={}, max_length=64, description="Labels that must all be equal.")
    match_expressions: list[Requirement] = Field(
        default=[], max_length=64, description="Requirements that must all hold."
    )

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(r.matches(labels) for r in self.match_expressions)
