"""Admission of a JudgeSuspension. Who made it comes from the request's authenticated user, never from the object."""

from judgeguard import clock
from judgeguard.admission.denial import Denied
from judgeguard.admission.lookup import Lookup
from judgeguard.api.base import Json
from judgeguard.api.suspension import JudgeSuspension


def stamp(new: Json, old: Json | None, *, user: str) -> Json:
    """A name that is given is left for `check` and the CRD to refuse."""
    maker = old["spec"].get("suspendedBy") if old else user
    return new | {"spec": {"suspendedBy": maker} | new["spec"]} if maker and isinstance(new.get("spec"), dict) else new


async def check(suspension: JudgeSuspension, lookup: Lookup, *, user: str) -> list[str]:
    """Returns warnings, or raises Denied. One that does nothing is let in, or it would fail a whole sync from Git."""
    spec, warnings = suspension.spec, []
    if spec.suspended_by != user:
        raise Denied(f"spec.suspendedBy: you are {user}, and cannot suspend in another's name. Leave the field out.")
    if suspension.ends <= (now := clock.now()):
        warnings.append(f"spec.until has passed, so it suspends nothing: the time is {clock.stamp(now)}")
    if not await lookup.policies(suspension.namespace, {spec.policy}):
        warnings.append(
            f"there is no JudgePolicy {spec.policy} in {suspension.namespace}; "
            "a mandated policy can be suspended only in its own namespace"
        )
    return warnings
