"""What the evaluation of a revision and that of an agent have in common: Jobs that are tried again, up to a limit."""

from pydantic import Field

from judgeguard.api.base import Model


class Attempt(Model):
    key: str = Field(description="Names what is measured. A new key starts afresh, as with a new rerun annotation.")
    job: str = Field(description="The Job of the latest attempt.")
    attempt: int = Field(description="The latest attempt's number.")
    failures: int = Field(default=0, description="Attempts that gave no result. One that was cancelled is not counted.")
    stalled: bool = Field(default=False, description="It is not tried again until the rerun annotation changes.")
    finished_at: str | None = Field(default=None, description="When the latest attempt ended.")
