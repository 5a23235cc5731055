"""What the two formats of OpenAI share."""

from judgeguard.api.base import Json
from judgeguard.wire.conversation import Role
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.statuses import STATUS

ROLES: dict[str, Role] = {"system": "system", "developer": "system", "assistant": "assistant"}


def error(refusal: Refusal) -> Json:
    kind = "server_error" if STATUS[refusal.code] >= 500 else "invalid_request_error"
    if STATUS[refusal.code] == 429:
        kind = "insufficient_quota"
    return {"error": {"message": refusal.message, "type": kind, "param": None, "code": refusal.code}}
