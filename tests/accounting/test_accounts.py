from datetime import timedelta
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from judgeguard.accounting.accounts import count, receipt
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.status.usage import AgentUsage, ShadowTally
from tests.support.objects import NOW, TODAY, binding, caller, report, row

SIDECARS = [(pod, instance) for pod in ("a", "b") for instance in ("first", "restarted")]


def stored(account):
    return JudgeBinding.from_stored(account.to_json())


@given(st.data())
def test_each_report_counts_once_however_repeats_are_delayed_and_interleaved(data):
    account, sent, spent = binding(), dict.fromkeys(SIDECARS, ()), Decimal(0)
    for pod, instance in data.draw(st.lists(st.sampled_from(SIDECARS), min_size=1, max_size=15)):
        earlier = sent[pod, instance]
        if earlier and data.draw(st.booleans()):
            batch = data.draw(st.sampled_from(earlier))
        else:
            units = Decimal(data.draw(st.integers(0, 10**9))) / 10**6
            batch = report(len(earlier) + 1, instance=instance, rows=[row(units=units)], agent=AgentUsage(calls=1))
            sent[pod, instance], spent = (*earlier, batch), spent + units
        account = stored(count(account, caller(pod), batch, NOW))
    usage, batches = account.status.usage, sum(map(len, sent.values()))
    assert (usage.spent, usage.checks, usage.agent.calls) == (spent, batches, batches)


def test_only_the_callers_labels_decide_what_the_budget_pays_for():
    account = count(binding(), caller(), report(rows=[row(source="Jobs")]), NOW)
    job = caller("job", labels={names.JOB_LABEL: "job"})
    account = count(account, job, report(rows=[row(units=5)], agent=AgentUsage(calls=9)), NOW)
    assert receipt(account, NOW).spent == Decimal("0.1")
    assert account.status.usage.agent.calls == 0


def test_a_clock_far_ahead_does_not_end_the_period():
    account = count(binding(budget={"units": 5}), caller(), report(day="2030-01-01"), NOW)
    assert (account.status.usage.period, account.status.usage.checks) == (TODAY, 1)


def test_the_budget_is_whole_again_on_the_next_day():
    account = count(binding(budget={"units": 5}), caller(), report(), NOW)
    assert receipt(account, NOW + timedelta(hours=12)).spent == 0


def test_moving_the_start_of_the_day_does_not_stop_the_count_against_the_budget():
    status = count(binding(budget={"units": 5}), caller(), report(), NOW).status.to_json()
    moved = binding(status=status, budget={"units": 5, "startsAt": "23:00"})
    assert receipt(count(moved, caller(), report(2, day="2026-03-13"), NOW), NOW).spent == Decimal("0.2")


def test_a_trial_stops_counting_once_it_has_its_checks():
    account = binding(status={"shadows": [{"id": "t", "policy": "banking", "digest": "d", "minChecks": 10}]})
    for sequence, (trial, disagreements) in enumerate([("old", 6), ("t", 1), ("t", 2), ("t", 0)], start=1):
        tally = ShadowTally(id=trial, checks=6, disagreements=disagreements)
        account = count(account, caller(), report(sequence, shadows=[tally]), NOW)
    assert [(trial.checks, trial.disagreements) for trial in account.status.shadows] == [(12, 3)]


def test_a_container_that_keeps_restarting_does_not_grow_status():
    account = binding()
    for instance in "abcde":
        account = count(account, caller(), report(instance=instance), NOW)
    assert ([state.instance for state in account.status.sidecars], account.status.usage.checks) == (["d", "e"], 5)


def test_absurd_counts_leave_a_status_that_can_be_read():
    account, most = binding(), 2**53 - 1
    for sequence in (1, 2):
        absurd = {"rows": [row(input_tokens=most, units=10**15 - 1)], "agent": AgentUsage(input_tokens=most)}
        account = stored(count(account, caller(), report(sequence, **absurd), NOW))
    assert account.status.usage.checks == 2
