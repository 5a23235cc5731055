"""With `judgeHistory`, judge calls and records follow what is new."""

import sys

import pytest

from judgeguard.guard import history, tool_results
from judgeguard.guard.checks import CHECKS_A_POLICY
from judgeguard.guard.history import HISTORY_BLOCK, JudgedHistory
from judgeguard.guard.plan import Plan
from judgeguard.guard.refusal_texts import EARLIER_MESSAGE
from judgeguard.judge.cache import AnswerCache
from judgeguard.protocol.sidecar_config import ShadowTrial
from judgeguard.wire.conversation import Conversation, Part, Turn
from tests.support.sidecar_rig import assistant, configuration, user

EVERYWHERE = {"scopes": ["Llm", "Tool"], "judgeHistory": True}


def step(name, size=900):
    call = {"id": name, "type": "function", "function": {"name": "look", "arguments": f'{{"for": "{name}"}}'}}
    result = f"result {name} ".ljust(size, ".")
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": name, "content": result}]


def exchange(name, size=900):
    return [assistant(f"answer {name} ".ljust(size, ".")), user(f"question {name}")]


async def cost(rig, turns):
    """The judge calls and records of a request that passes."""
    calls, start = rig.judge.count, rig.output.stat().st_size
    assert (await rig.chat(*turns)).status == 200
    with rig.output.open() as records:
        records.seek(start)
        return rig.judge.count - calls, len(records.readlines())


@pytest.mark.parametrize("more", [step, exchange])
async def test_conversations_that_take_turns_do_not_depend_on_the_verdict_cache(rig, monkeypatch, more):
    monkeypatch.setattr(AnswerCache, "get", lambda self, key, judge, spend: judge(spend))
    monkeypatch.setattr(tool_results, "REMEMBERED", 16)
    rig.serve(*(rig.policy(name, **EVERYWHERE) for name in "abc"))
    conversations = [[user(f"task {number}")] for number in range(3)]
    for turn in range(12):
        for number, turns in enumerate(conversations):
            turns += more(f"{number}-{turn}", 1500)
            assert max(await cost(rig, turns)) <= 18


async def test_a_thousand_conversations_of_fifty_turns_fit_in_modest_memory(rig):
    # More policies would only set more bits of the same entries.
    policies = Plan(configuration([rig.policy(**EVERYWHERE)], rig.upstream)).policies
    memory = JudgedHistory()

    def unjudged(number):
        turns = []
        for turn in range(50):
            turns.append(Turn("assistant", [Part("call", f"{number} {turn}", "look")]))
            turns.append(Turn("tool", [Part("result", f"{number} {turn}".ljust(2700), "look")]))
        return [check for found in memory.checks(policies, Conversation(turns), turns).values() for check in found]

    for number in range(1000):
        for check in unjudged(number):
            memory.note(check)
    assert [unjudged(number) for number in range(0, 1000, 50)] == [[]] * 20
    assert not memory._older
    assert sys.getsizeof(memory._recent) + sum(map(sys.getsizeof, memory._recent)) < 12 * 2**20


async def test_what_is_in_use_outlasts_what_is_not(rig, monkeypatch):
    monkeypatch.setattr(history, "REMEMBERED", 8)
    rig.guard(scopes=["Tool"], stage="Pre", judgeHistory=True)
    idle, busy = ([user("hi"), *step(name), *exchange(name)] for name in ("idle", "busy"))
    assert [(await cost(rig, turns))[1] for turns in (idle, busy)] == [1, 1]
    for number in range(20):
        await cost(rig, [user("hi"), *step(str(number)), *exchange("")])
        assert await cost(rig, busy) == (0, 0)
    assert (await cost(rig, idle))[1] == 1


async def test_two_thousand_turns_work_on_a_sidecar_that_has_seen_none_of_them(rig):
    rig.guard(**EVERYWHERE)
    turns = [user("task"), *(message for turn in range(2000) for message in step(str(turn), 40))]
    assert (await cost(rig, turns))[0] < CHECKS_A_POLICY
    judged = "\n".join(rig.judged)
    assert all(f"result {turn} " in judged and f'"for": "{turn}"' in judged for turn in range(2000))

    # The latest results were judged as new, and now join the history.
    for name, most in (("more", 12), ("and more", 6)):
        turns += step(name)
        assert max(await cost(rig, turns)) <= most
    turns[1000] |= {"content": "FORBIDDEN"}
    assert (await rig.chat(*turns)).json["error"]["message"].endswith(EARLIER_MESSAGE)


