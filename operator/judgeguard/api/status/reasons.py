"""The reasons in a policy's conditions, which its bindings pass on. A gate keeps its own beside it."""

from enum import StrEnum


class Reason(StrEnum):
    RESOLVED = "Resolved"
    REQUEST_REFUSED = "RequestRefused"
    CASES_NOT_FOUND = "CasesNotFound"
    INVALID_CASES = "InvalidCases"
    NO_CREDENTIALS = "NoCredentials"
    EVALUATING = "Evaluating"
    EVALUATION_PASSED = "EvaluationPassed"
    EVALUATION_FAILED = "EvaluationFailed"
    COULD_NOT_EVALUATE = "CouldNotEvaluate"
    COULD_NOT_RECHECK = "CouldNotRecheck"
