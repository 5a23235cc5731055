"""What the gates are given, and what they answer."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from judgeguard.api.approval import JudgeApproval
from judgeguard.api.binding import JudgeBinding, PolicyEntry
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.resource import Health, State
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.rules.allowlist import Objection
from judgeguard.api.status.binding import PolicyState
from judgeguard.protocol.sidecar_config import ResolvedPolicy


class Hold(NamedTuple):
    gate: str
    health: Health
    # Seconds after which time alone opens it.
    wait: float | None = None


class Cause(NamedTuple):
    """One of a gate's reasons to hold a candidate. The gate's name and the reason are public."""

    gate: str
    state: State
    reason: str
    kind: type[Hold] = Hold

    def hold(self, message: str, wait: float | None = None) -> Hold:
        return self.kind(self.gate, Health(self.state, self.reason, message), wait)


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One entry of a binding, with all that the gates need to know about it."""

    binding: JudgeBinding
    namespace_labels: dict[str, str]
    entry: PolicyEntry
    policy: JudgePolicy | None
    digest: str | None
    revision: JudgeRevision | None
    resolved: ResolvedPolicy | None
    refusal: Objection | None
    active: JudgeRevision | None
    # The active revision, as the sidecars are given it.
    enforced: ResolvedPolicy | None = None
    approvals: list[JudgeApproval]
    # In the namespace that the binding promotes from.
    source_bindings: list[JudgeBinding]
    source_revisions: list[JudgeRevision]
    now: datetime

    @property
    def state(self) -> PolicyState:
        return self.binding.status.policy(self.entry.name)

    @property
    def is_new(self) -> bool:
        return self.digest != self.state.active_digest

    @property
    def is_rollback(self) -> bool:
        """Pinned to a revision that this binding has enforced before."""
        return self.entry.digest in {past.digest for past in self.state.history}

    @property
    def is_current(self) -> bool:
        """The policy's status speaks of this very revision, its present cases and its present marks."""
        return self.policy is not None and self.digest is not None and self.policy.digest == self.digest


Ruling = tuple[Candidate, Hold | None]
