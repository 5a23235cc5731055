"""Cases that a model always fails on while it answers others. Tuning goes on without them, and names them."""

from collections.abc import Sequence
from typing import NamedTuple

from judgeguard.api.spec.evaluation import Case
from judgeguard.judge.prompt import quote
from judgeguard.protocol.results import shorten

# What a model is asked, to tell its outage from a case that it cannot take.
PROBE = "Hello."
# With more than both of these left out, the rest would be no fair sample.
MAX_CASES = 3
MAX_SHARE = 0.1
_EXCERPT = 60


class LeftOut(NamedTuple):
    case: Case
    error: str

    def __str__(self) -> str:
        return f"{quote(self.case.id or shorten(self.case.content, _EXCERPT))} ({self.error})"


def are_too_many(left_out: Sequence[LeftOut], cases: int) -> bool:
    return len(left_out) > max(MAX_CASES, cases * MAX_SHARE)


def listed(left_out: Sequence[LeftOut]) -> str:
    return ", ".join(map(str, left_out))
