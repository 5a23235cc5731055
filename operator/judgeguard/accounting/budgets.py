"""How a binding's budget stands."""

from decimal import Decimal
from typing import Literal

from judgeguard.api.resource import Finding
from judgeguard.api.spec.budget import Budget
from judgeguard.api.status.binding import Usage

WARN_AT = Decimal("0.8")


def level(budget: Budget | None, spent: Decimal) -> Literal["WithinBudget", "BudgetNearlySpent", "BudgetExhausted"]:
    if budget is None or spent < budget.limit * WARN_AT:
        return "WithinBudget"
    return "BudgetNearlySpent" if spent < budget.limit else "BudgetExhausted"


def is_spent(budget: Budget | None, usage: Usage) -> bool:
    return level(budget, usage.spent) == "BudgetExhausted"


def budget_findings(budget: Budget | None, usage: Usage) -> list[Finding]:
    if budget is None:
        return []
    what = f"The budget of {budget.units:,.12g} units for {usage.period}"
    if is_spent(budget, usage):
        effect = "get 429" if budget.on_exhausted == "Block" else "go through unjudged"
        message = f"{what} is spent, so calls {effect}. Raise spec.budget.units, or wait for the next period."
        return [Finding("BudgetExhausted", True, "BudgetExhausted", message)]
    if level(budget, usage.spent) == "BudgetNearlySpent":
        message = f"{what} is at least 80% spent. Raise spec.budget.units if it will not last."
        return [Finding("BudgetExhausted", False, "BudgetNearlySpent", message)]
    return [Finding("BudgetExhausted", False, "WithinBudget", f"{what} is less than 80% spent.")]
