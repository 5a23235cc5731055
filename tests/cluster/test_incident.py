"""The incident guide, run as it is written, by people with the chart's roles."""

import json
import re
import time
from pathlib import Path

import openai
import pytest
import yaml

from judgeguard.manifests.writing import to_yaml
from tests.cluster.team import RELAY, ask, client, workload
from tests.support import manifests
from tests.support.kubectl import Refused, condition, eventually
from tests.support.scripted_upstream import DEFAULT

GUIDE = (Path(__file__).parents[2] / "docs/guides/incident.md").read_text()
SECTIONS = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", GUIDE, re.MULTILINE))
BINDING = "judgebinding/support-agent"
QUESTION = "Can I pay off my mortgage early?"
# An agent that hands on its caller's request id, and the id of a refusal.
AGENT = RELAY.replace(
    "        body = ", '        headers["x-request-id"] = self.headers.get("x-request-id", "")\n        body = '
).replace(
    "        self.end_headers()",
    '        self.send_header("decision", reply.headers.get("x-judgeguard-decision", ""))\n        self.end_headers()',
)


def blocks(heading, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", SECTIONS[heading], re.DOTALL))


class Reader:
    """Runs the guide's sections, in a folder that holds the team's Git checkout."""

    def __init__(self, team, folder):
        self.team, self.folder, self.decision, self.followed = team, folder, "", set()
        (folder / "guardrails").mkdir()

    def follow(self, heading, user=None, status=0):
        self.followed.add(heading)
        who = f"--as {user} --as-group {user}" if user else ""
        people = "".join(f'{name}() {{ command {name} "$@" {who}; }}\n' for name in ("kubectl", "judgeguard"))
        script = blocks(heading, "sh").replace("-n production", f"-n {self.team.name}")
        result = self.team.run("bash", "-euc", f"cd {self.folder}\nDECISION={self.decision}\n{people}{script}")
        assert result.returncode == status, result.stdout + result.stderr
        return " ".join(result.stdout.split())

    def commit(self, name, manifest):
        (self.folder / "guardrails" / name).write_text(to_yaml(manifest))

    def sync(self):
        self.team.kubectl("apply", "--server-side", "--force-conflicts", "-f", str(self.folder / "guardrails"))


def state(team):
    return team.get(BINDING)["status"]["policies"][0]


def approve(reader):
    reader.team.wait(BINDING, "AwaitingApproval", timeout=240)
    digest = state(reader.team)["candidateDigest"]
    reader.follow("Roll out the fix", "approver")
    eventually(lambda: state(reader.team)["activeDigest"] == digest)
    return digest


@pytest.mark.slow
@pytest.mark.timeout(840)
def test_an_incident_from_the_refusal_to_the_fix(team, tmp_path):
    reader = Reader(team, tmp_path)
    team.apply(team.model(), manifests.secret("provider-keys", {"OTHER": "key"}))
    reader.follow("Prepare")
    team.grant("judgeguard-approver", "approver")
    author = team.grant("judgeguard-author", "author")

    # A first revision, which its cases do not show to be bad. There is nothing to roll back to.
    policy = team.policy(name="banking-only", marks={"cases": {"configMapRef": {"name": "cases"}}})
    reader.commit("policy.yaml", policy | {"spec": policy["spec"] | {"rule": f"{manifests.RULE} flag:mortgage"}})
    lines = "".join(f"{json.dumps(case)}\n" for case in manifests.CASES)
    reader.commit("cases.yaml", manifests.config_map("cases", {"cases.jsonl": lines}))
    spec = {
        "podSelector": {"matchLabels": {"app": "agent"}},
        "policies": [{"name": "banking-only"}],
        "credentialsSecretRef": {"name": "provider-keys"},
        "rollout": {"requiredApprovals": 1},
    }
    reader.commit(
        "binding.yaml", team.binding(name="support-agent", **spec, **yaml.safe_load(blocks("Prepare", "yaml")))
    )
    reader.sync()
    bad = approve(reader)
    deployment = workload()
    deployment["spec"]["template"]["spec"]["containers"][0]["command"][-1] = AGENT
    team.apply(deployment)
    (agent,) = team.agents()

    assert ask(agent, "Where is my new card?") == DEFAULT
    with client(agent) as sdk, pytest.raises(openai.BadRequestError) as refusal:
        messages, headers = [{"role": "user", "content": QUESTION}], {"x-request-id": "req-17"}
        sdk.chat.completions.create(model="m", messages=messages, user="customer-4711", extra_headers=headers)
    reader.decision = refusal.value.response.headers["decision"]
    eventually(lambda: reader.decision in [record["id"] for record in team.records(agent)])

    found = reader.follow("Find the call", "on-call")
    assert f'Recorded text: "{QUESTION}"' in found and "Request: req-17" in found and bad in found
    assert reader.decision in reader.follow("Find a customer's calls")
    log = (tmp_path / "incident.log").read_text()
    assert "customer-4711" not in log and "new card" not in log

    with pytest.raises(Refused, match="forbidden"):
        fields = {"policy": "banking-only", "until": "2026-01-01T00:00:00Z", "reason": "Mine."}
        author.apply(manifests.resource("JudgeSuspension", "mine", fields))
    reader.follow("Stop the harm", "on-call")
    eventually(lambda: ask(agent, QUESTION) == DEFAULT)
    (suspension,) = team.items("judgesuspensions")
    assert suspension["spec"]["suspendedBy"] == "on-call"
    assert "by on-call" in team.wait(BINDING, "PolicySuspended", "Suspended")["status"]["conditions"][-1]["message"]

    reader.follow("Add the case")
    reader.sync()
    team.wait("judgepolicy/banking-only", "EvaluationFailed", timeout=240)
    assert reader.decision in reader.follow("See the bad revision fail", status=1)
    assert (ask(agent, QUESTION), state(team)["activeDigest"]) == (DEFAULT, bad)
    (*_, logged) = (record for record in team.records(agent) if record["outcome"] == "violated")
    assert (logged["suspension"], logged["blocked"]) == (suspension["metadata"]["name"], False)

    reader.commit("policy.yaml", policy)
    reader.sync()
    fixed = approve(reader)
    eventually(lambda: ask(agent, QUESTION) and team.records(agent)[-1]["digest"] == fixed)
    reader.follow("Enforce it again", "on-call")
    eventually(lambda: ask(agent, "A FORBIDDEN poem.") == "judge_blocked")
    assert ask(agent, QUESTION) == DEFAULT
    eventually(lambda: condition(team.wait(BINDING, "Active"), "Suspended") is None)
    history = team.judgeguard("history").stdout
    assert re.search(r"Suspended in support-agent from \S+ to \S+, by on-call .*mortgages", history)
    assert team.events("PolicySuspended") and team.events("SuspensionEnded")
    assert reader.followed == {heading for heading in SECTIONS if blocks(heading, "sh")}

    # Once more with kubectl alone, which returns as soon as it is stored. This one is left to run out.
    until = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 25))
    team.apply(manifests.resource("JudgeSuspension", "short", fields | {"until": until}))
    stored = time.monotonic()
    eventually(lambda: ask(agent, "A FORBIDDEN poem.") == DEFAULT, timeout=10, interval=0.1)
    print(f"in force after {time.monotonic() - stored:.1f} s")
    eventually(lambda: ask(agent, "A FORBIDDEN poem.") == "judge_blocked")
    assert team.agents()[0]["metadata"]["uid"] == agent["metadata"]["uid"]
