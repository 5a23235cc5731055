from datetime import timedelta
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from judgeguard.accounting.postings import labels_of
from judgeguard.api import names
from judgeguard.api.status.usage import AgentUsage, ShadowTally
from tests.support.books import Account
from tests.support.objects import NOW, TODAY, binding, caller, report, row

SIDECARS = [(pod, instance) for pod in ("a", "b") for instance in ("first", "restarted")]


@given(st.data())
def test_each_report_counts_once_however_repeats_are_delayed_and_interleaved(data):
    account, sent, spent = Account(binding()), dict.fromkeys(SIDECARS, ()), Decimal(0)
    for pod, instance in data.draw(st.lists(st.sampled_from(SIDECARS), min_size=1, max_size=15)):
        earlier = sent[pod, instance]
        if earlier and data.draw(st.booleans()):
            batch = data.draw(st.sampled_from(earlier))
        else:
            units = Decimal(data.draw(st.integers(0, 10**9))) / 10**6
            batch = report(len(earlier) + 1, instance=instance, rows=[row(units=units)], agent=AgentUsage(calls=1))
            sent[pod, instance], spent = (*earlier, batch), spent + units
        account.count(caller(pod), batch)
    usage, batches = account.status.usage, sum(map(len, sent.values()))
    assert (usage.spent, usage.checks, usage.agent.calls) == (spent, batches, batches)


def test_only_the_callers_labels_decide_what_the_budget_pays_for():
    account = Account(binding()).count(caller(), report(rows=[row(source="Jobs")]))
    job = caller("job", labels={names.JOB_LABEL: "job"})
    account.count(job, report(rows=[row(units=5)], agent=AgentUsage(calls=9)))
    assert account.receipt(NOW).spent == Decimal("0.1")
    assert account.status.usage.agent.calls == 0


def test_a_clock_far_ahead_does_not_end_the_period():
    account = Account(binding(budget={"units": 5})).count(caller(), report(day="2030-01-01"))
    assert (account.status.usage.period, account.status.usage.checks) == (TODAY, 1)


def test_the_budget_is_whole_again_on_the_next_day():
    account = Account(binding(budget={"units": 5})).count(caller(), report())
    assert account.receipt(NOW + timedelta(hours=12)).spent == 0


def test_moving_the_start_of_the_day_does_not_stop_the_count_against_the_budget():
    account = Account(binding(budget={"units": 5})).count(caller(), report())
    account.binding = binding(budget={"units": 5, "startsAt": "23:00"})
    assert account.count(caller(), report(2, day="2026-03-13")).receipt().spent == Decimal("0.2")


def test_a_trial_stops_counting_once_it_has_its_checks():
    account = Account(binding(status={"shadows": [{"id": "t", "policy": "banking", "digest": "d", "minChecks": 10}]}))
    for sequence, (trial, disagreements) in enumerate([("old", 6), ("t", 1), ("t", 2), ("t", 0)], start=1):
        tally = ShadowTally(id=trial, checks=6, disagreements=disagreements)
        account.count(caller(), report(sequence, shadows=[tally]))
    assert [(trial.checks, trial.disagreements) for trial in account.status.shadows] == [(12, 3)]


def test_a_container_that_keeps_restarting_does_not_grow_status():
    account = Account(binding())
    for instance in "abcde":
        account.count(caller(), report(instance=instance))
    assert ([state.instance for state in account.status.sidecars], account.status.usage.checks) == (["d", "e"], 5)


def test_absurd_counts_leave_a_status_that_can_be_read():
    account, most = Account(binding()), 2**53 - 1
    for sequence in (1, 2):
        absurd = {"rows": [row(input_tokens=most, units=10**15 - 1)], "agent": AgentUsage(input_tokens=most)}
        account.count(caller(), report(sequence, **absurd))
    assert account.status.usage.checks == 2


def test_a_pod_that_invents_days_cannot_fill_the_ledger():
    account = Account(binding())
    for sequence, day in enumerate(["0001-01-01", "1990-05-05", "2001-02-31", "2020-01-01"], start=1):
        account.count(caller(), report(sequence, day=day))
    assert {entry.period: entry.breakdown[0].checks for entry in account.book.ledger().usage} == {
        "2026-03": 1,
        "2025-03": 3,
    }


def test_spend_keeps_the_labels_that_it_was_made_under():
    account = Account(binding(), {"team": "cards"}).count(caller(), report())
    account.book.labels = labels_of(account.binding, {"team": "loans"})
    account.count(caller(), report(2, rows=[row(units=2)]))
    spent = {entry.label("team"): entry.breakdown[0].units for entry in account.book.ledger().usage}
    assert spent == {"cards": Decimal("0.1"), "loans": 2}
    assert account.receipt().spent == Decimal("2.1")
