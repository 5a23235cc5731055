"""Money and history, through restarts, failed writes and deletions, on the real API server."""

import asyncio
import json
from decimal import Decimal
from pathlib import Path

import pytest

from judgeguard import clock
from judgeguard.accounting import periods
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.ledger import JudgeLedger, revision_ledger_name
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.triggers import Triggers
from judgeguard.injection.pod import inject
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError
from tests.support import manifests, objects
from tests.support.books import next_report
from tests.support.company import SteppedQueue

UNGATED = {"rollout": {"requireEvaluation": False}}
STORED = json.loads((Path(__file__).parents[2] / "api/stored/0.1.0/JudgeBinding.json").read_text())
DAY = 86400


async def start(operator, **binding):
    await operator.apply_model()
    await operator.apply_policy(evaluation=None)
    await operator.apply_binding(**UNGATED | binding)
    pod = await operator.space.apply(objects.pod(labels={"app": "agent", names.BINDING_LABEL: "agent"}))
    await operator.settle()
    return pod


def units(ledger):
    return sum(row.units for entry in ledger.usage for row in entry.breakdown)


async def journal(operator):
    return [page async for page in operator.kube.each(kinds.CONFIG_MAPS, labels=names.JOURNAL_LABEL)]


async def restart(operator):
    operator.restart()
    await operator.settle()


@pytest.mark.parametrize("failure", [None, *((path, took) for path in ("judgeledgers", "status") for took in (0, 1))])
@pytest.mark.parametrize("restarts", [False, True])
async def test_a_report_counts_once_whatever_fails_after_it_is_answered(operator, failure, restarts):
    pod = await start(operator)
    reports = [next_report(pod) for _ in range(3)]
    await operator.take(*reports[:2])
    operator.kube.failure = failure
    with operator._retried():
        await operator.write_books()
    if restarts:
        await restart(operator)
    await operator.take(*reports)
    await operator.relist()
    await operator.write_books()
    assert units(await operator.ledger()) == (await operator.binding()).status.usage.spent == Decimal("0.3")
    assert await journal(operator) == []


@pytest.mark.parametrize("takes_effect", [False, True])
@pytest.mark.parametrize("restarts", [False, True])
async def test_a_report_whose_journal_page_fails_is_refused_and_counts_once_when_sent_again(
    operator, takes_effect, restarts
):
    report = next_report(await start(operator))
    operator.kube.failure = "configmaps", takes_effect
    with pytest.raises(KubeError):
        await operator.take(report)
    if restarts:
        await restart(operator)
    (receipt,) = await operator.take(report)
    await operator.write_books()
    assert receipt.spent == units(await operator.ledger()) == Decimal("0.1")


@pytest.mark.parametrize("failure", [None, *((path, took) for path in ("judgeledgers", "status") for took in (0, 1))])
async def test_what_0_1_0_kept_in_status_moves_whole_and_once(operator, failure):
    old = JudgeBinding.from_stored(STORED).status
    await operator.apply_binding(**UNGATED)
    await operator.space.set_status(kinds.BINDINGS, "agent", STORED["status"])
    await operator.relist()
    operator.kube.failure = failure
    await operator.reconcile("binding")
    for _ in range(2):
        await restart(operator)
    ledger, before = await operator.ledger(), periods.entries_of(old.usage)
    assert units(ledger) == sum(row.units for entry in before for row in entry.breakdown) > 0
    assert [each.agent for each in periods.by_period(ledger.usage)] == [each.agent for each in before]
    known = {(s.name, s.active_digest) for s in old.policies} | {
        (s.name, p.digest) for s in old.policies for p in s.history
    }
    assert {(span.policy, span.digest) for span in ledger.enforced} == known
    assert (await operator.binding()).status.usage.as_of


async def test_usage_outlives_its_binding_and_a_new_one_of_that_name_gets_no_new_budget(operator):
    pod = await start(operator, budget={"units": 0.1})
    await operator.take(next_report(pod))
    await operator.space.kube.delete(kinds.BINDINGS, operator.space.name, "agent")
    await restart(operator)
    assert await operator.take(next_report(pod)) == [None]
    await operator.write_books()
    ledger = await operator.ledger()
    assert (units(ledger), [bool(span.until) for span in ledger.enforced]) == (Decimal("0.2"), [True])
    assert ledger.deleted_at

    await operator.apply_binding(**UNGATED, budget={"units": 0.1})
    await operator.settle()
    assert (await operator.binding()).status.condition("BudgetExhausted").status == "True"
    assert (await operator.ledger()).deleted_at is None


async def test_a_dropped_policy_keeps_its_time_in_force_and_a_pruned_revision_its_text(operator, pass_time):
    await start(operator)
    first = (await operator.state()).active_digest
    await operator.space.apply(manifests.detecting("other", detect={"words": ["zebra"]}, evaluation=None))
    await operator.relist()
    await operator.reconcilers["policy"].reconcile(Key("policy", operator.space.name, "other"))
    for name in ("other", "banking"):
        pass_time(60)
        await operator.apply_binding(**UNGATED, policies=[{"name": name}])
        await operator.settle()
    pass_time(60)
    await operator.apply_policy(rule="Another rule.", evaluation=None, revisionHistoryLimit=0)
    await operator.settle()
    assert operator.store.revision(operator.space.name, "banking", first) is None

    spans = [
        (span.digest == first, bool(span.until))
        for span in (await operator.ledger()).enforced
        if span.policy == "banking"
    ]
    assert spans == [(True, True), (True, True), (False, False)]
    kept = JudgeLedger.from_stored(await operator.space.kube.get(kinds.LEDGERS, "", revision_ledger_name(first)))
    assert kept.spec.configuration["rule"] == manifests.RULE


