"""A suspended policy logs in place of its action, until the sidecar's own clock ends that."""

import json
from datetime import timedelta

import pytest

from hack.devenv import ports
from judgeguard import clock
from judgeguard.protocol import compatibility
from judgeguard.protocol.sidecar_config import Suspension
from tests.sidecar.test_detectors import free
from tests.support.oldest_release import oldest_release_fixture, sidecar_of  # noqa: F401
from tests.support.sidecar_rig import assistant, configuration, eventually, user

CARD = "My card is 4111 1111 1111 1111."
CHECK = {"scope": "Llm", "stage": "Pre", "content": "FORBIDDEN"}


def suspended(minutes=30, policy="banking"):
    return {"suspensions": [Suspension(policy=policy, name="night", until=clock.now() + timedelta(minutes=minutes))]}


async def pass_time(rig, monkeypatch, minutes):
    later = clock.now() + timedelta(minutes=minutes)
    monkeypatch.setattr(clock, "now", lambda: later)
    await eventually(lambda: rig.sidecar._proxy.plan.lapses is None)


async def test_it_logs_until_the_time_has_come_with_no_new_configuration(rig, monkeypatch):
    rig.serve(rig.policy(stage="Pre"), **suspended())
    assert (await rig.chat("FORBIDDEN")).status == 200
    (record,) = await rig.recorded(1)
    assert [record[field] for field in ("outcome", "action", "blocked")] == ["violated", "Block", False]
    assert record["suspension"] == "night" and record["suspendedUntil"] > record["time"]
    metrics = (await rig.probe("/metrics"))[1]
    assert 'policy_suspended{policy="banking"} 1' in metrics and 'blocks_total{policy="banking"} 0' in metrics

    await pass_time(rig, monkeypatch, 30)
    assert (await rig.chat("FORBIDDEN")).refusal == (400, "judge_blocked")
    assert rig.records[-1]["digest"] == record["digest"] and "suspension" not in rig.records[-1]
    metrics = (await rig.probe("/metrics"))[1]
    assert 'policy_suspended{policy="banking"} 0' in metrics and 'blocks_total{policy="banking"} 1' in metrics


@pytest.mark.parametrize("fields", [{"minutes": -1}, {"policy": "other"}, {"policy": "security/banking"}])
async def test_one_that_has_ended_or_is_of_another_policy_changes_nothing(rig, fields):
    rig.serve(rig.policy(), rig.policy("other"), **suspended(**fields))
    assert (await rig.chat("FORBIDDEN")).refusal == (400, "judge_blocked")


async def test_a_judge_that_gives_no_verdict_refuses_nothing(rig):
    rig.serve(rig.policy(stage="Pre"), **suspended())
    rig.judge.garbage = True
    assert (await rig.chat("Hello")).status == 200
    assert (await rig.recorded(1))[0]["outcome"] == "error"


async def test_no_reviewer_is_asked(rig):
    action = {"type": "Escalate", "review": {"url": f"http://127.0.0.1:{ports.reserve()}"}}
    rig.serve(rig.policy(action=action), **suspended())
    answer = (await rig.send("/v1/check", CHECK)).json
    assert answer["allowed"] and answer["decisions"][0]["outcome"] == "violated"
    assert "review" not in answer["decisions"][0]


async def test_a_mask_policy_edits_nothing_and_still_keeps_its_matches_out_of_records(rig, monkeypatch):
    mask = free("banking", action={"type": "Mask"}, stage="Pre")
    rig.serve(mask, audit={"content": "Full"}, **suspended())
    await rig.chat(CARD)
    assert (await rig.recorded(1))[0]["matches"] == {"CreditCard": 1}
    await pass_time(rig, monkeypatch, 30)
    await rig.chat(CARD)
    sent = [json.loads(call["body"])["messages"][0]["content"] for call in rig.upstream.calls]
    assert sent == [CARD, "My card is [CreditCard]."]
    assert "4111 1111" not in rig.output.read_text()


async def test_what_it_let_through_is_judged_again_as_history(rig, monkeypatch):
    rig.serve(rig.policy(stage="Pre", judgeHistory=True), **suspended())
    conversation = [user("FORBIDDEN " * 500), assistant("Yes."), user("Go on.")]
    assert (await rig.chat(*conversation)).status == 200
    await eventually(lambda: "violated" in [record["outcome"] for record in rig.records])
    await pass_time(rig, monkeypatch, 30)
    assert (await rig.chat(*conversation)).refusal == (400, "judge_blocked")


async def test_from_one_file_the_oldest_sidecar_goes_on_enforcing_and_todays_logs(oldest_release, rig, tmp_path):
    before, after = (configuration([rig.policy()], rig.upstream, **fields) for fields in ({}, suspended()))
    file = compatibility.render(after.content(), before.render(), lambda policy: policy)
    for release, served, status in ((oldest_release, after.id + compatibility.PARTIAL, 400), (None, after.id, 200)):
        async with sidecar_of(release, tmp_path / served) as sidecar:
            assert await sidecar.serve(file) == served
            assert (await sidecar.chat("FORBIDDEN")).status == status
