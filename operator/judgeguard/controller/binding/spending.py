"""The controller's part of a binding's accounts: what evaluations cost, and how the budget stands."""

from datetime import datetime
from decimal import Decimal

from judgeguard.accounting import accounts, periods
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.spec.budget import Budget, day_of
from judgeguard.api.status.binding import Usage
from judgeguard.api.status.usage import AgentUsage
from judgeguard.controller.runtime.conditions import Finding
from judgeguard.controller.runtime.store import Store, policy_names

WARN_AT = Decimal("0.8")


def with_evaluations(store: Store, binding: JudgeBinding, now: datetime) -> tuple[Usage, list[str]]:
    """Usage with each evaluation that this binding pays for added once, and the Jobs that it now includes."""
    namespace, usage = binding.namespace, accounts.current_usage(binding, now)
    runs = [(r.spec.policy, run) for r in store.revisions.within(namespace) for run in r.status.runs() if run.usage]
    counted = set(binding.status.counted_jobs) & {run.job for _, run in runs}
    elsewhere = {job for other in store.bindings.within(namespace) for job in other.status.counted_jobs}
    for policy, run in runs:
        # One that ended before the binding began may have been counted by a binding that is gone.
        recent = (run.finished_at or "") >= (binding.metadata.creation_timestamp or "")
        if (
            run.job not in elsewhere
            and recent
            and policy in policy_names(binding)
            and store.payer(namespace, policy) is binding
        ):
            day = day_of(datetime.fromisoformat(run.finished_at or run.started_at), binding.spec.budget)
            usage = periods.add(usage, day=day, rows=run.usage, agent=AgentUsage())
            counted.add(run.job)
    return usage, sorted(counted)


def is_spent(budget: Budget | None, usage: Usage) -> bool:
    return budget is not None and usage.spent >= budget.limit


def budget_findings(budget: Budget | None, usage: Usage) -> list[Finding]:
    if budget is None:
        return []
    what = f"The budget of {budget.units:,.12g} units for {usage.period}"
    if is_spent(budget, usage):
        effect = "get 429" if budget.on_exhausted == "Block" else "go through unjudged"
        message = f"{what} is spent, so calls {effect}. Raise spec.budget.units, or wait for the next period."
        return [Finding("BudgetExhausted", True, "BudgetExhausted", message)]
    if usage.spent >= budget.limit * WARN_AT:
        message = f"{what} is at least 80% spent. Raise spec.budget.units if it will not last."
        return [Finding("BudgetExhausted", False, "BudgetNearlySpent", message)]
    return [Finding("BudgetExhausted", False, "WithinBudget", f"{what} is less than 80% spent.")]