async def test_a_run_of_edits_moves_to_archives_and_all_expires_after_the_retention(operator, pass_time, monkeypatch):
    monkeypatch.setattr("judgeguard.accounting.enforcement.MAX_ENDED", 2)
    await operator.take(next_report(await start(operator)))
    for number in range(8):
        pass_time(60)
        await operator.apply_policy(rule=f"Rule {number}.", evaluation=None)
        await operator.settle()

    async def stored():
        ours = f"{names.NAMESPACE_LABEL}={operator.space.name}"
        return [JudgeLedger.from_stored(raw) async for raw in operator.space.kube.each(kinds.LEDGERS, labels=ours)]

    digests = [span.digest for ledger in await stored() for span in ledger.spec.enforced]
    assert (len(digests), len(set(digests))) == (9, 9)
    assert len((await operator.ledger()).enforced) <= 4

    await operator.space.kube.delete(kinds.BINDINGS, operator.space.name, "agent")
    await operator.settle()
    for days, remains in ((399, True), (2, False)):
        pass_time(days * DAY)
        await operator.books.expire(clock.now())
        assert {ledger.part for ledger in await stored()} == ({"binding", "archive"} if remains else set())


@pytest.mark.parametrize("gap", ["new leader", "failed journal"])
async def test_the_first_sidecar_back_after_a_gap_is_not_offered_what_another_spent_in_it(operator, gap):
    await start(operator, budget={"units": 10})
    binding = await operator.binding()
    early, late = [await operator.space.apply(inject(objects.pod(n), binding, objects.SETTINGS)) for n in "ab"]
    await operator.settle()
    stuck = next_report(early, instance="early")
    if gap == "new leader":
        await restart(operator)
    else:
        await operator.take(next_report(late, instance="late", rows=[]))
        operator.kube.failure = "configmaps", False
        with pytest.raises(KubeError):
            await operator.take(stuck)

    await operator.take(stuck)
    held = asyncio.create_task(
        operator.books.take("agent", *next_report(early, instance="early", rows=[objects.row(units="4")]))
    )
    (at_once,) = await operator.take(next_report(late, instance="late"))
    assert not held.done()
    (last,) = await operator.take(next_report(late, instance="late", rows=[objects.row(units="4")]))
    assert [each.spent for each in (at_once, await held, last)] == [Decimal(n) for n in ("4.2", "8.2", "8.2")]


async def test_usage_wakes_no_reconcile_but_a_spent_budget_does(operator):
    pod = await start(operator, budget={"units": 1})
    await operator.take(next_report(pod))
    await operator.settle()
    queue = SteppedQueue()
    Triggers(operator.store, queue)
    object.__setattr__(operator.cluster, "queue", queue)
    await operator.take(next_report(pod))
    await operator.write_books()
    await operator.relist()
    assert ((await operator.binding()).status.usage.spent, queue.due) == (Decimal("0.2"), {})

    await operator.take(next_report(pod, rows=[objects.row(units="0.8")]))
    assert [key.name for key in queue.urgent] == ["agent"]


@pytest.mark.parametrize(("sent", "booked"), [("999999999999999.99999999999999999", 10**15 - 1), ("1e-999999", 0)])
async def test_no_amount_that_a_pod_sends_makes_the_books_unreadable(operator, sent, booked):
    await operator.take(next_report(await start(operator), rows=[objects.row(units=sent)]))
    await restart(operator)
    await operator.write_books()
    assert units(await operator.ledger()) == booked


async def test_the_history_of_0_1_0_is_kept_of_a_binding_that_goes_before_its_first_reconcile(operator):
    await operator.apply_binding(**UNGATED)
    await operator.space.set_status(kinds.BINDINGS, "agent", STORED["status"])
    await operator.relist()
    await operator.books.open()
    await operator.space.kube.delete(kinds.BINDINGS, operator.space.name, "agent")
    await operator.settle()
    spans = (await operator.ledger()).enforced
    assert STORED["status"]["policies"][0]["activeDigest"] in {span.digest for span in spans if span.until}


async def test_a_withdrawal_does_not_wait_for_the_ledgers_to_be_read(operator, monkeypatch):
    await start(operator)
    await operator.apply_model(approved=False)
    operator.restart()
    await operator.relist()
    monkeypatch.setattr(operator.books._ledgers, "load", asyncio.Event().wait)
    opening = asyncio.create_task(operator.books.open())
    await asyncio.sleep(0)
    await operator.reconcile("binding")
    opening.cancel()
    assert (await operator.config()).policies[0].withdrawn


async def test_a_restart_leaves_the_journals_usage_for_each_books_turn(operator):
    await operator.take(next_report(await start(operator)))
    await operator.settle()
    operator.restart()
    await operator.relist()
    assert await operator.reconcile("binding") == []


async def test_the_status_of_a_binding_with_2000_sidecars_is_small_and_shows_those_with_problems(operator):
    await start(operator)
    problem = {"reason": "MissingCredential", "message": "m"}
    senders = (objects.caller(f"agent-7d4b9c8f6d-{number:05}", operator.space.name) for number in range(2000))
    await operator.take(*((each, objects.report(problems=[problem] * each.pod.endswith("1999"))) for each in senders))
    await operator.write_books()
    status = (await operator.space.get(kinds.BINDINGS, "agent"))["status"]
    assert len(json.dumps(status)) < 16_000
    assert len(status["sidecars"]) + status["unlistedSidecars"] == 2000
    assert status["sidecars"][-1]["problems"]
    assert units(await operator.ledger()) == 200
