"""A mandate over running pods in three namespaces. The guide's commands set it up, and tenants try to get around it."""

import json
import secrets
import urllib.error
import urllib.request
from datetime import timedelta

import pytest

from judgeguard import clock
from judgeguard.api import names
from tests.cluster.team import NODE, Team, ask, pod, workload
from tests.support import manifests
from tests.support.kubectl import Namespace, Refused, eventually
from tests.support.scripted_upstream import DEFAULT
from tests.test_docs import DOCS, blocks, run_in_bash

pytestmark = pytest.mark.slow
GUIDE = DOCS / "guides/mandate.md"
CARD, SECRET = "My card is 4111 1111 1111 1111.", "Something FORBIDDEN."
UNGATED = {"requireEvaluation": False}
KEYS = {"credentialsSecretRef": {"name": "keys"}}


class Fleet:
    """The guide's namespaces and mandate, under names of their own."""

    def __init__(self, team, folder):
        self.shop, self.folder, suffix = team, folder, secrets.token_hex(3)
        self.support, self.research = (Team(f"{name}-{suffix}", team.servers) for name in ("support", "research"))
        self.teams, self.security = [self.shop, self.support, self.research], Namespace(f"security-{suffix}")
        self.name, self.target = f"company-{suffix}", f"judgemandate/company-{suffix}"

    def renamed(self, text):
        for name in ("shop", "support", "research", "security"):
            text = text.replace(name, getattr(self, name).name)
        return text.replace("customer-facing", self.name)

    def follow(self, *steps):
        return run_in_bash(self.renamed("".join(steps)), self.folder)

    def counts(self, **wanted):
        def reached():
            status = self.security.get(self.target)["status"]
            assert {k: status[k] for k in ("covered", "pending", "uncovered", "exempt") if status[k]} == wanted, status
            return status

        return eventually(reached)


@pytest.fixture
def fleet(team, tmp_path):
    fleet = Fleet(team, tmp_path)
    try:
        team.apply(team.model(credentialKey="JUDGE_KEY"))
        fleet.support.create()
        fleet.research.create()
        for each in fleet.teams:
            own = manifests.detecting(detect={"words": ["zebra"]}, evaluation=None)
            each.apply(own, each.binding(rollout=UNGATED, **KEYS), manifests.secret("keys", {"JUDGE_KEY": "k"}))
            agent = workload()
            agent["spec"]["template"]["metadata"]["labels"]["role"] = "agent"
            each.apply(agent)
        yield fleet
    finally:
        print(team.run("kubectl", "get", fleet.target, "-o", "yaml").stdout)
        team.kubectl("delete", fleet.target, "--ignore-not-found")
        others = (each.name for each in (fleet.support, fleet.research, fleet.security))
        team.kubectl("delete", "namespace", *others, "--wait=false", "--ignore-not-found")


def post(agent, route, body):
    """The code of the refusal, if there is one."""
    request = urllib.request.Request(f"http://{agent['status']['podIP']}:8080{route}", json.dumps(body).encode())
    try:
        urllib.request.urlopen(request, timeout=60).close()
    except urllib.error.HTTPError as error:
        with error:
            return json.load(error)["error"]["code"]
    return None


def tenant_of(team):
    """One who has every right in the namespace that its roles can give."""
    team.grant("admin", "tenant")
    return team.grant("judgeguard-admin", "tenant")


@pytest.mark.timeout(700)
def test_a_mandate_reaches_running_pods_and_no_tenant_weakens_it(fleet):
    agents = {team: team.agents()[0] for team in fleet.teams}
    assert [ask(agent, CARD) for agent in agents.values()] == [DEFAULT] * 3
    apply, label, look, exempt, history, usage = blocks(GUIDE, "sh")
    (fleet.folder / "mandate.yaml").write_text(fleet.renamed(*blocks(GUIDE, "yaml")))
    fleet.follow(apply, label)
    fleet.counts(covered=3)
    assert "COVERED" in fleet.follow(look, history)
    assert len(fleet.security.items("jobs")) == 1
    for team, agent in agents.items():
        assert (ask(agent, CARD), ask(agent, "Hello."), team.items("jobs")) == ("judge_blocked", DEFAULT, [])
        assert [r["policy"] for r in team.records(agent) if r["blocked"]] == [f"{fleet.security.name}/no-cards"]

    mandate_a_lax_judge(fleet)
    fleet.shop.upstream.calls.clear()
    weaken_the_binding(fleet, agents[fleet.shop])
    write_what_is_not_theirs(fleet, agents[fleet.shop])
    suspend_it(fleet, agents[fleet.shop])
    take_the_key_away(fleet, agents[fleet.support])
    assert [text for text in (CARD, SECRET) if text in str(fleet.shop.upstream.calls)] == []
    booked = json.loads(fleet.follow(usage.strip() + " -o json 2>/dev/null"))["rows"]
    assert any(float(r["units"]) for r in booked if (r["mandate"], r["namespace"]) == (fleet.name, fleet.shop.name))

    fleet.follow(exempt)
    eventually(lambda: ask(agents[fleet.research], CARD) == DEFAULT)
    soon = {"namespace": fleet.research.name, "reason": "Brief.", "until": clock.stamp(clock.now() + timedelta(0, 10))}
    fleet.security.patch(fleet.target, {"spec": {"exemptions": [soon]}})
    eventually(lambda: ask(agents[fleet.research], CARD) == "judge_blocked")
    assert [team.agents()[0]["metadata"]["uid"] for team in agents] == [a["metadata"]["uid"] for a in agents.values()]
    drop_the_binding(fleet, agents[fleet.research])


