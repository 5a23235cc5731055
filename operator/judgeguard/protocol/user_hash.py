"""An end user's id as records hold it. With no key, ids are few enough to be found by trying them all."""

import hmac


def user_hash(key: str, user: str) -> str:
    return "hmac-sha256:" + hmac.digest(key.encode(), user.encode(errors="replace"), "sha256").hex()
