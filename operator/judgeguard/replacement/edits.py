"""What replacing its judge changes in one policy."""

from typing import NamedTuple

from judgeguard.api.base import Json
from judgeguard.api.policy import JudgePolicy


def label(policy: JudgePolicy) -> str:
    return f"{policy.namespace}/{policy.name}".removeprefix("/")


class Edit(NamedTuple):
    policy: JudgePolicy
    model: str
    # None keeps the policy's own.
    threshold: float | None = None

    def made_in(self, manifest: Json) -> Json:
        judge = manifest["spec"]["judge"] | {"modelRef": {"name": self.model}}
        if self.threshold is not None:
            judge["threshold"] = self.threshold
        return manifest | {"spec": manifest["spec"] | {"judge": judge}}
