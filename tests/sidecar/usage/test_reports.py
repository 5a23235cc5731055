import asyncio

import aiohttp
import pytest

from judgeguard.guard.checks import Check
from judgeguard.guard.decision import Decision, GuardedCall
from judgeguard.guard.plan import Plan
from judgeguard.judge.check import Subject
from judgeguard.protocol.sidecar_config import OperatorLink
from judgeguard.sidecar import app
from judgeguard.sidecar.usage import reporter, unreported
from tests.support.sidecar_process import certificate
from tests.support.sidecar_rig import Caller, configuration, eventually, running


async def test_a_batch_is_repeated_unchanged_until_it_is_taken_while_traffic_goes_on(operator, rig):
    rig.serve(rig.policy(stage="Pre"), operator=operator.link)
    await eventually(lambda: operator.reports)
    operator.status = 503
    await rig.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": "first"})
    await eventually(lambda: len(operator.reports) >= 2)
    for text in ("second", "third"):
        assert (await rig.chat(text)).status == 200
    await eventually(lambda: len(operator.reports) >= 5)
    operator.status = 200
    await eventually(lambda: operator.reports[-1]["sequence"] == 3)

    start, *repeated, last = operator.reports
    assert (start["sequence"], start["rows"]) == (1, [])
    assert all(report == repeated[0] for report in repeated)
    assert [(row["checks"], row["units"], row["judge"]) for row in operator.rows[::-1]] == [
        (1, "1", "small-judge"),
        (2, "2", "small-judge"),
    ]
    assert last["day"] == rig.records[-1]["time"][:10]


async def test_a_heartbeat_repeats_the_sequence_with_no_rows(operator, rig, monkeypatch):
    rig.serve(rig.policy(stage="Pre"), operator=operator.link)
    await rig.chat("hello")
    await eventually(lambda: any(report["agent"]["calls"] for report in operator.reports))
    count = len(operator.reports)
    monkeypatch.setattr(reporter, "HEARTBEAT", 0)
    await eventually(lambda: len(operator.reports) >= count + 2)
    last = operator.reports[count - 1]
    assert [(report["sequence"], report["rows"]) for report in operator.reports[count:][:2]] == [
        (last["sequence"], [])
    ] * 2


@pytest.mark.parametrize("policies", [1, 2])
async def test_checks_that_stopping_cuts_off_are_in_the_last_report(operator, tmp_path, monkeypatch, policies):
    monkeypatch.setattr(app, "DRAIN_TIMEOUT", 0)
    async with aiohttp.ClientSession() as http:
        async with running(tmp_path) as rig:
            rig.serve(*map(rig.policy, "ab"[:policies]), operator=operator.link)
            rig.judge.delay = 3600
            asking = asyncio.create_task(Caller(http, rig.url, rig.health).chat("hello"))
            await rig.judge.called(policies)
        await asyncio.gather(asking, return_exceptions=True)
    assert [record["errorKind"] for record in rig.records] == ["Cancelled"] * policies
    assert [row["calls"] for row in operator.rows] == [1] * policies


async def test_only_the_configured_authority_is_trusted(operator, rig, caplog):
    rig.serve(operator=OperatorLink(url=operator.link.url, ca=certificate()[0]))
    await eventually(lambda: "CertificateError" in caplog.text)
    assert operator.reports == []
    rig.serve(operator=operator.link)
    await eventually(lambda: operator.reports)


@pytest.mark.parametrize(
    ("control", "value", "reason"), [("model", "another", "UnexpectedModel"), ("status", 401, "JudgeUnavailable")]
)
async def test_a_problem_with_the_judge_lasts_until_a_check_succeeds(operator, rig, control, value, reason):
    rig.serve(rig.policy(identity={"expectedModel": "judge-1"}), operator=operator.link)
    setattr(rig.judge, control, value)
    assert (await rig.chat("hello")).refusal == (503, "judge_unavailable")
    await eventually(lambda: operator.reports and reason in operator.problems)
    assert "small-judge" in operator.problems[reason]
    setattr(rig.judge, control, None)
    assert (await rig.chat("hello")).status == 200
    await eventually(lambda: not operator.problems)


async def test_a_batch_holds_one_day_and_the_days_are_bounded(rig, monkeypatch):
    monkeypatch.setattr(unreported, "MAX_DAYS", 2)
    plan, book = Plan(configuration([rig.policy()], rig.upstream)), unreported.Unreported()
    decision = Decision(Check(plan.policies[0], Subject("", "Llm", "Pre"), "Media"), GuardedCall(plan, "pod", None))
    for day in ("2030-01-01", "2030-01-02", "2030-01-03"):
        book.count(decision, decision.record() | {"time": f"{day}T00:00:00.000Z"})
    batches = [book.take(""), book.take("")]
    assert [(day, row.skipped) for day, [row], *_ in batches] == [("2030-01-02", 2), ("2030-01-03", 1)]
    assert not book
