"""Every way in which the sidecar says no."""

import math
from typing import Literal

from judgeguard.api.errors import JudgeguardError

Code = Literal[
    "judge_blocked",
    "judge_unavailable",
    "judge_budget_exhausted",
    "model_not_allowed",
    "route_not_allowed",
    "request_too_large",
    "sidecar_busy",
    "invalid_request",
    "unknown_upstream",
    "missing_credential",
    "upstream_error",
]


class Refusal(JudgeguardError):
    def __init__(
        self, code: Code, message: str, *, retry: bool = False, as_reply: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.retry = retry
        # In whole seconds, or 0 if there is no telling.
        self.retry_after = math.ceil(retry_after or 0)
        # The caller gets an assistant's reply that carries the message, in place of an error.
        self.as_reply = as_reply
        # The id of the decision record behind it, if a check is.
        self.decision: str | None = None