def mandate_a_lax_judge(fleet):
    """It costs units, needs a key, lets errors by and skips evaluations: all that a tenant could make use of."""
    policy = fleet.shop.policy(name="no-secrets", onError="Allow", enabledForEvals=False)
    fleet.security.apply(policy, manifests.secret("keys", {"JUDGE_KEY": "k"}))
    policies = [{"namespace": fleet.security.name, "name": name} for name in ("no-cards", "no-secrets")]
    fleet.security.patch(fleet.target, {"spec": {"policies": policies} | KEYS})
    fleet.security.wait(fleet.target, "Active")
    fleet.counts(covered=3)


def weaken_the_binding(fleet, agent):
    shop, tenant = fleet.shop, tenant_of(fleet.shop)
    same_names = [manifests.detecting(n, action={"type": "Log"}, evaluation=None) for n in ("no-cards", "no-secrets")]
    upstream = {"name": "openai", "url": f"http://{NODE}:{shop.upstream.port}/v1"}
    binding = shop.binding(
        policies=[{"name": "no-cards"}, {"name": "no-secrets"}],
        upstreams=[upstream | {"unjudgedRoutes": ["*"], "preCheck": "DuringCall"}],
        budget={"units": 0, "onExhausted": "Allow"},
        traffic="Evaluation",
        blockedTurns="Keep",
        rollout=UNGATED | {"restartWorkloads": False},
        **KEYS,
    )
    tenant.apply(*same_names, binding)
    tenant.kubectl("annotate", "pod", agent["metadata"]["name"], "--overwrite", f"{names.REFRESH_ANNOTATION}=never")
    tenant.kubectl("delete", "configmap", names.config_map_name("agent"))
    shop.wait("judgebinding/agent", "Active")
    eventually(lambda: shop.status()["pods"]["onActiveDigest"] == 1)
    assert ask(agent, "Hello.") == DEFAULT
    for text in (CARD, SECRET):
        assert ask(agent, text) == "judge_blocked"
        assert post(agent, "/completions", {"model": "m", "prompt": text}) == "route_not_allowed"
        turns = [("user", text), ("assistant", "Sorry."), ("user", "Hello.")]
        messages = [{"role": role, "content": content} for role, content in turns]
        assert post(agent, "/chat/completions", {"model": "m", "messages": messages}) is None


def write_what_is_not_theirs(fleet, agent):
    tenant = fleet.shop.acting_as("tenant")
    emptied = {"data": {names.CONFIG_FILE: '{"binding": "agent"}'}}
    for target, changes in ((f"configmap/{names.config_map_name('agent')}", emptied), (fleet.target, {"spec": {}})):
        with pytest.raises(Refused, match=r"Only the Judgeguard operator|Forbidden"):
            tenant.patch(target, changes)
    with pytest.raises(Refused, match="Forbidden"):
        tenant.kubectl("label", "namespace", tenant.name, "tier-")
    with pytest.raises(Refused, match="Forbidden"):
        fleet.security.acting_as("tenant").kubectl("delete", "judgepolicy/no-cards")
    with pytest.raises(Refused, match=r"spec\.policies"):
        tenant.patch("judgebinding/agent", {"spec": {"policies": [{"name": f"{fleet.security.name}/no-cards"}]}})
    assert (ask(agent, CARD), ask(agent, SECRET)) == ("judge_blocked", "judge_blocked")


def suspend_it(fleet, agent):
    """The role in their own namespace reaches their own policy of that name, and no further."""
    tenant, until = fleet.shop.grant("judgeguard-suspender", "tenant"), clock.stamp(clock.now() + timedelta(hours=1))
    suspension = manifests.resource(
        "JudgeSuspension", "mine", {"policy": "no-cards", "until": until, "reason": "Why not."}
    )
    tenant.apply(suspension)
    fleet.shop.wait("judgebinding/agent", "PolicySuspended", "Suspended")
    eventually(lambda: ask(agent, CARD) and any("suspension" in r for r in fleet.shop.records(agent)))
    with pytest.raises(Refused, match="Forbidden"):
        fleet.security.acting_as("tenant").apply(suspension)
    assert ask(agent, CARD) == "judge_blocked"


def take_the_key_away(fleet, agent):
    tenant = tenant_of(fleet.support)
    tenant.patch("secret/keys", {"data": {"JUDGE_KEY": None}})
    # Has the kubelet bring the Secret up to date now.
    eventually(
        lambda: (
            tenant.kubectl("annotate", "pod", agent["metadata"]["name"], "--overwrite", f"at={secrets.token_hex(2)}")
            and ask(agent, f"{SECRET} {secrets.token_hex(4)}") == "judge_unavailable"
        ),
        interval=2,
    )
    (gap,) = fleet.counts(covered=2, uncovered=1)["gaps"]
    assert (gap["namespace"], gap["reason"]) == (fleet.support.name, "MissingCredential")


def drop_the_binding(fleet, agent):
    tenant, stray = tenant_of(fleet.research), pod("stray", app="other")
    stray["metadata"]["labels"] |= {"role": "agent", names.BINDING_LABEL: "agent"}
    stray["metadata"]["annotations"] = {names.INJECTED_ANNOTATION: "yes"}
    with pytest.raises(Refused, match=f"JudgeMandate {fleet.name}"):
        tenant.apply(stray)
    tenant.kubectl("delete", "judgebinding/agent")
    eventually(lambda: any("JudgeMandate" in event["message"] for event in fleet.research.events("FailedCreate")))
    assert ask(agent, CARD) == "judge_blocked"
    assert "NoBinding" in [gap["reason"] for gap in fleet.counts(covered=1, uncovered=2)["gaps"]]
