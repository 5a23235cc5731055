"""One line of the doctor's answer."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from judgeguard.kube.client import KubeError


class Diagnosis(NamedTuple):
    check: str
    # Only a problem is a failure. `unknown` is for whatever there is no evidence of.
    result: Literal["ok", "warning", "problem", "unknown"]
    message: str
    fix: str | None = None


def attempt(check: str, diagnoses: Iterable[Diagnosis]) -> Iterator[Diagnosis]:
    """Takes a generator, so that a request that is refused ends that check and no other."""
    try:
        yield from diagnoses
    except KubeError as error:
        # With no API server, or no login, nothing else can be checked either.
        if error.status in (0, 401):
            raise
        yield Diagnosis(check, "unknown", str(error))


def some(names: Iterable[str]) -> str:
    listed = sorted(set(names))
    return ", ".join(listed[:3]) + (f" and {len(listed) - 3} more" if len(listed) > 3 else "")
