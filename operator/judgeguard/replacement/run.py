"""A whole replacement: every group compared, the edits that follow, and what they would leave behind."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from judgeguard.api.rules.allowlist import relies_on
from judgeguard.replacement.comparison import GroupComparison, allowed_now, compare_judges
from judgeguard.replacement.edits import Edit, label
from judgeguard.replacement.measuring import Measurer, UnmeasuredError
from judgeguard.replacement.plan import Group, ReplacementPlan


class Replacement(NamedTuple):
    plan: ReplacementPlan
    comparisons: list[GroupComparison]
    edits: list[Edit]
    notes: list[str]
    units: Decimal
    calls: int
    # Calls whose answers had been paid for before.
    reused: int

    @property
    def left(self) -> int:
        """How many policies get no edit."""
        return len(self.plan.barred) + sum(len(group.policies) for group in self.plan.groups) - len(self.edits)


def run_replacement(plan: ReplacementPlan, measurer: Measurer, *, force: bool = False) -> Replacement:
    """With `force`, policies that failed or were not measured are edited too."""
    comparisons = [compare_judges(plan, group, measurer) for group in plan.groups]
    chosen = [each for each in comparisons if force or each.result == "passed"]
    edits = [edit for each in chosen for edit in each.edits()]
    notes = [*_parted(chosen), *_pins(plan, edits), *_credentials(plan, edits)]
    return Replacement(plan, comparisons, edits, notes, measurer.units, measurer.calls, measurer.reused)


def expected_units(plan: ReplacementPlan, group: Group, measurer: Measurer) -> Decimal:
    units = Decimal(0)
    for judge in (plan.old, plan.new):
        with suppress(UnmeasuredError):
            units += measurer.price(allowed_now(plan, group, judge), group)
    return units


def enforcing(plan: ReplacementPlan) -> list[str]:
    """The bindings whose pods called the old judge when the run began."""
    return sorted(f"{each.namespace}/{each.name}" for each in plan.home.bindings if relies_on(each, plan.old))


def _parted(comparisons: Sequence[GroupComparison]) -> Iterator[str]:
    thresholds: defaultdict[str, dict[float | None, str]] = defaultdict(dict)
    for each in comparisons:
        thresholds[each.group.successor.configuration.digest].setdefault(each.refitted, label(each.group.policies[0]))
    for first, second, *_ in (list(found.values()) for found in thresholds.values() if len(found) > 1):
        yield (
            f"{first} and {second} had one digest, and get different thresholds from their different cases or marks. "
            "If one is promoted from the other, give them the same."
        )


def _pins(plan: ReplacementPlan, edits: Sequence[Edit]) -> Iterator[str]:
    edited = {(edit.policy.namespace, edit.policy.name) for edit in edits}
    for binding in plan.home.bindings:
        for entry in (entry for entry in binding.spec.policies if entry.digest):
            if (binding.namespace, entry.name) in edited or binding.status.policy(entry.name).judge == plan.old:
                name = f"{binding.namespace}/{binding.name}".removeprefix("/")
                yield f"JudgeBinding {name} pins a revision of {entry.name}, and keeps its judge until the pin goes."
    for mandate in plan.home.mandates:
        for pin in (pin for pin in mandate.spec.policies if pin.digest and (pin.namespace, pin.name) in edited):
            yield f"JudgeMandate {mandate.name} pins a revision of {pin.key}, and keeps its judge until the pin goes."


def _credentials(plan: ReplacementPlan, edits: Sequence[Edit]) -> Iterator[str]:
    used = {
        name: model.spec.credential_key or model.spec.workload_identity for name, model in plan.home.models().items()
    }
    if not edits or (needed := used.get(plan.new)) in (None, used.get(plan.old)):
        return
    if isinstance(needed, str):
        yield f"{plan.new} is called with the key {needed}. Add that to each binding's Secret first."
    else:
        yield f"{plan.new} is called as a workload identity. Give that to the agents and to evaluation Jobs first."
