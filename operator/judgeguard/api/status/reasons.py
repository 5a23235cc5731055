"""The reasons that one part writes into a condition and another acts on. A gate keeps its own beside it."""

from enum import StrEnum


class Reason(StrEnum):
    EVALUATING = "Evaluating"
    COULD_NOT_EVALUATE = "CouldNotEvaluate"
    COULD_NOT_RECHECK = "CouldNotRecheck"