async def test_a_client_that_drops_its_oldest_turns_pays_for_the_ends_alone(rig):
    rig.guard(stage="Pre", judgeHistory=True)
    turns = [message for turn in range(60) for message in exchange(str(turn))]
    await cost(rig, turns)
    for turn in range(60, 70):
        turns = turns[2:] + exchange(str(turn))
        assert max(await cost(rig, turns)) <= 4


async def test_known_turns_in_another_order_are_judged_again(rig):
    rig.guard(stage="Pre", judgeHistory=True)
    one, two, three, last = user("one"), assistant("two"), assistant("three"), assistant("." * HISTORY_BLOCK)
    assert (await cost(rig, [one, two, three, last, "ok"]))[1] == 2
    assert (await cost(rig, [one, two, three, last, "ok"]))[1] == 1
    assert (await cost(rig, [one, three, two, last, "ok"]))[1] == 2


@pytest.mark.parametrize(
    ("said", "status"),
    [
        ("FORBIDDEN", 400),
        ("JUDGE_ERROR", 503),
        ([{"type": "text", "text": "see"}, {"type": "image_url", "image_url": {"url": "x"}}], 400),
    ],
)
async def test_history_that_was_refused_is_refused_again(rig, said, status):
    rig.serve(rig.policy(stage="Pre", judgeHistory=True, onMedia="Block"), blocked_turns="Keep")
    assert [(await rig.chat(user(said), assistant("Yes."), "ok")).status for _ in range(2)] == [status] * 2


async def test_looking_for_the_cause_of_a_block_does_not_pass_its_history(rig):
    rig.guard(stage="Pre", judgeHistory=True)
    turns = [user("hello"), assistant("FORBIDDEN"), user("ok")]
    assert [(await rig.chat(*turns)).status for _ in range(2)] == [400, 400]
    assert not any(record["blocked"] for record in rig.records if "narrows" in record)


async def test_a_logged_violation_in_history_is_recorded_once(rig):
    rig.guard(stage="Pre", judgeHistory=True, action={"type": "Log"})
    turns = [user("FORBIDDEN"), assistant("." * HISTORY_BLOCK)]
    for records, question in ((2, "one"), (3, "two")):
        await rig.chat(*turns, question)
        await rig.recorded(records)
    assert sorted(record["outcome"] for record in rig.records) == ["passed", "passed", "violated"]


async def test_a_new_revision_judges_history_anew_and_a_new_configuration_does_not(rig):
    turns = [user("score=3"), assistant("Yes."), user("ok")]
    lenient = rig.policy(stage="Pre", judgeHistory=True, threshold=5)
    for fields, records in (({}, 2), ({"blocked_turns": "Keep"}, 1)):
        rig.serve(lenient, **fields)
        assert (await cost(rig, turns))[1] == records
    rig.guard(stage="Pre", judgeHistory=True)
    assert (await rig.chat(*turns)).status == 400


async def test_a_policy_that_skips_the_call_leaves_one_record_for_the_history(rig):
    rig.serve(rig.policy(stage="Pre", judgeHistory=True, enabledForEvals=False), traffic="Evaluation")
    assert await cost(rig, [message for turn in range(40) for message in exchange(str(turn))]) == (0, 2)


async def test_a_candidate_is_given_the_history_that_the_active_revision_is(rig):
    active = rig.policy(stage="Pre", judgeHistory=True)
    turns = [user("hello"), assistant("." * HISTORY_BLOCK), user("ok")]
    rig.serve(active)
    await rig.chat(*turns)
    rig.serve(active, shadows=[ShadowTrial(id="t", policy=rig.policy(stage="Pre", judgeHistory=True, threshold=5))])
    await rig.chat(*turns, assistant("Yes."), "more")
    records = (await rig.recorded(6))[2:]
    judged = [{r["contentHash"] for r in records if r["purpose"] == purpose} for purpose in ("enforcement", "shadow")]
    assert (len(records), judged[0]) == (4, judged[1])
