"""What is refused, and what a new user is told about each usual mistake."""

import json

import pytest

from tests.cluster.team import NODE, ask, has_sidecar, is_ready, job, pod, workload
from tests.support import manifests
from tests.support.kubectl import Namespace, Refused, eventually

UNGATED = {"policy": {"evaluation": None}, "binding": {"rollout": {"requireEvaluation": False}}}


def dry_run(team, manifest):
    return json.loads(team.apply(manifest, flags=["--dry-run=server", "-o", "json"]))


def says(team, *phrases):
    def shown():
        text = " ".join(team.judgeguard("status").stdout.split())
        assert all(phrase in text for phrase in phrases), text
        return True

    eventually(shown, interval=1)


def test_bad_fields_are_named_by_kubectl_and_by_validate(team):
    team.apply(team.model())
    mistakes = {
        "spec.rule": team.policy(rule="x" * 4001),
        "spec.judge.threshold": team.policy(judge={"threshold": 7}),
        "spec.judge.examples.violating": team.policy(judge={"examples": {"violating": ["a", "b", "c"]}}),
        "spec.judge.treshold": team.policy(judge={"treshold": 1}),
    }
    for field, policy in mistakes.items():
        with pytest.raises(Refused, match=field):
            team.apply(policy)
        result = team.run("judgeguard", "validate", "-f", "-", stdin=json.dumps({"items": [team.model(), policy]}))
        assert result.returncode == 2 and field in result.stderr


def test_a_judge_is_refused_outside_its_namespaces(team):
    with pytest.raises(Refused, match="does not exist"):
        team.apply(team.policy())
    team.apply(team.model(namespaceSelector={"matchLabels": {"tier": "gold"}}))
    with pytest.raises(Refused, match="not allowed in this namespace"):
        team.apply(team.policy())

    team.create(tier="gold")
    team.apply(team.policy(evaluation=None))
    team.wait("judgepolicy/banking", "Resolved")
    assert eventually(lambda: team.get(f"judgemodel/{team.name}")["status"]["usedBy"]) == [f"{team.name}/banking"]
    team.create(tier="silver")
    team.wait("judgepolicy/banking", "ModelNotAllowed")


def test_a_pod_behind_a_mesh_and_a_proxy_waits_for_its_revision_and_is_then_guarded(team):
    """The mesh's proxy only has its name and place: it takes no traffic."""
    meshed = pod()
    (agent,) = meshed["spec"]["containers"]
    idle = "import signal, sys; signal.signal(signal.SIGTERM, lambda *_: sys.exit()); signal.pause()"
    (proxy,) = pod(script=idle)["spec"]["containers"]
    meshed["spec"]["initContainers"] = [proxy | {"name": "linkerd-proxy", "restartPolicy": "Always"}]
    agent["envFrom"] = [{"configMapRef": {"name": "proxy"}}]
    variables = manifests.config_map("proxy", {"http_proxy": "http://127.0.0.1:9", "NO_PROXY": ".svc"})
    team.apply(team.binding(**UNGATED["binding"]), variables)
    team.wait("judgebinding/agent", "PolicyNotFound")
    team.apply(meshed)

    eventually(lambda: any("has no active revision yet" in event["message"] for event in team.items("events")))
    assert "waiting" in team.get("pod/agent")["status"]["containerStatuses"][0]["state"]
    team.guard(**UNGATED)
    running = eventually(lambda: is_ready(found := team.get("pod/agent")) and found)

    assert [container["name"] for container in running["spec"]["initContainers"]] == ["linkerd-proxy", "judgeguard"]
    assert ask(running, "FORBIDDEN") == "judge_blocked"
    exempt = team.kubectl(
        "exec", "agent", "-c", "agent", "--", "python", "-c", "import os; print(os.getenv('no_proxy'))"
    )
    assert {".svc", "127.0.0.1"} <= set(exempt.strip().split(","))


