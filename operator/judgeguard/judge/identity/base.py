"""What a cloud's module must give. Its messages hold no token, and nothing that a token server wrote but a code."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from yarl import URL

from judgeguard.api.errors import JudgeguardError
from judgeguard.api.spec.identity import WorkloadIdentity

# In seconds, to connect to a token server and for each read.
TIMEOUT = 4
# How long a credential that names no end is used before it is looked up again.
UNDATED = 900
_CODE = re.compile(r"[A-Za-z_]{1,48}[0-9]{0,8}")


class IdentityError(JudgeguardError):
    """There is no token. If it is `passing`, another attempt may get one."""

    def __init__(self, message: str, *, passing: bool = False) -> None:
        super().__init__(message)
        self.passing = passing


def unreachable(cause: str) -> IdentityError:
    fix = "check that it is up, and that the pod's egress, proxy and JUDGEGUARD_EXTRA_CA let it be reached"
    return IdentityError(f"the token server is unavailable ({cause}): {fix}", passing=True)


def refused(code: object, fix: str) -> IdentityError:
    shown = f" ({code})" if isinstance(code, str) and _CODE.fullmatch(code) else ""
    return IdentityError(f"the token server refused it{shown}: {fix}")


def silence(*loggers: str) -> None:
    """The libraries quote token servers in their warnings, and signed headers at the debug level."""
    for name in loggers:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


class Call(NamedTuple):
    """A request exactly as it will be sent."""

    method: str
    url: URL
    headers: Mapping[str, str]
    body: bytes


class Token(ABC):
    def __init__(self, secret: str, expires_at: float) -> None:
        # The part of it that is sent, and that a server could therefore quote.
        self.secret = secret
        self.expires_at = expires_at

    @abstractmethod
    def authorise(self, call: Call, identity: WorkloadIdentity) -> dict[str, str]:
        """The headers to add. It does no I/O."""

    def is_spurned(self, status: int, headers: Mapping[str, str]) -> bool:
        """Whether a reply says that the call was not acted on, and that another token might do."""
        return status == 401


class BearerToken(Token):
    def __init__(self, secret: str, expires_at: float, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(secret, expires_at)
        self._headers = {"Authorization": f"Bearer {secret}", **(headers or {})}

    def authorise(self, call: Call, identity: WorkloadIdentity) -> dict[str, str]:
        return self._headers
