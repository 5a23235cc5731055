from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from judgeguard.accounting.periods import MAX_PERIODS, MAX_ROWS, add, advance
from judgeguard.api.status.usage import AgentUsage
from tests.support.objects import row


def day(number):
    return (date(2026, 1, 28) + timedelta(days=number)).isoformat()


def spend(usage, on, rows=None):
    return add(usage, day=on, rows=rows or [row()], agent=AgentUsage())


def checks(usage):
    return {period.period: period.checks for period in (usage, *usage.history)}


def test_late_usage_goes_to_the_period_in_which_it_was_spent():
    usage = advance(spend(advance(None, day(0)), day(0)), day(2))
    assert checks(spend(spend(usage, day(0)), day(1))) == {day(2): 0, day(1): 1, day(0): 2}


def test_a_monthly_budget_takes_over_the_days_of_its_month():
    usage = None
    for number in (3, 4, 5):
        usage = spend(advance(usage, day(number)), day(number))
    assert checks(advance(usage, "2026-02")) == {"2026-02": 2, "2026-01-31": 1}


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans(), st.integers(0, 2)), min_size=1, max_size=12))
def test_nothing_is_lost_as_periods_pass_and_change_their_kind(steps):
    usage, today = None, 0
    for passed, daily, lateness in steps:
        today += passed
        usage = spend(advance(usage, day(today) if daily else day(today)[:7]), day(today - lateness))
    assert sum(checks(usage).values()) == len(steps)


def test_rows_past_the_limit_are_folded_together_and_still_counted():
    usage = spend(advance(None, day(0)), day(0), [row(digest=str(number)) for number in range(1000)])
    assert (len(usage.breakdown), usage.checks, usage.spent) == (MAX_ROWS + 1, 1000, 100)


def test_history_is_bounded_even_when_usage_arrives_late():
    usage, rows = advance(None, day(60)), [row(digest=str(number)) for number in range(5)]
    for number in range(60):
        usage = spend(usage, day(number), rows)
    assert [len(past.breakdown) for past in usage.history] == [5] + [1] * (MAX_PERIODS - 1)
    assert {past.checks for past in usage.history} == {5}
