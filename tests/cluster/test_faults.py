"""Faults around one team's pods, under steady traffic. Each must end well with no help."""

import asyncio
import itertools

import openai
import pytest

from tests.cluster.team import ask, client, workload
from tests.cluster.traffic import Traffic, assert_at_rest
from tests.support import manifests
from tests.support.kubectl import condition, eventually
from tests.support.scripted_upstream import DEFAULT, Reply, chat_frames

UNGATED = {"rollout": {"requireEvaluation": False}}
MESSAGES = [{"role": "user", "content": "Where is my card?"}]


def test_a_judge_that_misbehaves_lets_nothing_through(team):
    policy = {"evaluation": None, "judge": {"timeout": "2s"}}
    team.apply(team.model(expectedModel="scripted"), team.policy(**policy), team.binding(**UNGATED), workload())
    troubles = [
        ({"delay": 5}, "JudgeUnavailable"),
        ({"status": 429, "retry_after": 5}, "JudgeUnavailable"),
        ({"status": 500}, None),
        ({"garbage": True}, None),
        ({"model": "cheaper"}, "UnexpectedModel"),
    ]
    with Traffic(team, team.agents()) as traffic:
        for trouble, reason in troubles:
            traffic.until(DEFAULT)
            healthy = {name: getattr(team.judge, name) for name in trouble}
            vars(team.judge).update(trouble)
            traffic.until("judge_unavailable", more=1)
            if reason:
                team.wait("judgebinding/agent", reason, "SidecarsHealthy")
            vars(team.judge).update(healthy)
        traffic.until(DEFAULT)
        with team.servers.without_judge():
            traffic.until("judge_unavailable", more=1)
            team.wait("judgebinding/agent", "JudgeUnavailable", "SidecarsHealthy")
        traffic.until(DEFAULT)

    traffic.assert_nothing_got_through()
    team.wait("judgebinding/agent", "NoProblems", "SidecarsHealthy")
    assert_at_rest(team)


def test_a_stream_that_breaks_is_an_error_and_one_in_flight_outlives_its_pod(team):
    team.guard(workload(), policy={"evaluation": None}, binding=UNGATED)
    (agent,) = team.agents()

    team.upstream.queue.append([*chat_frames(Reply("A FORBIDDEN start"))[:-2], None])
    seen = []
    with client(agent) as sdk, pytest.raises(openai.APIError):
        seen.extend(sdk.chat.completions.create(model="m", messages=MESSAGES, stream=True))
    assert not seen

    frames, go_on = chat_frames(Reply(DEFAULT)), asyncio.Event()
    team.upstream.queue.append([*frames[:3], go_on, *frames[3:]])
    with client(agent) as sdk:
        stream = sdk.chat.completions.create(model="m", messages=MESSAGES, stream=True)
        team.kubectl("delete", "pod", agent["metadata"]["name"], "--wait=false")
        eventually(lambda: team.events("Killing"))
        team.servers.call(go_on.set)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == DEFAULT

    eventually(lambda: ("Post", 1) in [(row["stage"], row["calls"]) for row in team.status()["usage"]["breakdown"]])
    assert ask(team.agents()[0], "FORBIDDEN") == "judge_blocked"


def test_what_the_operator_owns_can_be_deleted_or_corrupted_under_traffic(team):
    digest = team.guard(workload())
    name = "configmap/judgeguard-sidecar-agent"
    data = team.get(name)["data"]
    harms = [
        lambda: team.patch(name, {"data": {"config.json": "not JSON"}}),
        lambda: team.patch(name, {"data": {"config.json": "{}"}, "immutable": True}),
        lambda: team.kubectl("delete", "configmaps,jobs", "-l", "judgeguard.dev/managed", "--wait=false"),
        lambda: team.kubectl("delete", "judgerevisions", "--all", "--wait=false"),
    ]
    with Traffic(team, team.agents()) as traffic:
        for harm in harms:
            harm()
            eventually(lambda: team.get(name)["data"] == data)
            traffic.until(DEFAULT)
        eventually(lambda: team.items("judgerevisions")[0]["status"]["evaluation"]["phase"] == "Passed")

    traffic.assert_undisturbed()
    assert team.wait("judgebinding/agent", "Active")["status"]["policies"][0]["activeDigest"] == digest
    assert_at_rest(team)


@pytest.mark.slow
def test_a_rotated_secret_is_used_without_a_restart(team):
    team.apply(manifests.secret("keys", {"KEY": "old"}), team.model(credentialKey="KEY"), team.policy(evaluation=None))
    team.apply(team.binding(**UNGATED, credentialsSecretRef={"name": "keys"}), workload())
    agents = team.agents()
    with Traffic(team, agents, pause=1) as traffic:
        traffic.until(DEFAULT)
        team.apply(manifests.secret("keys", {"KEY": "new"}))
        eventually(lambda: team.judge.calls[-1]["auth"] == "Bearer new", timeout=180)

    traffic.assert_undisturbed()
    assert [key for key, _ in itertools.groupby(call["auth"] for call in team.judge.calls)] == [
        "Bearer old",
        "Bearer new",
    ]


def test_a_namespace_can_be_deleted_with_everything_in_it(team):
    team.guard(workload())
    with Traffic(team, team.agents()) as traffic:
        traffic.until(DEFAULT)
        team.judge.delay = 1
        team.apply(team.policy(rule=manifests.RULE + " Truly."))
        team.kubectl("delete", "namespace", team.name, "--wait=false")

    traffic.assert_nothing_got_through()
    eventually(lambda: team.name not in team.kubectl("get", "namespaces"), interval=1)
    assert eventually(lambda: team.get(f"judgemodel/{team.name}")["status"]["usedBy"] == [])


def test_one_broken_binding_holds_up_no_other(team):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}}
    team.apply(quota | {"spec": {"hard": {"count/jobs.batch": "0"}}})
    eventually(lambda: team.get("resourcequota/none")["status"]["used"])
    team.apply(team.model(), team.policy(name="stuck"), team.binding(name="broken", policies=[{"name": "stuck"}]))
    assert "exceeded quota" in condition(team.wait("judgebinding/broken", "RequestRefused"))["message"]

    team.guard(policy={"evaluation": None}, binding=UNGATED)
    assert_at_rest(team)

    team.kubectl("delete", "resourcequota/none")
    team.wait("judgebinding/broken", "Active")
