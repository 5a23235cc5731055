"""The old judge beside the new one, on the cases of one group of policies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple

from judgeguard.api.errors import InputError
from judgeguard.evaluation.caveats import plural
from judgeguard.evaluation.report import PolicyReport, build_report
from judgeguard.protocol.results import CaseResult
from judgeguard.protocol.sidecar_config import ResolvedPolicy
from judgeguard.replacement.edits import Edit, label
from judgeguard.replacement.measuring import Measurer, UnmeasuredError
from judgeguard.replacement.plan import Group, ReplacementPlan, callable_as
from judgeguard.replacement.refit import at_threshold, refit

Result = Literal["passed", "failed", "unmeasured"]


class TrafficCost(NamedTuple):
    """What the group's pods have paid the old judge in their bindings' present periods, and the new one's price."""

    before: Decimal
    after: Decimal


@dataclass
class GroupComparison:
    group: Group
    # With the old judge.
    before: PolicyReport | None = None
    # With the new one, at the old threshold.
    unfitted: PolicyReport | None = None
    # With the new one, as the edits would leave it: what the gate will see.
    after: PolicyReport | None = None
    # The same, but each case at a threshold that was fitted without it.
    held_out: PolicyReport | None = None
    traffic: TrafficCost | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def result(self) -> Result:
        if self.after is None or self.after.summary.outcome == "Inconclusive":
            return "unmeasured"
        return "passed" if self.after.passed else "failed"

    @property
    def refitted(self) -> float | None:
        """The new threshold, if it differs."""
        threshold = (self.after or self.group.successor).configuration.threshold
        return None if threshold == self.group.successor.configuration.threshold else threshold

    def edits(self) -> list[Edit]:
        return [Edit(policy, self.group.successor.model_name, self.refitted) for policy in self.group.policies]


def compare_judges(plan: ReplacementPlan, group: Group, measurer: Measurer) -> GroupComparison:
    found = GroupComparison(group)
    if group.lacking:
        found.notes.append(f"Not compared: {group.lacking.rstrip('.')}.")
        return found
    try:
        results = measurer.measure(allowed_now(plan, group, plan.new), group)
    except UnmeasuredError as error:
        found.notes.append(str(error))
        return found
    earlier = _earlier(plan, group, measurer, found.notes)
    if earlier:
        found.before = _report(group, *earlier, None)
        found.traffic = _traffic(plan, group, earlier[1], results)
    baseline = (earlier[0].configuration.digest, earlier[1]) if earlier else None
    found.after = found.unfitted = _report(group, group.successor, results, baseline)
    configuration = group.successor.configuration
    if fit := refit(configuration, group.cases, results, group.evaluation.marks()):
        moved = configuration.model_copy(update={"threshold": fit.threshold})
        policy = group.successor.model_copy(update={"configuration": moved})
        refitted = _report(group, policy, at_threshold(results, configuration, fit.threshold), baseline)
        # The fit weighs recall and false positives alone, and another mark may speak against it.
        if refitted.passed or not found.unfitted.passed:
            found.after = refitted
            found.held_out = _report(group, policy, fit.held_out, None) if fit.held_out else None
    found.notes += _notes(found, found.after)
    return found


def allowed_now(plan: ReplacementPlan, group: Group, judge: str) -> ResolvedPolicy:
    """Asked anew before each measurement, as a long run may outlast an approval. The cases are every member's."""
    models, why = plan.home.models(), ""
    for policy in group.policies:
        try:
            resolved = callable_as(plan.home, models, policy, judge)
        except InputError as error:
            why = str(error).rpartition("modelRef.name: ")[2].partition(". ")[0]
            continue
        if judge != plan.new or resolved.configuration == group.successor.configuration:
            return resolved
        why = "it was made anew, as another model, during this run"
    raise UnmeasuredError(f"{judge} was not called: {why.rstrip('.')}.")


def _earlier(
    plan: ReplacementPlan, group: Group, measurer: Measurer, notes: list[str]
) -> tuple[ResolvedPolicy, list[CaseResult]] | None:
    try:
        old = allowed_now(plan, group, plan.old)
        return old, measurer.measure(old, group)
    except UnmeasuredError as error:
        notes.append(str(error))
    for policy in group.policies:
        if stored := plan.home.stored_results(policy, group.cases):
            notes.append(f"The figures of {plan.old} are those of the last evaluation of {label(policy)}.")
            return ResolvedPolicy(name=policy.name, configuration=stored[0], model_name=plan.old), stored[1]
    return None


def _report(
    group: Group, policy: ResolvedPolicy, results: list[CaseResult], baseline: tuple[str, list[CaseResult]] | None
) -> PolicyReport:
    return build_report(
        name=group.policies[0].name,
        namespace=group.policies[0].namespace,
        judge_name=policy.model_name,
        configuration=policy.configuration,
        results=results,
        marks=group.evaluation.marks(),
        baseline=baseline,
    )


def _traffic(
    plan: ReplacementPlan, group: Group, before: Sequence[CaseResult], after: Sequence[CaseResult]
) -> TrafficCost | None:
    members = set(map(label, group.policies))
    rows = (
        row
        for binding in plan.home.bindings
        for row in (binding.status.usage.breakdown if binding.status.usage else [])
        if (row.judge, row.source) == (plan.old, "Pods")
        # A mandate's policy is named with its namespace.
        if row.policy in members or f"{binding.namespace}/{row.policy}" in members
    )
    spent, price = sum((row.units for row in rows), Decimal(0)), _price(before)
    return TrafficCost(spent, round(spent * _price(after) / price, 6)) if spent and price else None


def _price(results: Sequence[CaseResult]) -> Decimal:
    paid = [each.units - each.screen_units for result in results for each in result.samples if each.calls]
    return sum(paid, Decimal(0)) / len(paid) if paid else Decimal(0)


def _notes(found: GroupComparison, after: PolicyReport) -> Iterator[str]:
    if found.refitted is not None:
        yield "The threshold was fitted on these very cases, so their figures, and the gate's, flatter it. " + (
            "Expect those held out: each case at a threshold fitted without it."
            if found.held_out
            else "There are too few to hold any out: add cases before you rely on it."
        )
    if after.passed and found.held_out and (missed := [mark.name for mark in found.held_out.marks if not mark.met]):
        yield f"Held out, it misses {', '.join(missed)}. Add cases, or try it in shadow first."
    if (changes := after.comparison) and changes.regressions:
        examples = ", ".join(changes.examples)
        yield f"It gets {plural(changes.regressions, 'case')} wrong that the old judge got right, such as: {examples}."
    if not after.comparison and after.pass_marks.max_regressions is not None:
        yield "maxRegressions was not applied, as the old judge has no figures."
    if not after.passed:
        yield after.summary.message
    if found.result == "failed":
        yield f"Have judgeguard tune search for a wording that suits {after.judge_name}."
