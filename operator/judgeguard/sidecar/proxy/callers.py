"""Whose call it is, for the records of a binding that sets `audit.userHashKey`."""

from collections.abc import Mapping

from judgeguard.guard.decision import GuardedCall
from judgeguard.judge.credentials import Credentials, usable
from judgeguard.protocol.user_hash import user_hash
from judgeguard.wire import documents

USER_HEADER = "x-judgeguard-user"
# In characters. A longer id is left out, since a part of one would find nothing.
LONGEST_ID = 1024


def note_user(call: GuardedCall, headers: Mapping[str, str], credentials: Credentials, key_name: str) -> None:
    """With no key, no hash is kept, and the call goes on: the sidecar reports the key as missing."""
    if usable(key := credentials(key_name)):
        call.user_key = key
        _note(call, headers.get(USER_HEADER))


def note_user_in_body(call: GuardedCall, body: bytes) -> None:
    """Before masking, which may replace the id or refuse the call. The header wins."""
    if call.user_hash is None:
        request = documents.parse_request(body)
        metadata = request.get("metadata")
        anthropic = metadata.get("user_id") if isinstance(metadata, dict) else None
        _note(call, request.get("safety_identifier") or request.get("user") or anthropic)


def _note(call: GuardedCall, user: object) -> None:
    if call.user_key and type(user) in (str, int) and 0 < len(str(user)) <= LONGEST_ID:
        call.user_hash = user_hash(call.user_key, str(user))
