"""Faults of the operator and the API server. Each disturbs the whole cluster."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.cluster.team import SYSTEM, ask, has_sidecar, pod, workload
from tests.cluster.test_admission import UNGATED, dry_run
from tests.cluster.traffic import (
    Background,
    Traffic,
    assert_at_rest,
    kill_leader,
    leader,
    operator_is_whole,
    rolled_out,
)
from tests.support import manifests
from tests.support.kubectl import Refused, eventually
from tests.support.scripted_upstream import DEFAULT

pytestmark = [pytest.mark.disruptive, pytest.mark.slow]
ROOT = Path(__file__).parents[2]


class Admissions(Background):
    """Asks for one pod after another."""

    def __init__(self, team):
        self.team, self.results = team, []

    def _run(self):
        while not self._done.wait(0.1):
            try:
                self.results.append(has_sidecar(dry_run(self.team, pod("probe"))))
            except Refused as error:
                self.results.append(str(error))


def test_deleting_the_leader_and_a_rolling_restart_refuse_no_pod_and_lose_no_usage(team):
    team.guard(workload(), **UNGATED)
    with Traffic(team, team.agents()) as traffic, Admissions(team) as admissions:
        first = leader()["metadata"]["name"]
        SYSTEM.kubectl("delete", "pod", first)
        assert leader()["metadata"]["name"] != first
        SYSTEM.kubectl("rollout", "restart", "deployment/judgeguard")
        rolled_out()
        operator_is_whole()

    assert set(admissions.results) == {True}
    traffic.assert_undisturbed()
    eventually(lambda: sum(row["calls"] for row in team.status()["usage"]["breakdown"]) == team.judge.count)


def test_the_api_server_restarts(team):
    first = team.guard(workload())
    with Traffic(team, team.agents()) as traffic:
        traffic.until(DEFAULT)
        subprocess.run([ROOT / "hack/cluster", "restart-apiserver"], check=True)
        eventually(lambda: team.apply(team.policy(rule=manifests.RULE + " Truly.")))
        eventually(lambda: team.state()["activeDigest"] != first and team.status()["pods"]["onActiveDigest"] == 1)

    traffic.assert_undisturbed()
    assert_at_rest(team)
    eventually(lambda: sum(row["calls"] for row in team.status()["usage"]["breakdown"]) == team.judge.count)


def watch_ports(address):
    """The connections on which the pod has asked the API server nothing for a while: its watches."""
    listing = subprocess.check_output(["ss", "-HOtni", "state", "established", "sport", ":6443"], text=True)
    found = re.findall(rf"{re.escape(address)}\]?:(\d+) .*lastrcv:(\d+)", listing)
    return [port for port, idle in found if int(idle) > 16_000]


def test_a_judge_that_is_deleted_while_the_watches_are_cut_is_withdrawn(team):
    team.guard(workload(), **UNGATED)
    agents, address = team.agents(), leader()["status"]["podIP"]
    ports = eventually(lambda: len(ports := watch_ports(address)) >= 10 and ports, interval=2)
    rules = [["INPUT", "-s", address, "-p", "tcp", "--sport", port, "-j", "DROP"] for port in ports]
    rules += [["OUTPUT", "-d", address, "-p", "tcp", "--dport", port, "-j", "DROP"] for port in ports]
    for rule in rules:
        subprocess.run(["iptables", "-I", *rule], check=True)
    try:
        with Traffic(team, agents) as traffic:
            traffic.until(DEFAULT)
            team.kubectl("delete", f"judgemodel/{team.name}")
            eventually(lambda: traffic.good["judge_unavailable"], timeout=30)
            calls = team.judge.count
            traffic.until("judge_unavailable", more=5)
    finally:
        for rule in rules:
            subprocess.run(["iptables", "-D", *rule], check=True)

    assert team.judge.count == calls
    traffic.assert_nothing_got_through()
    team.wait("judgebinding/agent", "ModelNotFound")


def test_the_operator_is_killed_at_each_step_of_a_rollout(team):
    first = team.guard(workload())
    team.apply(team.binding(rollout={"requiredApprovals": 1}))
    (agent,) = team.agents()

    def kill_and_wait():
        killed = kill_leader()
        eventually(lambda: leader()["metadata"]["name"] != killed)

    with Traffic(team, [agent], pause=0.5) as traffic:
        team.judge.tenants["held"].hang = True
        held = team.model(f"{team.name}-held", endpoint=team.model()["spec"]["endpoint"].replace("/v1", "/held/v1"))
        team.apply(held, team.policy(model=f"{team.name}-held", judge={"timeout": "5m"}))
        kill_and_wait()  # while it resolves
        eventually(lambda: team.judge.tenants["held"].count)
        kill_and_wait()  # while the Job runs
        team.judge.tenants["held"].hang = False
        eventually(
            lambda: [name for name in team.kubectl("get", "configmaps").split() if "shard" in name][1:], interval=0.1
        )
        kill_and_wait()  # as the results arrive
        eventually(lambda: team.state()["gate"] == "Approval")
        assert team.state()["activeDigest"] == first
        team.grant("judgeguard-approver", "approver").apply(team.approval(team.state()["candidateDigest"]))
        kill_and_wait()  # as it activates
        team.wait("judgebinding/agent", "Active")
        eventually(lambda: team.status()["pods"]["onActiveDigest"] == 1)

    traffic.assert_undisturbed()
    assert [revision["status"]["evaluation"]["attempt"] for revision in team.items("judgerevisions")] == [1, 1]
    assert len(team.items("jobs")) == 2
    assert ask(agent, "FORBIDDEN") == "judge_blocked"
    assert team.records(agent)[-1]["digest"] == team.state()["activeDigest"] != first
    assert_at_rest(team)
