"""Usage, periods and budgets, as pure functions."""
