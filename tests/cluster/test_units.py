"""The ledger and budgets, with three replicas, short Jobs and an operator that dies."""

import json
import subprocess
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from tests.cluster.team import ask, job, workload
from tests.cluster.traffic import kill_leader, operator_is_whole
from tests.support.kubectl import condition, eventually
from tests.support.scripted_upstream import DEFAULT

UNGATED = {"rollout": {"requireEvaluation": False}}
PER_CHECK = Decimal("0.2")


class Logs:
    """Follows sidecars' logs, which go with their pods."""

    def __init__(self, team):
        self.team, self.followers = team, []

    def follow(self, pods):
        for pod in pods:
            command = ["kubectl", "-n", self.team.name, "logs", "-f", pod["metadata"]["name"], "-c", "judgeguard"]
            self.followers.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return pods

    def records(self):
        lines = [line for follower in self.followers for line in follower.communicate(timeout=60)[0].splitlines()]
        return [json.loads(line, parse_float=Decimal) for line in lines if line.startswith("{")]


def converse(agents, round):
    for number, agent in enumerate(agents):
        for text in (f"Card {round} {number}", f"Card {round} {number}", f"FORBIDDEN {round}", f"JUDGE_ERROR {round}"):
            ask(agent, text)


def short_jobs(team, name, script):
    team.apply(job(script, name, completions=2, parallelism=2))
    eventually(lambda: condition(team.get(f"job/{name}"), "Complete"))
    return team.items("pods", f"job-name={name}")


def roll(team):
    team.kubectl("rollout", "restart", "deployment/agent")
    team.kubectl("rollout", "status", "deployment/agent")
    return team.agents(3)


@pytest.mark.disruptive
def test_status_the_records_and_the_judge_agree_exactly(team):
    team.guard(workload(replicas=3), policy={"evaluation": None}, binding=UNGATED)
    logs = Logs(team)
    agents = logs.follow(team.agents(3))

    converse(agents, 1)
    kill_leader()
    converse(agents, 2)
    logs.follow(short_jobs(team, "short", "ask('Card ' + os.environ['HOSTNAME']); ask('FORBIDDEN')"))
    converse(agents, 3)
    converse(logs.follow(roll(team)), 4)
    team.kubectl("delete", "deployment/agent")
    records = logs.records()
    operator_is_whole()

    eventually(lambda: team.status()["usage"]["checks"] >= len(records), timeout=60)
    usage = team.status()["usage"]
    totals = {name: sum(Decimal(row[name]) for row in usage["breakdown"]) for name in ("calls", "units", "inputTokens")}
    assert usage["checks"] == len(records) == 4 * 3 * 6 + 2 * 3
    assert totals["calls"] == sum(record["calls"] for record in records) == team.judge.count
    assert totals["units"] == sum(record["units"] for record in records) == team.judge.count * PER_CHECK
    assert totals["inputTokens"] == team.judge.report()["inputTokens"]
    assert usage["units"] == float(totals["units"])
    assert usage["agent"]["calls"] == len(team.upstream.calls)


def spend(agents, round):
    """Asks all the agents in turn until each of them refuses."""
    for number in range(500):
        answers = {ask(agent, f"Card {round} {number} {index}") for index, agent in enumerate(agents)}
        if answers == {"judge_budget_exhausted"}:
            return
    raise AssertionError("the budget was never spent")


@pytest.mark.disruptive
@pytest.mark.timeout(700)
def test_a_budget_holds_within_its_bound_and_recovers(team):
    # A period ends at a time of day. It is put far off at first, and at the end just ahead.
    eventually(lambda: datetime.now(UTC).strftime("%H:%M") < "23:54", timeout=400, interval=5)
    budget = {"units": 6, "period": "Daily", "startsAt": "23:59"}
    policy = {"evaluation": None, "stage": "Pre"}
    team.guard(workload(replicas=3), policy=policy, binding=UNGATED | {"budget": budget})

    def within_bound(units):
        # Three sidecars at a time, each with 1% of the budget unreported and one call in flight.
        assert units <= team.judge.count * PER_CHECK <= units + 3 * (Decimal(units) / 100 + PER_CHECK)

    short_jobs(team, "short", "ask('Card ' + os.environ['HOSTNAME'])")
    assert [ask(agent, f"Card {n}") for n, agent in enumerate(team.agents(3))] == [DEFAULT] * 3
    agents = roll(team)
    kill_leader()
    # Until another replica leads, each sidecar stops at its own share. The rest can be spent after that.
    eventually(lambda: spend(agents, time.monotonic()) or team.judge.count * PER_CHECK >= 6, timeout=60)
    within_bound(6)
    operator_is_whole()
    team.wait("judgebinding/agent", "BudgetExhausted", "BudgetExhausted")

    team.apply(team.binding(**UNGATED, budget=budget | {"units": 7}))
    team.wait("judgebinding/agent", "BudgetNearlySpent", "BudgetExhausted")
    assert eventually(lambda: team.events("BudgetNearlySpent"))[0]["type"] == "Warning"
    eventually(lambda: ask(agents[0], "After the raise") == DEFAULT, timeout=30)
    spend(agents, 2)
    within_bound(7)
    spent = team.judge.count * PER_CHECK

    end = (datetime.now(UTC) + timedelta(seconds=60)).strftime("%H:%M")
    team.apply(team.binding(**UNGATED, budget=budget | {"units": 7, "startsAt": end}))
    team.wait("judgebinding/agent", "WithinBudget", "BudgetExhausted", interval=2)
    eventually(lambda: team.status()["pods"]["onActiveDigest"] == 3)
    assert [ask(agent, f"A new day {n}") for n, agent in enumerate(agents)] == [DEFAULT] * 3
    assert team.status()["usage"]["history"][0]["units"] == float(spent)


def test_with_allow_a_spent_budget_lets_traffic_through_as_skipped(team):
    budget = {"units": 0.2, "period": "Monthly", "onExhausted": "Allow"}
    team.guard(workload(), policy={"evaluation": None, "stage": "Pre"}, binding=UNGATED | {"budget": budget})
    (agent,) = team.agents()

    assert [ask(agent, "FORBIDDEN once"), ask(agent, "FORBIDDEN twice")] == ["judge_blocked", DEFAULT]

    team.wait("judgebinding/agent", "BudgetExhausted", "BudgetExhausted")
    assert [record["outcome"] for record in team.records(agent)] == ["violated", "skipped"]
    assert team.name in team.judgeguard("usage", "-o", "csv").stdout
