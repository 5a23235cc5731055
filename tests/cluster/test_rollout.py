"""From `kubectl apply` to a sidecar that enforces, and back out again."""

import json

import openai
import pytest

from tests.cluster.team import ask, client, job, pod, workload
from tests.cluster.traffic import Traffic
from tests.support import manifests
from tests.support.kubectl import condition, eventually
from tests.support.scripted_upstream import DEFAULT


def test_keys_stay_in_the_sidecar_and_status_shows_the_cost(team):
    binding = team.binding(credentialsSecretRef={"name": "keys"})
    binding["spec"]["upstreams"][0]["credentialKey"] = "MODEL_KEY"
    policy = team.policy(marks={"cases": {"configMapRef": {"name": "cases"}}})
    # In the worst order: each waits, with a reason, for the next.
    team.apply(binding, workload())
    team.wait("judgebinding/agent", "PolicyNotFound")
    team.apply(team.model(credentialKey="JUDGE_KEY"), policy)
    team.wait("judgebinding/agent", "CasesNotFound")
    cases = manifests.config_map("cases", {"cases.jsonl": "\n".join(map(json.dumps, manifests.CASES))})
    team.apply(manifests.secret("keys", {"MODEL_KEY": "model-key", "JUDGE_KEY": "judge-key"}), cases)
    team.kubectl("rollout", "restart", "deployment/agent")
    team.wait("judgebinding/agent", "Active")
    (agent,) = team.agents()

    assert ask(agent, "Where is my card?") == DEFAULT
    team.upstream.say("Here is something FORBIDDEN.")
    with client(agent) as sdk, pytest.raises(openai.APIError) as blocked:
        list(sdk.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}], stream=True))
    assert blocked.value.code == "judge_blocked"

    assert {call["headers"]["authorization"] for call in team.upstream.calls} == {"Bearer model-key"}
    assert {call["auth"] for call in team.judge.calls} == {"Bearer judge-key"}
    (container,) = agent["spec"]["containers"]
    assert {"name": "OPENAI_API_KEY", "value": "held-by-judgeguard"} in container["env"]
    assert not [mount for mount in container["volumeMounts"] if mount["name"].startswith("judgeguard")]

    eventually(lambda: team.status()["usage"]["checks"] == 4)
    eventually(lambda: team.status()["pods"] == {"selected": 1, "guarded": 1, "onActiveDigest": 1, "outdated": 0})
    assert team.status()["usage"]["units"] == 0.8
    shown = team.judgeguard("status")
    assert shown.returncode == 0, shown.stderr
    assert "0.8 units, 4 checks (1 violated" in shown.stdout
    (reported,) = json.loads(team.judgeguard("status", "-o", "json").stdout)["bindings"]
    offline = team.run(
        "judgeguard",
        "validate",
        "-f",
        "-",
        "-o",
        "json",
        stdin=f"{json.dumps(team.model())}\n---\n{json.dumps(policy)}",
    )
    assert reported["policies"][0]["activeDigest"] == json.loads(offline.stdout)["policies"][0]["digest"]


def test_a_new_revision_reaches_running_pods_with_no_restart_and_no_dropped_request(team):
    first = team.guard(workload())
    (agent,) = team.agents()
    with Traffic(team, [agent]) as traffic:
        assert ask(agent, "About mortgages") == DEFAULT
        team.apply(team.policy(rule=manifests.RULE + " flag:mortgages"))
        eventually(lambda: team.state()["activeDigest"] != first)
        # Well under the minute that the kubelet would take by itself.
        eventually(lambda: ask(agent, "About mortgages") == "judge_blocked", timeout=30)

    traffic.assert_undisturbed()
    (after,) = team.agents()
    assert after["metadata"]["uid"] == agent["metadata"]["uid"]
    assert after["status"]["initContainerStatuses"][0]["restartCount"] == 0
    assert team.state()["history"][0]["digest"] == first


def test_workloads_are_rolled_into_the_sidecar_and_out_of_it(team):
    team.apply(workload(), workload("StatefulSet", "ordered", serviceName="none"), workload("DaemonSet", "everywhere"))
    before = [agent["metadata"]["uid"] for agent in team.agents(3, guarded=False)]

    team.guard(binding={"rollout": {"restartWorkloads": False}})
    binding = team.wait("judgebinding/agent", "UnguardedPods", "PodsGuarded")
    assert "restartWorkloads is off" in condition(binding, "PodsGuarded")["message"]
    assert [agent["metadata"]["uid"] for agent in team.agents(3, guarded=False)] == before

    team.apply(team.binding())
    assert [ask(agent, "FORBIDDEN") for agent in team.agents(3)] == ["judge_blocked"] * 3

    team.kubectl("delete", "judgebinding/agent")
    team.agents(3, guarded=False)
    assert team.get("deployment/agent")["metadata"]["generation"] == 3
    eventually(lambda: "judgeguard-sidecar-agent" not in team.kubectl("get", "configmaps"))


def test_a_policy_with_no_judge_masks_a_card_number(team):
    card = "4111 1111 1111 1111"
    team.apply(
        manifests.detecting(action={"type": "Mask"}, evaluation=None),
        team.binding(rollout={"requireEvaluation": False}, audit={"content": "Full"}),
    )
    team.wait("judgebinding/agent", "Active")
    team.apply(pod())
    (agent,) = team.agents()

    team.upstream.say(f"I have blocked {card}.")
    assert ask(agent, f"I lost {card}.") == "I have blocked [CreditCard]."

    (call,) = team.upstream.calls
    assert json.loads(call["body"])["messages"] == [{"role": "user", "content": "I lost [CreditCard]."}]
    records = eventually(lambda: len(found := team.records(agent)) == 2 and found)
    assert [(record["content"], record["matches"], record["units"]) for record in records] == [
        ("I lost [CreditCard].", {"CreditCard": 1}, 0),
        ("I have blocked [CreditCard].", {"CreditCard": 1}, 0),
    ]


def test_a_job_finishes_and_its_usage_is_counted(team):
    team.guard()
    team.apply(job("assert [ask('My balance?'), ask('FORBIDDEN')] == [200, 400]"))

    eventually(lambda: condition(team.get("job/once"), "Complete"))

    assert (team.status()["usage"]["checks"], team.status()["usage"]["units"]) == (3, 0.6)


def test_an_active_revision_that_is_deleted_is_made_again_though_its_policy_has_moved_on(team):
    digest = team.guard()
    name = "configmap/judgeguard-sidecar-agent"
    data = team.get(name)["data"]

    team.apply(team.policy(rule="INVERTED"))
    team.wait("judgebinding/agent", "EvaluationFailed")
    team.kubectl("delete", "judgerevisions", "--all", "--wait=false")
    eventually(lambda: digest in [revision["spec"]["digest"] for revision in team.items("judgerevisions")])
    assert team.get(name)["data"] == data
