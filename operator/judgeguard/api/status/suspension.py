"""A suspension as a binding remembers it, since the JudgeSuspension may be deleted."""

from pydantic import Field

from judgeguard.api.base import Model


class SuspensionSpan(Model):
    policy: str = Field(description="The policy, as decision records name it.")
    name: str = Field(description="The JudgeSuspension.")
    suspended_by: str | None = Field(default=None, description="Who made it.")
    reason: str = Field(description="Why.")
    since: str = Field(description="When the sidecars were told of it.")
    until: str = Field(description="When it ends, or ended.")
    ended: bool = Field(default=False, description="It has run out, was deleted, or gave way to a longer one.")

    def words(self) -> str:
        when = f"from {self.since} to {self.until}" if self.ended else f"until {self.until}"
        return f"{when}, by {self.suspended_by or 'unknown'} ({self.name}): {' '.join(self.reason.split())}"
