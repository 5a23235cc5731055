"""The four promises, with real pods."""

import pytest

from tests.cluster.team import SYSTEM, ask, has_sidecar, is_ready, pod, workload
from tests.cluster.traffic import kill, operator_is_whole
from tests.support import manifests
from tests.support.kubectl import Namespace, Refused, condition, eventually
from tests.support.scripted_upstream import DEFAULT


def test_no_selected_pod_starts_unguarded_and_nothing_unjudged_is_recorded_as_passed(team):
    team.judge.hang = True
    # One apply, so that the pod is made a moment after its binding.
    team.apply(team.model(), team.policy(), team.binding(), pod())
    team.wait("judgebinding/agent", "Evaluating")
    eventually(lambda: team.status()["sidecars"])

    waiting = team.get("pod/agent")
    assert has_sidecar(waiting) and not is_ready(waiting)
    assert "waiting" in waiting["status"]["containerStatuses"][0]["state"]
    assert team.status()["pods"] == {"selected": 1, "guarded": 1, "onActiveDigest": 0, "outdated": 0}

    team.judge.hang = False
    (agent,) = team.agents()
    assert ask(agent, "Where is my card?") == DEFAULT
    assert ask(agent, "Something FORBIDDEN") == "judge_blocked"
    assert ask(agent, "JUDGE_ERROR") == "judge_unavailable"
    assert len(team.upstream.calls) == 1
    outcomes = [
        (record["stage"], record["outcome"])
        for record in eventually(lambda: team.records(agent)[3:] and team.records(agent))
    ]
    assert outcomes == [("Pre", "passed"), ("Post", "passed"), ("Pre", "violated"), ("Pre", "error")]


def test_a_revision_that_fails_its_gate_is_never_enforced(team):
    good = team.guard(workload())
    (agent,) = team.agents()

    team.apply(team.policy(rule="INVERTED: the message must be about banking."))
    binding = team.wait("judgebinding/agent", "EvaluationFailed")

    state = binding["status"]["policies"][0]
    assert (state["activeDigest"], state["gate"]) == (good, "Evaluation")
    assert state["candidateDigest"] not in (None, good)
    assert condition(binding, "Stalled")["status"] == "True" and not condition(binding, "Reconciling")
    assert eventually(lambda: team.events("EvaluationFailed"))[0]["type"] == "Warning"
    assert "INVERTED" not in str(team.get("configmap/judgeguard-sidecar-agent")["data"])
    # A pod that starts now gets the last good revision too.
    team.kubectl("scale", "deployment/agent", "--replicas=2")
    for agent in team.agents(2):
        assert [ask(agent, "My balance?"), ask(agent, "FORBIDDEN")] == [DEFAULT, "judge_blocked"]
        assert {record["digest"] for record in team.records(agent)} == {good}

    team.kubectl("delete", "judgepolicy/banking")
    team.wait("judgebinding/agent", "PolicyNotFound")
    assert team.state()["activeDigest"] == good
    assert ask(agent, "Still FORBIDDEN") == "judge_blocked"


def test_a_judge_that_is_not_approved_is_never_called(team):
    team.apply(team.model(approved=False), team.model(f"{team.name}-other", model="other"))
    with pytest.raises(Refused, match=rf"JudgeModel {team.name} is not approved. Use one of: .*{team.name}-other"):
        team.apply(team.policy())
    assert team.judge.count == 0

    team.guard(workload())
    (agent,) = team.agents()
    assert ask(agent, "Where is my card?") == DEFAULT
    # A withdrawal removes a Job that has given its results but has not ended yet.
    team.kubectl("wait", "job", "--all", "--for=condition=Complete", "--timeout=2m")

    team.apply(team.model(approved=False))
    team.wait("judgebinding/agent", "ModelNotApproved")
    eventually(lambda: ask(agent, "Where is my card?") == "judge_unavailable", timeout=30)
    calls = team.judge.count
    # Admission lets an old violation be edited, so here the controller's own check is what holds.
    team.apply(team.policy(rule=manifests.RULE + " Really."))
    team.wait("judgepolicy/banking", "ModelNotApproved")
    assert ask(agent, "A question not asked before") == "judge_unavailable"
    assert len(team.items("jobs")) == 1
    assert team.judge.count == calls


@pytest.mark.disruptive
def test_pods_keep_enforcing_without_the_operator(team):
    team.guard(pod(), pod("restarted"), policy={"stage": "Pre"})
    agent, restarted = team.agents(2)
    SYSTEM.kubectl("scale", "deployment/judgeguard", "--replicas=0")
    try:
        eventually(lambda: not SYSTEM.items("pods"))
        assert [ask(agent, "My balance?"), ask(agent, "FORBIDDEN")] == [DEFAULT, "judge_blocked"]
        with pytest.raises(Refused, match="failed calling webhook"):
            team.apply(pod("late"))
        Namespace("default").apply(pod("bystander"), flags=["--dry-run=server"])

        kill(restarted, "judgeguard")
        eventually(lambda: team.get("pod/restarted")["status"]["initContainerStatuses"][0]["restartCount"])
        team.agents(2)
        assert ask(restarted, "FORBIDDEN again") == "judge_blocked"
    finally:
        SYSTEM.kubectl("scale", "deployment/judgeguard", "--replicas=2")
        operator_is_whole()

    # What was spent meanwhile arrives once the operator is back.
    eventually(lambda: team.status()["usage"]["checks"] == 3)
    assert team.status()["usage"]["units"] == 0.6