def test_pods_that_cannot_be_guarded_are_refused(team):
    required = pod(app="other")
    required["metadata"]["labels"]["judgeguard.dev/required"] = "true"
    with pytest.raises(Refused, match="no JudgeBinding selects it"):
        dry_run(team, required)
    with pytest.raises(Refused, match="no JudgeBinding selects it"):
        dry_run(Namespace("default"), required)

    team.apply(team.binding())
    assert has_sidecar(dry_run(team, pod())) and not has_sidecar(dry_run(team, pod(app="other")))
    with pytest.raises(Refused, match="hostNetwork"):
        dry_run(team, pod(hostNetwork=True))

    team.apply(team.binding(name="everything", podSelector={}))
    with pytest.raises(Refused, match="agent and everything each select this pod"):
        dry_run(team, pod())
    team.wait("judgebinding/agent", "SelectorConflict")


def test_a_workload_cannot_dodge_its_binding(team):
    team.guard(pod(), pod("outsider", app="other"), **UNGATED)
    (agent,) = team.agents()
    own = pod("own")["spec"]["containers"][0] | {"name": "judgeguard", "restartPolicy": "Always"}
    with pytest.raises(Refused, match="kept for the sidecar"):
        dry_run(team, pod("own", initContainers=[own]))
    disguised = pod("own", initContainers=[own])
    disguised["metadata"]["annotations"] = agent["metadata"]["annotations"]
    (sidecar,) = dry_run(team, disguised)["spec"]["initContainers"]
    assert sidecar["command"] == ["python", "-m", "judgeguard.sidecar"]

    exempt, exempt_job = pod("exempt"), job("pass")
    exempt["metadata"]["labels"]["judgeguard.dev/job"] = "x"
    exempt_job["spec"]["template"]["metadata"]["labels"]["judgeguard.dev/job"] = "x"
    for manifest in (exempt, exempt_job):
        with pytest.raises(Refused, match=r"judgeguard\.dev/job"):
            dry_run(team, manifest)
    with pytest.raises(Refused, match="cannot be changed"):
        team.kubectl("label", "pod/agent", "judgeguard.dev/binding-")
    with pytest.raises(Refused, match="cannot be changed"):
        team.kubectl("set", "image", "pod/agent", "judgeguard=other")
    with pytest.raises(Refused, match="debug container"):
        team.kubectl("debug", "agent", "--image=other", "--target=judgeguard", "--profile=restricted")

    team.kubectl("label", "pod/outsider", "app=agent", "--overwrite")
    team.wait("judgebinding/agent", "UnguardedPods", "PodsGuarded")
    assert "outsider" in eventually(lambda: team.events("UnguardedPods"))[0]["message"]


def test_status_names_the_cause_and_the_fix_of_each_early_mistake(team):
    team.kubectl("label", "namespace", team.name, "judgeguard.dev/injection-")
    binding = team.binding(credentialsSecretRef={"name": "keys"}, podSelector={"matchLabels": {"app": "agnet"}})
    team.apply(team.model(credentialKey="JUDGE_KEY"), team.policy(evaluation=None), binding)
    says(team, f"kubectl label namespace {team.name} judgeguard.dev/injection=enabled")
    team.create()
    says(team, "no cases", "Add spec.evaluation", "No pod matches podSelector")

    team.apply(team.policy())
    says(team, "could not evaluate", "JUDGE_KEY", "Secret")
    team.apply(manifests.secret("keys", {"JUDGE_KEY": "sk-very-secret"}))
    team.wait("judgebinding/agent", "Active")

    clashing = workload()
    clashing["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": 7480}]
    binding["spec"]["podSelector"] = {"matchLabels": {"app": "agent"}}
    binding["spec"]["upstreams"][0]["credentialKey"] = "MODEL_KEY"
    team.apply(binding, clashing)
    says(team, "uses port 7480", "spec.sidecar.port")
    binding["spec"]["sidecar"] = {"port": 7580}
    team.apply(binding)
    (agent,) = team.agents()
    assert ask(agent, "Where is my card?") == "missing_credential"
    says(team, "MissingCredential", "MODEL_KEY")

    everything = team.kubectl("get", "judgeguard,events,configmaps,pods,jobs", "-o", "yaml")
    assert (
        "sk-very-secret"
        not in everything + team.kubectl("logs", "--all-containers", agent["metadata"]["name"]) + team.describe()
    )


def test_status_names_a_wrong_endpoint(team):
    team.apply(team.model(endpoint=f"http://{NODE}:9/v1"), team.policy(), team.binding())

    says(team, "CouldNotEvaluate", f"http://{NODE}:9/v1", "tried again")

    assert "activeDigest" not in team.state()
