"""What a survey is given of one namespace, and the lines that it answers with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.mandate import JudgeMandate

CoverageState = Literal["Uncovered", "Suspended", "Pending", "Exempt", "Covered"]
# The gravest first.
STATES: tuple[CoverageState, ...] = ("Uncovered", "Suspended", "Pending", "Exempt", "Covered")


class Cause(NamedTuple):
    state: CoverageState
    reason: str
    message: str


@dataclass(frozen=True, kw_only=True)
class CoverageLine:
    namespace: str
    kind: str
    name: str
    state: CoverageState
    reason: str
    pods: int = 0
    guarded: int = 0
    policies: list[str] = field(default_factory=list)
    suspended: list[str] = field(default_factory=list)
    mandates: list[str] = field(default_factory=list)
    protected: bool = False
    # What the binding lets past by design.
    openings: list[str] = field(default_factory=list)
    message: str

    @property
    def is_gap(self) -> bool:
        return self.state not in ("Covered", "Exempt")


class RunningPod(Protocol):
    """What a survey reads of the controller's view of a pod."""

    @property
    def name(self) -> str: ...
    @property
    def labels(self) -> dict[str, str]: ...
    @property
    def owner(self) -> tuple[str, str] | None: ...
    @property
    def live(self) -> bool: ...
    @property
    def has_sidecar(self) -> bool: ...
    @property
    def bypasses(self) -> tuple[str, ...]: ...
    @property
    def model_variable(self) -> str | None: ...


class PodTemplate(NamedTuple):
    kind: str
    name: str
    labels: dict[str, str]
    model_variable: str | None


@dataclass(frozen=True, kw_only=True)
class Site:
    """One namespace."""

    name: str
    labels: dict[str, str]
    bindings: list[JudgeBinding]
    pods: Sequence[RunningPod]
    # Of the workloads that want pods. One whose pods are refused shows nowhere else.
    templates: list[PodTemplate] = field(default_factory=list)
    # Those that select it, whether or not it is exempt.
    mandates: list[JudgeMandate]
    now: datetime

    @property
    def opted_in(self) -> bool:
        return self.labels.get(names.INJECTION_LABEL) == "enabled"

    @property
    def opt_in_command(self) -> str:
        return names.opt_in_command(self.name)

    def exemption(self, mandate: JudgeMandate) -> Cause | None:
        if found := mandate.exemption(self.name, self.now):
            return Cause(
                "Exempt", "Exempt", f"Exempt from JudgeMandate {mandate.name} until {found.until}: {found.reason}"
            )
        return None


def gravest(causes: list[Cause]) -> Cause:
    return min(causes, key=lambda cause: STATES.index(cause.state))
