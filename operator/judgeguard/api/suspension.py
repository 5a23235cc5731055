"""JudgeSuspension: for a while, a policy logs in place of its action."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import ClassVar, Literal

from pydantic import Field, field_validator

from judgeguard import clock
from judgeguard.api.base import Json, Name, Spec, rule
from judgeguard.api.resource import Column, Resource

LONGEST = timedelta(hours=24)
_RFC_3339 = r"^[2-8][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,9})?(Z|[-+][0-9]{2}:[0-9]{2})$"


class JudgeSuspensionSpec(Spec):
    policy: Name = Field(description="A JudgePolicy in the suspension's namespace, at whichever revision is active.")
    until: str = Field(
        max_length=40,
        pattern=_RFC_3339,
        json_schema_extra={"format": "date-time"},
        description="When it ends, such as 2027-01-05T03:40:00Z. At most 24 hours after it is made.",
    )
    reason: str = Field(min_length=1, max_length=500, pattern=r"\S", description="Why, or a link to the incident.")
    suspended_by: str | None = Field(
        default=None, max_length=1024, description="Who made it. Leave it out: admission sets it from the request."
    )

    cel_rules: ClassVar[list[Json]] = [
        rule("self == oldSelf", "a JudgeSuspension cannot be edited: delete it to end it, or make another to extend it")
    ]

    @field_validator("until")
    @classmethod
    def _is_a_time(cls, until: str) -> str:
        try:
            datetime.fromisoformat(until)
        except ValueError as error:
            raise ValueError(f"is not a time ({error}): write one such as 2027-01-05T03:40:00Z") from error
        return until


class JudgeSuspension(Resource):
    """Makes a policy log in place of its action, for at most 24 hours and with no approvals."""

    plural = "judgesuspensions"
    short_name = "js"
    max_name = 253
    columns: ClassVar[list[Column]] = [
        Column("Policy", ".spec.policy"),
        Column("Until", ".spec.until"),
        Column("By", ".spec.suspendedBy"),
        Column("Reason", ".spec.reason"),
    ]

    kind: Literal["JudgeSuspension"] = "JudgeSuspension"
    spec: JudgeSuspensionSpec = Field(description="What is suspended, until when, why and by whom.")

    @property
    def ends(self) -> datetime:
        """To the second. The limit holds here too, for one that got past admission."""
        until = datetime.fromisoformat(self.spec.until).astimezone(UTC).replace(microsecond=0)
        made = self.metadata.creation_timestamp
        return min(until, datetime.fromisoformat(made) + LONGEST) if made else until

    def problems(self) -> list[str]:
        if datetime.fromisoformat(self.spec.until) <= (latest := clock.now() + LONGEST):
            return []
        return [f"spec.until: a suspension lasts at most 24 hours. Give a time up to {clock.stamp(latest)}."]


def in_force(suspensions: Iterable[JudgeSuspension], policy: str, now: datetime) -> list[JudgeSuspension]:
    """Those of that policy that have not ended. The one that lasts longest comes first."""
    found = [each for each in suspensions if each.spec.policy == policy and each.ends > now]
    return sorted(found, key=lambda each: (each.ends, each.name), reverse=True)
