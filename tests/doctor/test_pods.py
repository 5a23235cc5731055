"""On a real API server, with what the operator, the kubelet and the sidecars would have written."""

import json
import socket
from datetime import timedelta

import pytest

from hack.devenv import ports
from judgeguard import __version__, clock
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.injection.pod import inject
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube
from judgeguard.kube.connection import Connection
from tests.support import manifests
from tests.support.commands import cli, digest, revision
from tests.support.control_plane import ENABLED, KINDS, server_fixture  # noqa: F401
from tests.support.doctor import doctor
from tests.support.objects import SETTINGS

READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
ALL_KINDS = KINDS | {"ReplicaSet": kinds.REPLICA_SETS, "Event": kinds.EVENTS, "Secret": kinds.SECRETS}
KEYED = {"upstreams": [{"name": "openai", "url": "https://model.invalid", "credentialKey": "KEY"}]}


def template(labels=None, **spec):
    containers = [{"name": "agent", "image": "agent"}]
    return {"metadata": {"labels": labels or {"app": "agent"}}, "spec": {"containers": containers, **spec}}


class Team:
    def __init__(self, server, cluster, listener):
        self.server, self.cluster, self.listener = server, cluster, listener
        self.namespace = server.namespace(labels=ENABLED)
        self.name = self.namespace.name
        self.create({"kind": "ServiceAccount", "metadata": {"name": "default"}})

    def create(self, manifest, status=None):
        kind, namespace = ALL_KINDS[manifest["kind"]], "" if manifest["kind"] == "JudgeModel" else self.name
        body = manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}
        stored = self.cluster.run(lambda kube: kube.create(kind, body)) | {"kind": manifest["kind"]}
        return self.patch(stored, {"status": status}, "/status") if status else stored

    def patch(self, stored, changes, part=""):
        where = stored["metadata"].get("namespace", ""), stored["metadata"]["name"] + part
        return self.cluster.run(lambda kube: kube.patch(ALL_KINDS[stored["kind"]], *where, changes))

    def bind(self, port=None, **spec):
        """A binding that enforces a policy, whose judge accepts connections unless `port` is another."""
        model = manifests.model(self.name, f"http://127.0.0.1:{port or self.listener.getsockname()[1]}/v1")
        self.model, self.revision = self.create(model), self.create(revision(manifests.policy(model=self.name), model))
        self.state = {"name": "banking", "activeDigest": digest(self.revision), "judge": self.name}
        self.binding = self.create(manifests.binding(**spec), {"policies": [self.state]})

    def pod(self, status=READY, *, guarded=True, change=lambda pod: None, name="agent", owner=None, **options):
        pod = template(**options) | {"kind": "Pod"}
        pod["metadata"] |= {"name": name} | owned_by(owner)
        pod = inject(pod, JudgeBinding.from_stored(self.binding), SETTINGS) if guarded else pod
        change(pod)
        return self.create(pod, status)

    def report(self, pod, *problems, version=__version__, errors=0, **status):
        sidecar = {"pod": "agent", "podUid": pod["metadata"]["uid"], "instance": "i", "sequence": 1, "configId": "c"}
        sidecar |= {"version": version, "problems": [{"reason": r, "message": m} for r, m in problems]}
        row = {"policy": "banking", "digest": "d", "judge": self.name, "scope": "Llm", "stage": "Pre"}
        row |= {"purpose": "enforcement", "checks": 3, "calls": 3, "errors": errors}
        status |= {"sidecars": [sidecar], "usage": {"period": "2026-01", "breakdown": [row]}}
        self.patch(self.binding, {"status": status}, "/status")

    def evaluated(self, outcome, days=0):
        figures = dict.fromkeys(("truePositives", "falsePositives", "trueNegatives", "falseNegatives", "errors"), 0)
        run = {
            "key": "k",
            "casesHash": "h",
            "job": "j",
            "attempt": 1,
            "shards": 1,
            "startedAt": "t",
            "message": "Said.",
        }
        run |= {"phase": outcome.replace("Inconclusive", "CouldNotEvaluate")}
        run |= {"finishedAt": clock.stamp(clock.now() - timedelta(days))}
        run |= {"summary": figures | {"outcome": outcome, "message": "m", "cases": 4}}
        self.patch(self.revision, {"status": {"evaluation": run}}, "/status")

    def doctor(self, name="agent", *flags):
        return doctor(self.server, name, "-n", self.name, *flags)

    def problems(self, *arguments):
        answer = self.doctor(*arguments)
        assert answer.status == 1, answer.checks
        return answer.said("problem")


