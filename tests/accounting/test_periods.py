from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from judgeguard.accounting import periods
from judgeguard.accounting.periods import MAX_BYTES, MAX_PERIODS, MAX_ROWS
from judgeguard.api.ledger import MIXED, Entry
from tests.support.objects import row


def day(number):
    return (date(2026, 1, 28) + timedelta(days=number)).isoformat()


def spend(entries, on, current, rows=None, **labels):
    entry = Entry(period=periods.place(on, current, entries), breakdown=rows or [row()], **labels)
    return periods.rolled(periods.add(entries, [entry]))


def checks(entries, current):
    usage = periods.summary(entries, current, "")
    return {period.period: period.checks for period in (usage, *usage.history)}


def total(entries):
    return sum(item.checks for entry in entries for item in entry.breakdown)


def test_late_usage_goes_to_the_period_in_which_it_was_spent():
    entries = spend(spend(spend([], day(0), day(0)), day(0), day(2)), day(1), day(2))
    assert checks(entries, day(2)) == {day(2): 0, day(1): 1, day(0): 2}


def test_a_monthly_budget_takes_over_the_days_of_its_month():
    entries = []
    for number in (3, 4, 5):
        entries = spend(entries, day(number), day(number))
    assert checks(entries, periods.opened(day(5), "2026-02")) == {"2026-02": 2, "2026-01-31": 1}


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans(), st.integers(0, 2)), min_size=1, max_size=12))
def test_nothing_is_lost_as_periods_pass_and_change_their_kind(steps):
    entries, current, today = [], "", 0
    for passed, daily, lateness in steps:
        today += passed
        current = periods.opened(current, day(today) if daily else day(today)[:7])
        entries = spend(entries, day(today - lateness), current)
    assert sum(checks(entries, current).values()) == len(steps)


def test_rows_past_the_limit_are_folded_together_and_still_counted():
    entries = spend([], day(0), day(0), [row(digest=str(number)) for number in range(1000)])
    usage = periods.summary(entries, day(0), "")
    assert (len(usage.breakdown), usage.checks, usage.spent) == (MAX_ROWS + 1, 1000, 100)


def test_old_days_are_summed_into_months_and_status_keeps_less_still():
    entries, rows = [], [row(digest=str(number)) for number in range(5)]
    for number in range(100):
        entries = spend(entries, day(number), day(number), rows)
    assert [entry.period for entry in entries][MAX_PERIODS:] == [day(59), "2026-03", "2026-02", "2026-01"]
    assert total(entries) == 500
    history = periods.summary(entries, day(99), "").history
    assert [len(past.breakdown) for past in history] == [5] + [1] * (MAX_PERIODS - 1)


def test_a_label_that_changes_at_each_release_spoils_no_other():
    entries = []
    for release in range(20):
        labels = {"namespace_labels": {"team": "ab"[release // 10]}, "binding_labels": {"version": str(release)}}
        entries = spend(entries, day(0), day(0), **labels)
    assert [total(entry for entry in entries if entry.label("team") == team) for team in "ab"] == [10, 10]
    assert MIXED in {entry.label("version") for entry in entries}


def test_nothing_that_a_team_writes_makes_its_usage_too_large_to_store():
    rows = [row(policy=f"{number:0250}") for number in range(MAX_ROWS)]
    made = [Entry(period=day(n % 4), breakdown=rows, binding_labels={"v": str(n)}) for n in range(12)]
    entries = periods.rolled(periods.add([], made))
    assert sum(len(entry.model_dump_json(exclude_defaults=True)) for entry in entries) <= MAX_BYTES
    assert total(entries) == 12 * MAX_ROWS
