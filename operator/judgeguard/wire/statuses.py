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
# Bedrock's own errors for a spent quota and a failed model have these.
_FINAL = {429: 400, 502: 424, 503: 424}


def retried_by_status(refusal: Refusal) -> int:
    """For SDKs that retry any 429 or 5xx, whatever `x-should-retry` says."""
    status = STATUS[refusal.code]
    return status if refusal.retry else _FINAL.get(status, status)


def headers_of(refusal: Refusal) -> dict[str, str]:
    return {"x-judgeguard-code": refusal.code, "x-should-retry": "true" if refusal.retry else "false"} | details_of(
        refusal
    )


def details_of(refusal: Refusal) -> dict[str, str]:
    when = {"retry-after": str(refusal.retry_after)} if refusal.retry_after else {}
    return when | ({"x-judgeguard-decision": refusal.decision} if refusal.decision else {})