def owned_by(owner):
    if owner is None:
        return {}
    reference = {"apiVersion": "apps/v1", "kind": owner["kind"], "controller": True}
    return {"ownerReferences": [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]}


def workload(kind, name="agent", owner=None, replicas=1, **options):
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "agent"}}, "template": template(**options)}
    return {"kind": kind, "metadata": {"name": name} | owned_by(owner), "spec": spec}


@pytest.fixture
def team(server):
    with Connection(kubeconfig=server.kubeconfig) as cluster, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield Team(server, cluster, listener)


def test_a_guarded_pod_is_fine(team):
    team.bind(credentialsSecretRef={"name": "keys"})
    team.report(team.pod())

    answer = team.doctor("pod/agent")
    assert (answer.status, {each["result"] for each in answer.checks}) == (0, {"ok"})
    assert f"verdicts to the sidecars of {team.name}/agent" in answer.said("ok")["judges"]


def test_a_namespace_that_has_not_opted_in_and_has_no_binding(team):
    team.namespace.kubectl("label", "namespace", team.name, f"{names.INJECTION_LABEL}=true", "--overwrite")
    team.pod(guarded=False)

    problems = team.problems()
    assert f"kubectl label namespace {team.name} judgeguard.dev/injection=enabled" in problems["namespace"]
    assert "There is no JudgeBinding" in problems["binding"]


def test_the_nearest_selector_is_shown_and_two_that_match_are_named(team):
    far = {"matchLabels": {"tier": "x"}, "matchExpressions": [{"key": "app", "operator": "In", "values": ["b"]}]}
    team.create(manifests.binding("a-far", podSelector=far))
    team.bind()
    team.pod(guarded=False, labels={"app": "agnet"}, name="typo")
    assert "nearest is agent, which wants app=agent, and the pod has app=agnet" in team.problems("typo")["binding"]

    team.pod()
    team.create(manifests.binding("all", podSelector={}))
    assert "agent and all each select this pod" in team.problems()["binding"]


def test_a_pod_that_is_older_than_its_binding(team):
    team.pod(guarded=False)
    team.bind()
    assert "created before JudgeBinding agent. Replace the pod" in team.problems()["sidecar"]


def test_a_gate_is_a_problem_only_while_nothing_is_active(team):
    team.bind()
    held = {"candidateDigest": "sha256:" + "1" * 64, "gate": "Approval", "message": "It needs 1 approval."}
    team.report(team.pod(), policies=[team.state | held])
    answer = team.doctor()
    assert (answer.status, "a newer revision is held" in answer.said("warning")["policies"]) == (0, True)

    team.patch(team.binding, {"status": {"policies": [{"name": "banking"} | held]}}, "/status")
    assert "gate Approval, with no active revision, so new pods wait in Init: It needs 1" in team.problems()["policies"]


def test_a_missing_secret_or_key_is_found_without_reading_the_secret(team, monkeypatch):
    team.bind(credentialsSecretRef={"name": "keys"}, **KEYED)
    pod = team.pod()
    assert "Secret keys does not exist" in team.problems()["credentials"]

    team.namespace.apply(manifests.secret("keys", {"OTHER": "s3cret"}))
    replies, call = [], Kube._call

    async def recording(*arguments, **options):
        replies.append(await call(*arguments, **options))
        return replies[-1]

    monkeypatch.setattr(Kube, "_call", recording)
    assert "Secret keys exists, but no report" in team.doctor().said("unknown")["credentials"]
    assert [word in json.dumps(replies) for word in ("Opaque", "s3cret", "czNjcmV0")] == [True, False, False]

    team.report(pod, ("MissingCredential", "The key KEY is missing."))
    assert "The key KEY is missing" in team.problems()["credentials"]


