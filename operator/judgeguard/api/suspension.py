"""JudgeSuspension: for a while, a policy logs in place of its action."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import ClassVar, Literal

from pydantic import Field

from judgeguard import clock
from judgeguard.api.base import Json, Name, Spec, Time, rule
from judgeguard.api.resource import Column, Resource

LONGEST = timedelta(hours=24)


class JudgeSuspensionSpec(Spec):
    policy: Name = Field(description="A JudgePolicy in the suspension's namespace, at whichever revision is active.")
    until: Time = Field(description="When it ends, such as 2027-01-05T03:40:00Z. At most 24 hours after it is made.")
    reason: str = Field(min_length=1, max_length=500, pattern=r"\S", description="Why, or a link to the incident.")
    suspended_by: str | None = Field(
        default=None, max_length=1024, description="Who made it. Leave it out: admission sets it from the request."
    )

    cel_rules: ClassVar[list[Json]] = [
        rule("self == oldSelf", "a JudgeSuspension cannot be edited: delete it to end it, or make another to extend it")
    ]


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
