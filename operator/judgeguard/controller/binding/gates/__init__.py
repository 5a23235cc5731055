"""The gates between a candidate and enforcement. Each is a pure function that gives a Hold, or None to let it by."""

from collections.abc import Callable

from judgeguard.controller.binding.gates.approval import approval
from judgeguard.controller.binding.gates.candidate import Candidate, Hold
from judgeguard.controller.binding.gates.evidence import evaluation, model, regressions, resolution
from judgeguard.controller.binding.gates.promotion import promotion
from judgeguard.controller.binding.gates.shadow import shadow

GATES: list[Callable[[Candidate], Hold | None]] = [
    resolution,
    model,
    evaluation,
    regressions,
    approval,
    promotion,
    shadow,
]


def first_hold(candidate: Candidate) -> Hold | None:
    return next(filter(None, (gate(candidate) for gate in GATES)), None)