def test_a_key_with_no_secret_to_hold_it(team):
    team.bind(**KEYED)
    team.pod()
    assert "needs the key KEY, and names no Secret" in team.problems()["credentials"]


@pytest.mark.parametrize(
    ("state", "words"),
    [
        (
            {"waiting": {"reason": "ImagePullBackOff"}},
            "judgeguard:test cannot be pulled (ImagePullBackOff). Check the chart",
        ),
        ({"waiting": {"reason": "CrashLoopBackOff"}}, "kubectl logs -c judgeguard --previous"),
        ({"running": {}}, "container judgeguard is not"),
    ],
)
def test_a_sidecar_that_does_not_start(team, state, words):
    team.bind()
    container = {"name": "judgeguard", "image": "judgeguard:test", "imageID": "", "ready": False, "restartCount": 0}
    team.pod({"phase": "Pending", "initContainerStatuses": [container | {"state": state}]})
    assert words in team.problems()["ready"]


def test_an_outdated_sidecar(team):
    team.bind()
    team.report(pod := team.pod(), version="0.0.1")
    answer = team.doctor()
    assert (answer.status, "Its sidecar is 0.0.1" in answer.said("warning")["sidecar"]) == (0, True)

    condition = {"type": "SidecarsHealthy", "status": "False", "reason": "SidecarTooOld", "message": "Too old."}
    team.report(pod, version="0.0.1", conditions=[condition | {"lastTransitionTime": "t", "observedGeneration": 1}])
    assert "Too old." in team.problems()["sidecar"]
    team.patch(team.binding, {"spec": {"sidecar": {"port": 9000}}})
    assert "changed after it started" in team.problems()["sidecar"]


def test_a_variable_that_goes_around_the_sidecar(team):
    def detour(pod):
        [variable] = [each for each in pod["spec"]["containers"][0]["env"] if each["name"] == "OPENAI_API_BASE"]
        variable["value"] = "https://model.invalid"

    team.bind()
    team.pod(change=detour)
    assert "by OPENAI_API_BASE" in team.problems()["variables"]


def test_a_workload_whose_pods_are_refused(team):
    team.bind()
    deployment = team.create(workload("Deployment", hostNetwork=True))
    for name, replicas in (("old", 0), ("new", 1)):
        made = team.create(workload("ReplicaSet", name, deployment, replicas))
        involved = {"kind": "ReplicaSet", "name": name, "namespace": team.name, "uid": made["metadata"]["uid"]}
        event = {"kind": "Event", "metadata": {"name": name}, "involvedObject": involved, "reason": "FailedCreate"}
        team.create(event | {"message": f'admission webhook "inject.judgeguard.dev" denied the request: {name} words'})

    for spelling in ("deploy/agent", "Deployments.apps/agent", "agent"):
        problems = team.problems(spelling)
        assert ("new words" in problems["admission"], "old words" in problems["admission"]) == (True, False)
        assert "Turn hostNetwork off" in problems["binding"]


def test_a_refusal_outlasts_its_event(team):
    failure = {"type": "ReplicaFailure", "status": "True", "message": "exceeded quota"}
    team.create(workload("ReplicaSet"), {"replicas": 0, "conditions": [failure]})
    assert "exceeded quota" in team.problems("rs/agent")["admission"]


def test_replicas_that_differ_are_named_and_the_rest_said_once(team):
    team.bind()
    owner = team.create(workload("StatefulSet", replicas=2), {"replicas": 2})
    team.pod(name="agent-0", owner=owner)
    team.pod(name="agent-1", owner=owner, guarded=False)

    assert team.problems("sts/agent")["sidecar"].startswith("agent-1: It has no sidecar")
    assert team.doctor("sts/agent").said("ok")["binding"] == "JudgeBinding agent selects it. \n"


def test_a_cron_job_between_runs_is_checked_by_its_template(team):
    team.bind()
    spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": template(restartPolicy="Never")}}}
    team.create({"kind": "CronJob", "metadata": {"name": "agent"}, "spec": spec})

    answer = team.doctor("cj/agent")
    assert (answer.status, "selects it" in answer.said("ok")["binding"]) == (0, True)


