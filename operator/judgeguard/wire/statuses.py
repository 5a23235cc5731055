"""A refusal in the terms of HTTP."""

from judgeguard.wire.refusal import Code, Refusal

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
    "sidecar_busy": 503,
}


def headers_of(refusal: Refusal) -> dict[str, str]:
    return {"x-judgeguard-code": refusal.code, "x-should-retry": "true" if refusal.retry else "false"} | details_of(
        refusal
    )


def details_of(refusal: Refusal) -> dict[str, str]:
    when = {"retry-after": str(refusal.retry_after)} if refusal.retry_after else {}
    return when | ({"x-judgeguard-decision": refusal.decision} if refusal.decision else {})
