import pytest

from judgeguard.protocol.sidecar_config import ShadowTrial
from tests.support.scripted_judge import ScriptedJudge
from tests.support.sidecar_rig import eventually, policy


def trial(candidate, **fields):
    return [ShadowTrial(id="trial-1", policy=candidate, **fields)]


async def tally(rig, operator, records):
    assert len(await rig.recorded(records)) == records
    await eventually(lambda: sum(row["checks"] for row in operator.rows) == records)
    tallies = [tally for report in operator.batches for tally in report["shadows"]]
    assert all(tally["id"] == "trial-1" for tally in tallies)
    return sum(tally["checks"] for tally in tallies), sum(tally["disagreements"] for tally in tallies)


@pytest.mark.parametrize(
    ("active", "candidate", "text", "records", "expected"),
    [
        ({}, {"threshold": 5}, "hello", 2, (1, 0)),
        ({}, {"threshold": 5}, "score=6", 2, (1, 0)),
        ({}, {"threshold": 5}, "score=3", 2, (1, 1)),
        ({}, {"threshold": 1}, "score=1", 2, (1, 1)),
        ({"action": {"type": "Log"}}, {"threshold": 5}, "score=3", 2, (1, 1)),
        ({}, {"identity": {"expectedModel": "other"}}, "hello", 2, (1, 1)),
        ({"identity": {"expectedModel": "other"}}, {}, "hello", 2, (0, 0)),
        ({}, {"scopes": ["Tool"]}, "FORBIDDEN", 1, (1, 1)),
        ({"scopes": ["Tool"]}, {}, "FORBIDDEN", 1, (1, 1)),
        ({}, {"stage": "Post"}, "hello", 2, (2, 0)),
        ({}, {"resolved": {"withdrawn": True}, "threshold": 5}, "hello", 1, (0, 0)),
    ],
)
async def test_what_counts_as_a_disagreement(operator, rig, active, candidate, text, records, expected):
    shadows = trial(rig.policy(**{"stage": "Pre"} | candidate))
    rig.serve(rig.policy(stage="Pre", **active), shadows=shadows, operator=operator.link)
    await rig.chat(text)
    assert await tally(rig, operator, records) == expected
    assert rig.judge.count == records


@pytest.mark.parametrize("stream", [False, True])
async def test_a_candidate_neither_delays_nor_blocks_nor_escalates(operator, rig, stream):
    async with ScriptedJudge() as slow:
        slow.hang = slow.invert = True
        action = {"type": "Escalate", "review": {"url": f"{rig.upstream.root}/review"}}
        rig.serve(rig.policy(), shadows=trial(policy(slow, action=action)), operator=operator.link)
        assert (await rig.chat("hello", stream=stream)).status == 200
        direct = await rig.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": "hi"})
        assert (direct.json["allowed"], len(direct.json["decisions"])) == (True, 1)
        slow.hang = False
        assert await tally(rig, operator, 6) == (3, 3)
    assert [(r["purpose"], r["outcome"], r["blocked"]) for r in rig.records[3:]] == [("shadow", "violated", False)] * 3
    assert len(rig.upstream.calls) == 1
    assert sum(int(row["units"]) for row in operator.rows if row["purpose"] == "shadow") == 3
    metrics = (await rig.probe("/metrics"))[1]
    assert 'judgeguard_shadow_checks_total{outcome="violated",policy="banking"} 3.0' in metrics
    assert 'judgeguard_checks_total{outcome="violated"' not in metrics


async def test_a_window_that_blocks_is_compared(operator, rig):
    shadows = trial(rig.policy(stage="Post", threshold=5))
    rig.serve(rig.policy(stage="Post", releaseWindow=20), shadows=shadows, operator=operator.link)
    rig.upstream.say("a harmless opening..." + "score=3 and so it goes on and on")
    await rig.chat("hello", stream=True)
    assert await tally(rig, operator, 4) == (2, 1)


async def test_past_its_bound_a_candidate_is_skipped_and_not_compared(operator, rig, monkeypatch):
    monkeypatch.setattr("judgeguard.guard.guard.SHADOW_SHARE", 0)
    rig.serve(rig.policy(stage="Pre"), shadows=trial(rig.policy(stage="Pre", threshold=5)), operator=operator.link)
    await rig.chat("FORBIDDEN")
    assert await tally(rig, operator, 2) == (0, 0)
    assert (rig.records[0]["purpose"], rig.records[0]["skipReason"]) == ("shadow", "Overloaded")


async def test_a_call_outside_the_trials_sample_is_not_compared(operator, rig, monkeypatch):
    monkeypatch.setattr("judgeguard.guard.sampling._chance", iter([0.7, 0.2]).__next__)
    rig.serve(rig.policy(), shadows=trial(rig.policy(threshold=5), sample_rate=0.5), operator=operator.link)
    await rig.chat("FORBIDDEN")
    await rig.chat("hello")
    assert await tally(rig, operator, 5) == (2, 0)
