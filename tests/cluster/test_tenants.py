"""What the operator, a policy author and a pod cannot do."""

import base64
import json
import socket
import ssl
import urllib.error
import urllib.request

import pytest

from tests.cluster.team import NODE, OPERATOR, SYSTEM, pod
from tests.cluster.test_admission import UNGATED
from tests.support import manifests
from tests.support.kubectl import Refused, eventually


def test_the_operator_cannot_read_a_teams_secrets(team):
    team.apply(manifests.secret("keys", {"KEY": "secret"}))
    for arguments in (["secret/keys"], ["secrets"]):
        with pytest.raises(Refused, match="Forbidden"):
            team.acting_as(OPERATOR).kubectl("get", *arguments)


def test_an_author_gains_no_rights_through_the_operator(team):
    team.apply(team.model(credentialKey="JUDGE_KEY"))
    author = team.grant("judgeguard-author", "author")
    binding = team.binding(credentialsSecretRef={"name": "keys"})
    author.apply(binding)

    binding["spec"]["upstreams"][0]["credentialKey"] = "JUDGE_KEY"
    with pytest.raises(Refused, match="needs the right to read Secret keys"):
        author.apply(binding)
    with pytest.raises(Refused, match="Forbidden"):
        author.apply(team.model(f"{team.name}-own", endpoint=f"http://{NODE}:9/v1"))
    volume = {"volume": {"claimName": "database", "path": "dump.csv", "sha256": "0" * 64}}
    with pytest.raises(Refused, match="needs the right to create pods"):
        author.apply(team.policy(marks={"cases": volume}))

    # A Job template is run only if its owner has offered it.
    template = {
        "spec": {"template": {"spec": pod()["spec"] | {"restartPolicy": "Never", "serviceAccountName": "admin"}}}
    }
    spec = {"suspend": True, "schedule": "@yearly", "jobTemplate": template}
    team.apply({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup"}, "spec": spec})
    rollout = {"requireEvaluation": False, "agentEvaluation": {"cronJobRef": {"name": "backup"}}}
    author.apply(team.policy(evaluation=None), team.binding(rollout=rollout))
    team.wait("judgebinding/agent", "JobTemplateNotFound")
    assert not team.items("jobs")


def test_an_evaluation_result_cannot_be_forged(team):
    team.judge.hang = True
    team.apply(team.model(), team.policy(), team.binding())
    revision = eventually(lambda: (found := team.items("judgerevisions")[0])["status"]["evaluation"] and found)
    name, job = revision["metadata"]["name"], revision["status"]["evaluation"]["job"]
    author = team.grant("judgeguard-author", "author")

    passed = json.dumps({"status": {"evaluation": {"phase": "Passed"}}})
    copy = manifests.resource("JudgeRevision", "forged", revision["spec"])
    attempts = [
        lambda: author.apply(manifests.config_map(f"judgeguard-run-{job}-shard-0", {})),
        lambda: author.patch("configmap/judgeguard-sidecar-agent", {"data": {"config.json": "{}"}}),
        # Not even a cluster's administrator.
        lambda: team.kubectl("patch", f"judgerevision/{name}", "--subresource=status", "--type=merge", "-p", passed),
        lambda: team.apply(copy),
    ]
    for attempt in attempts:
        with pytest.raises(Refused, match="Only the Judgeguard operator"):
            attempt()
    assert "activeDigest" not in team.state()


def post(path, token, body):
    authority = base64.b64decode(SYSTEM.get("secret/judgeguard-tls")["data"]["ca.crt"]).decode()
    context = ssl.create_default_context(cadata=authority)
    context.check_hostname = False
    url = f"https://{SYSTEM.get('service/judgeguard')['spec']['clusterIP']}{path}"
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Authorization": f"Bearer {token}"})
    try:
        return urllib.request.urlopen(request, context=context).status
    except urllib.error.HTTPError as error:
        return error.code


def test_a_pod_reports_only_for_its_own_binding_and_its_proxy_is_its_own(team):
    team.guard(pod(), pod("outsider", app="other"), team.binding(name="second"), **UNGATED)
    (agent,) = team.agents()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((agent["status"]["podIP"], 7480))

    def token(*flags):
        return team.kubectl("create", "token", "default", *flags).strip()

    def bound(name):
        return ["--bound-object-kind=Pod", f"--bound-object-name={name}"]

    row = dict.fromkeys(("policy", "digest", "judge", "scope", "stage"), "x") | {"purpose": "enforcement", "checks": 1}
    report = {"instance": "i", "sequence": 1, "version": "1", "configId": "c", "day": "2999-01-01", "rows": [row]}
    audience = "--audience=judgeguard.dev"
    for refused in ("", "nonsense", token(audience), token(*bound("agent"))):
        assert post("/v1/reports", refused, report) == 401
    assert post("/v1/reports", token(audience, *bound("outsider")), report) == 403
    own = token(audience, *bound("agent"))
    assert post("/v1/results", own, {}) == 403

    assert [post("/v1/reports", own, report | {"binding": "second"}) for _ in range(3)] == [200] * 3
    eventually(lambda: team.status()["usage"]["checks"])
    assert team.status()["usage"]["checks"] == 1
    assert team.get("judgebinding/second")["status"]["usage"]["checks"] == 0


def test_no_role_of_a_team_or_of_the_chart_can_change_or_delete_a_ledger(team):
    team.guard(**UNGATED)
    ledger, user = f"judgeledger/binding.{team.name}.agent", f"{team.name}-clerk"
    eventually(lambda: team.get(ledger))
    with pytest.raises(Refused, match="Forbidden"):
        team.grant("judgeguard-admin", "owner").kubectl("get", ledger)
    team.kubectl("create", "clusterrole", user, "--verb=*", "--resource=judgeledgers")
    team.kubectl("create", "clusterrolebinding", user, f"--clusterrole={user}", f"--user={user}")
    clerk = team.acting_as(user)
    eventually(lambda: clerk.get(ledger))
    for arguments in (["delete", ledger], ["patch", ledger, "--type=merge", "-p", '{"spec": {"enforced": []}}']):
        with pytest.raises(Refused, match="Only the Judgeguard operator writes JudgeLedgers"):
            clerk.kubectl(*arguments)
