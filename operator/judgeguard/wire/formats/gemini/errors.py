"""A refusal as a `google.rpc.Status`."""

from judgeguard.api.base import Json
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.statuses import STATUS, retried_by_status

_NAMES = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 413: "INVALID_ARGUMENT"}


def error(refusal: Refusal) -> Json:
    usual = STATUS[refusal.code]
    name = _NAMES.get(usual) or ("UNAVAILABLE" if refusal.retry else "FAILED_PRECONDITION")
    info = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": refusal.code.upper(),
        "domain": "judgeguard.dev",
        # An agent may keep the error's text as a reply, and this is how it is known again.
        "metadata": {"code": refusal.code},
    }
    return {
        "error": {"code": retried_by_status(refusal), "message": refusal.message, "status": name, "details": [info]}
    }
