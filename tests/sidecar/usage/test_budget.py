import asyncio
from datetime import UTC, datetime
from types import SimpleNamespace

import anthropic
import openai
import pytest

from judgeguard.api.spec.budget import Budget
from judgeguard.protocol.sidecar_config import ShadowTrial
from judgeguard.sidecar.usage import allowance, reporter
from tests.support.scripted_upstream import frame
from tests.support.sidecar_rig import eventually, user

DAY = "2030-01-05"
SPENT = 429, "judge_budget_exhausted"


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=datetime(2030, 1, 5, 12, tzinfo=UTC))
    monkeypatch.setattr("judgeguard.clock.now", lambda: clock.now)
    return clock


@pytest.fixture
def operator(operator, monkeypatch):
    monkeypatch.setattr(reporter, "USAGE_INTERVAL", 3600)
    monkeypatch.setattr(allowance, "LONGEST_WAIT", 3600)
    operator.period = DAY
    return operator


async def statuses(rig, count):
    start = len(rig.records)
    return [(await rig.chat(f"message {start + number}")).status for number in range(count)]


async def left(rig):
    lines = (await rig.probe("/metrics"))[1].splitlines()
    return next((float(line.split()[1]) for line in lines if line.startswith("judgeguard_budget_left_units")), None)


async def test_an_admitted_call_gets_its_post_check_and_the_next_is_refused(rig):
    assert await left(rig) is None
    rig.serve(rig.policy(), budget=Budget(units=1))
    assert await left(rig) == 1
    assert await statuses(rig, 2) == [200, 429]
    assert [(r["stage"], r["outcome"], r.get("skipReason"), r["blocked"]) for r in rig.records] == [
        ("Pre", "passed", None, False),
        ("Post", "passed", None, False),
        ("Pre", "skipped", "BudgetExhausted", True),
    ]
    assert (rig.judge.count, len(rig.upstream.calls), await left(rig)) == (2, 1, 0)


@pytest.mark.parametrize("fields", [{}, {"stage": "Post"}, {"scopes": ["Tool"]}, {"sampleRate": 0.0001}])
async def test_the_sdks_raise_a_rate_limit_error_and_do_not_retry(rig, fields):
    rig.serve(rig.policy(**fields), budget=Budget(units=0))
    async with openai.AsyncOpenAI(base_url=f"{rig.url}/openai", api_key="k") as client:
        with pytest.raises(openai.RateLimitError) as raised:
            await client.responses.create(model="m", input="hello", stream=True)
    assert raised.value.code == "judge_budget_exhausted"
    async with anthropic.AsyncAnthropic(base_url=f"{rig.url}/anthropic", api_key="k") as client:
        with pytest.raises(anthropic.RateLimitError) as raised:
            await client.messages.create(model="m", max_tokens=9, messages=[user("hello")])
    assert raised.value.body["error"]["type"] == "rate_limit_error"
    assert [record["skipReason"] for record in rig.records] == ["BudgetExhausted"] * 2
    assert (rig.judge.count, rig.upstream.calls) == (0, [])


