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
    "invalid_request",
    "unknown_upstream",
    "missing_credential",
    "upstream_error",
]
STATUS: dict[Code, int] = {
    "judge_blocked": 400,
    "invalid_request": 400,
    "model_not_allowed": 403,
    "route_not_allowed": 403,
    "unknown_upstream": 404,
    "request_too_large": 413,
    "judge_budget_exhausted": 429,
    "upstream_error": 502,
    "judge_unavailable": 503,
    "missing_credential": 503,
}


class Refusal(JudgeguardError):
    def __init__(
        self, code: Code, message: str, *, retry: bool = False, as_reply: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.status = STATUS[code]
        self.message = message
        self.retry = retry
        # In whole seconds, or 0 if there is no telling.
        self.retry_after = math.ceil(retry_after or 0)
        # The caller gets an assistant's reply that carries the message, in place of an error.
        self.as_reply = as_reply

    def headers(self) -> dict[str, str]:
        when = {"retry-after": str(self.retry_after)} if self.retry_after else {}
        return {"x-judgeguard-code": self.code, "x-should-retry": "true" if self.retry else "false", **when}
