"""A screen's head: what `tune --screen` fits, so that an embedding can stand in for the judge."""

import base64
import math
from array import array
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from judgeguard.api.base import Fraction, Spec
from judgeguard.api.spec.guardrail import Stage

MAX_DIMENSIONS = 8192
MAX_CENTRES = 16
# One signed byte for each dimension, in base64: a line of a manifest, where a list of numbers would be pages.
Direction = Annotated[str, Field(min_length=4, max_length=4 * math.ceil(MAX_DIMENSIONS / 3))]
_REFIT = "run judgeguard tune --screen to write it anew."


def pack_direction(vector: Sequence[float]) -> str:
    longest = max(map(abs, vector)) or 1
    return base64.b64encode(array("b", (round(127 * value / longest) for value in vector))).decode()


def unpack_direction(packed: str) -> tuple[float, ...]:
    """Of length 1. Raises ValueError if it is no direction."""
    return unit_vector(array("b", base64.b64decode(packed, validate=True)))


def unit_vector(vector: Sequence[float]) -> tuple[float, ...]:
    if not 0 < (length := math.hypot(*vector)) < math.inf:
        raise ValueError("the vector has no direction")
    return tuple(value / length for value in vector)


class Neighbourhood(Spec):
    centres: list[Direction] = Field(min_length=1, max_length=MAX_CENTRES, description="Of clusters of the cases.")
    min_similarity: float = Field(ge=-1, le=1, description="A text with a lower cosine to every centre is handed on.")


class Head(Spec):
    """The chance of a violation is the logistic function of bias + scale * cos(weights, embedding)."""

    weights: Direction | None = Field(default=None, description="Without them, the judge gets every text.")
    scale: float = Field(default=1, ge=0, le=1e9, description="The length of the weights.")
    bias: float = Field(default=0, ge=-1e9, le=1e9, description="Added to the weighted sum.")
    pass_below: Fraction = Field(default=0, description="A text passes if each piece's chance of violation is lower.")
    flag_above: Fraction = Field(default=1, description="A text is a violation if its chance is higher.")
    compliant: Neighbourhood | None = Field(default=None, description="What a text must be like to pass.")
    violating: Neighbourhood | None = Field(default=None, description="What a text must be like to be a violation.")
    stages: list[Stage] = Field(
        default=["Pre", "Post"], max_length=2, description="Where it decides: the stages that it had cases of."
    )
    with_context: bool = Field(default=False, description="Whether it decides a text that has earlier turns.")
    decided_share: Fraction = Field(default=0, description="The share of its cases that it decided, for estimates.")

    def problems(self) -> list[str]:
        if self.pass_below > self.flag_above:
            return [f"spec.judge.screen.passBelow is above flagAbove: lower it, or {_REFIT}"]
        centres = [centre for each in (self.compliant, self.violating) if each for centre in each.centres]
        try:
            sizes = {len(unpack_direction(each)) for each in filter(None, (self.weights, *centres))}
        except ValueError:
            return [f"spec.judge.screen has weights or centres that cannot be read: {_REFIT}"]
        return [f"spec.judge.screen has weights and centres of different lengths: {_REFIT}"] if len(sizes) > 1 else []