def test_a_judge_is_fine_only_on_evidence_and_is_sent_nothing(team):
    team.bind()
    team.report(pod := team.pod(), errors=3)
    assert "accepts connections from this machine" in team.doctor().said("unknown")["judges"]
    with team.listener.accept()[0] as connection:
        assert connection.recv(1) == b""

    team.evaluated("Passed", days=2)
    assert "last gave verdicts" in team.doctor().said("unknown")["judges"]
    team.evaluated("Failed")
    assert f"to an evaluation Job in {team.name}" in team.doctor().said("ok")["judges"]
    team.evaluated("Inconclusive")
    assert "failed an evaluation Job" in team.problems()["judges"]
    team.report(pod, ("JudgeUnavailable", f"JudgeModel {team.name} gives no verdicts."))
    assert f"From the sidecar of {team.name}/agent" in team.problems()["judges"]


def test_an_embedder_is_checked_apart_from_its_judge(team):
    team.bind()
    name = f"{team.name}-mini"
    embedder = team.create(manifests.model(name, f"http://127.0.0.1:{ports.reserve()}/v1", task="Embeddings"))
    team.report(pod := team.pod(), policies=[team.state | {"embedder": name}])
    assert f"JudgeModel {name} refuses connections" in team.problems()["judges"]

    row = {"policy": "banking", "digest": "d", "judge": name, "scope": "Llm", "stage": "Pre", "purpose": "enforcement"}
    team.patch(team.binding, {"status": {"usage": {"breakdown": [row | {"calls": 1, "inputTokens": 7}]}}}, "/status")
    assert f"{name} gave embeddings to the sidecars" in team.doctor().said("warning")["judges"]
    team.report(pod, ("JudgeUnavailable", f"JudgeModel {name} gives no usable embeddings."))
    assert "no usable embeddings" in team.problems()["judges"]
    team.patch(embedder, {"spec": {"approved": False}})
    assert "at another embedder" in team.problems()["judges"]


def test_a_judge_that_has_gone_down_since_its_evaluation(team):
    team.bind(port=ports.reserve())
    team.evaluated("Passed")
    pod = team.pod()
    assert "refuses connections from this machine" in doctor(team.server, "-n", team.name).said("problem")["judges"]
    team.report(pod)
    assert "refuses connections" in team.doctor().said("warning")["judges"]


@pytest.mark.parametrize("spec", [{"approved": False}, {"namespaceSelector": {"matchLabels": {"a": "b"}}}])
def test_a_judge_that_may_not_be_used_is_not_tried(team, spec):
    team.bind()
    team.report(team.pod())
    team.patch(team.model, {"spec": spec})

    assert "so it is not called" in team.problems()["judges"]
    with pytest.raises(BlockingIOError):
        team.listener.accept()


def test_a_user_with_few_rights_is_told_what_could_not_be_checked(team):
    team.bind(credentialsSecretRef={"name": "keys"})
    team.pod()
    assert list(team.doctor("agent", "--as", "dev").said("unknown")) == ["pod"]

    team.namespace.kubectl("create", "role", "dev", "--verb=get,list", "--resource=pods,judgebindings")
    team.namespace.kubectl("create", "rolebinding", "dev", "--role=dev", "--user=dev")
    result = cli("doctor", "agent", "-n", team.name, "--kubeconfig", team.server.kubeconfig, "--as", "dev")
    assert result.exit_code == 0
    for check in ("namespace", "credentials", "judges"):
        assert f"could not check  {check}: " in result.stdout


@pytest.mark.parametrize(
    ("name", "words"),
    [("gone", "name its workload"), ("svc/agent", "deploy/NAME"), ("deploy/", "names no pod"), ("", "names no pod")],
)
def test_bad_input(team, name, words):
    result = cli("doctor", name, "-n", team.name, "--kubeconfig", team.server.kubeconfig)
    assert (result.exit_code, result.stdout, words in result.stderr) == (2, "", True)