async def test_direct_checks_and_tools_are_refused_in_their_own_shapes(rig):
    rig.serve(rig.policy(scopes=["Tool"], stage="Post"), budget=Budget(units=0))
    answer = await rig.send("/v1/check", {"scope": "Tool", "stage": "Post", "content": "hello"})
    assert (answer.refusal, answer.json["allowed"], len(answer.json["decisions"])) == (SPENT, False, 1)
    answer = await rig.send("/tools", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay"}})
    assert answer.json["result"]["isError"]
    assert answer.json["result"]["_meta"] == {"judgeguard.dev/code": "judge_budget_exhausted"}
    assert (rig.judge.count, rig.upstream.calls) == (0, [])


@pytest.mark.parametrize(("on_exhausted", "action"), [("Allow", "Block"), ("Block", "Log")])
@pytest.mark.parametrize("stream", [False, True])
async def test_traffic_that_goes_on_is_recorded_as_skipped(rig, on_exhausted, action, stream):
    trial = ShadowTrial(id="t", policy=rig.policy(threshold=5))
    rig.serve(rig.policy(action={"type": action}), budget=Budget(units=0, on_exhausted=on_exhausted), shadows=[trial])
    assert (await rig.chat("FORBIDDEN", stream=stream)).status == 200
    assert [(r["outcome"], r["skipReason"], r["blocked"]) for r in await rig.recorded(2)] == [
        ("skipped", "BudgetExhausted", False)
    ] * 2
    assert rig.judge.count == 0


async def test_a_candidate_spends_the_same_budget(rig):
    trial = ShadowTrial(id="t", policy=rig.policy(stage="Pre", threshold=5))
    rig.serve(rig.policy(stage="Pre"), budget=Budget(units=2), shadows=[trial])
    await rig.chat("hello")
    await rig.recorded(2)
    assert (await rig.chat("again")).refusal == SPENT


async def test_a_higher_budget_or_the_next_period_recovers_at_once(rig, clock):
    policy = rig.policy(stage="Pre")
    rig.serve(policy, budget=Budget(units=1, starts_at="06:00"))
    assert await statuses(rig, 2) == [200, 429]
    rig.serve(policy, budget=Budget(units=2, starts_at="06:00"))
    assert await statuses(rig, 2) == [200, 429]
    rig.serve(policy, budget=Budget(units=9, starts_at="06:00"), spent_period=DAY)
    clock.now = datetime(2030, 1, 6, 5, 59, tzinfo=UTC)
    assert await statuses(rig, 1) == [429]
    clock.now = datetime(2030, 1, 6, 6, tzinfo=UTC)
    assert await statuses(rig, 1) == [200]


async def test_new_calls_wait_for_the_first_receipt_and_after_each_step(operator, rig):
    operator.answering.clear()
    rig.serve(rig.policy(stage="Pre"), budget=Budget(units=200), operator=operator.link)
    first = asyncio.create_task(rig.chat("first"))
    await eventually(lambda: operator.reports and rig.sidecar._proxy.load.calls)
    assert rig.judge.count == 0
    operator.answering.set()
    assert (await first).status == 200

    operator.answering.clear()
    assert await statuses(rig, 1) == [200]
    await eventually(lambda: operator.rows)
    held = asyncio.create_task(rig.chat("held"))
    await eventually(lambda: rig.sidecar._proxy.load.calls)
    assert [report["sequence"] for report in operator.reports] == [1, 2]
    operator.others = 198
    operator.answering.set()
    assert (await held).refusal == SPENT
    assert rig.judge.count == 2


async def test_a_log_policy_waits_for_the_receipt_without_holding_the_call(operator, rig):
    operator.answering.clear()
    rig.serve(rig.policy(stage="Pre", action={"type": "Log"}), budget=Budget(units=9), operator=operator.link)
    assert ((await rig.chat("hello")).status, rig.judge.count) == (200, 0)
    operator.answering.set()
    assert (await rig.recorded(1))[0]["outcome"] == "passed"


@pytest.mark.parametrize("absence", ["failing", "silent"])
async def test_with_the_operator_away_it_spends_its_share(operator, rig, monkeypatch, absence):
    operator.others, operator.sidecars = 4, 3
    rig.serve(rig.policy(stage="Pre"), budget=Budget(units=13), operator=operator.link)
    await eventually(lambda: rig.sidecar._reporter.allowance.left() == 9)
    if absence == "failing":
        operator.status = 503
    else:
        monkeypatch.setattr(allowance, "LONGEST_WAIT", 0.01)
        operator.answering.clear()
    assert await statuses(rig, 4) == [200, 200, 200, 429]
    operator.status = 200
    operator.answering.set()
    await eventually(lambda: rig.sidecar._reporter.allowance.left() == 6)
    assert await statuses(rig, 1) == [200]


async def test_usage_is_counted_on_the_budgets_day(operator, rig):
    operator.period = "2030-01-04"
    rig.serve(rig.policy(stage="Pre"), budget=Budget(units=9, starts_at="13:00"), operator=operator.link)
    await rig.chat("hello")
    await eventually(lambda: operator.rows)
    assert {report["day"] for report in operator.reports} == {"2030-01-04"}


@pytest.mark.parametrize("budget", [Budget(units=9, on_exhausted="Allow"), None], ids=["raised", "removed"])
async def test_a_tool_servers_own_stream_is_judged_again_once_there_is_budget(rig, budget):
    policy, recovered = rig.policy(scopes=["Tool"]), asyncio.Event()
    result = frame({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "FORBIDDEN"}]}})
    rig.serve(policy, budget=Budget(units=0, on_exhausted="Allow"))
    rig.upstream.queue.append([result, recovered, result])
    async with rig.open("/tools", None, "GET") as response:
        await response.content.readuntil(result)
        rig.serve(policy, budget=budget)
        recovered.set()
        assert b"FORBIDDEN" not in await response.read()
    assert [record["outcome"] for record in rig.records] == ["skipped", "violated"]
