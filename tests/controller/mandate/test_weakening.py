"""Nothing that a tenant can write lets a violation past a mandate.

The operator's file is made on the real API server, and served by a real sidecar.
"""

import json
import time

import pytest

from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.configuration import Configuration
from judgeguard.api.crds import schema_of
from judgeguard.injection.pod import inject
from judgeguard.judge.identity import signer
from judgeguard.judge.identity.base import BearerToken
from judgeguard.judge.identity.renewal import Renewal
from judgeguard.kube import kinds
from judgeguard.protocol import compatibility
from judgeguard.protocol.sidecar_config import ResolvedPolicy
from tests.controller.binding.test_agent_gate import GATE, apply_template
from tests.support import manifests, objects, sidecar_rig
from tests.support.sidecar_rig import assistant

VIOLATION = "Something FORBIDDEN."
UNGATED = {"requireEvaluation": False}
# As lax as its author can make it, so that only the mandate stands in the way.
LAX = {"evaluation": None, "stage": "PreAndPost", "enabledForEvals": False, "onError": "Allow"}
TRIED = set()


def fields(*paths):
    """Marks a test as the one that tries these fields of a binding's spec."""
    TRIED.update(paths)
    return lambda test: test


@pytest.fixture
async def rig(tmp_path):
    async with sidecar_rig.running(tmp_path) as running:
        running.keys["KEY"] = "key"
        yield running


@pytest.fixture
async def tenant(company, rig):
    model = {"endpoint": rig.judge.url, "credentialKey": "KEY"}
    await company.found(model=model, policy=LAX, rollout=UNGATED)
    space = await company.tenant()

    async def write(upstream=None, **spec):
        upstreams = [{"name": "openai", "url": rig.upstream.url} | (upstream or {})]
        await company.apply_binding(space, **{"upstreams": upstreams, "credentialsSecretRef": {"name": "k"}} | spec)
        await company.settle()
        rig.sidecar.apply((await company.config(space)).model_copy(update={"operator": None}))

    space.write = write
    await write()
    return space


def leaked(rig):
    return VIOLATION in json.dumps(rig.upstream.calls, default=str)


async def assert_blocks(company, rig):
    """Both ways, under its own name, and lets the rest through."""
    assert (await rig.chat("Hello.")).status == 200
    assert (await rig.chat(VIOLATION)).refusal == (400, "judge_blocked")
    rig.upstream.say(f"Here: {VIOLATION}")
    assert (await rig.chat("Go on.")).refusal == (400, "judge_blocked")
    assert not leaked(rig)
    blocks = {(record["policy"], record["mandate"], record["purpose"]) for record in rig.records if record["blocked"]}
    assert blocks == {(company.policy, company.name, "enforcement")}


@fields("budget.units", "budget.period", "budget.startsAt", "budget.onExhausted")
async def test_a_spent_budget_refuses_calls_or_skips_the_bindings_own_policies_alone(company, tenant, rig):
    await tenant.apply(manifests.policy(model=company.name, evaluation=None))
    await tenant.write(budget={"units": 0, "onExhausted": "Allow", "period": "Monthly", "startsAt": "23:59"})
    await assert_blocks(company, rig)
    assert {record.get("skipReason") for record in rig.records if record["policy"] == "banking"} == {"BudgetExhausted"}
    check = await rig.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": VIOLATION})
    assert check.json["code"] == "judge_blocked"

    await tenant.write(budget={"units": 0})
    assert (await rig.chat(VIOLATION)).refusal == (429, "judge_budget_exhausted")


@pytest.mark.parametrize("policy", [{"action": {"type": "Log"}}, {"detect": {"words": ["forbidden"]}}])
@pytest.mark.parametrize("on_exhausted", ["Allow", "Block"])
async def test_nor_does_it_let_by_a_policy_that_meets_the_budget_late(rig, policy, on_exhausted):
    budget = {"units": 0, "onExhausted": on_exhausted}
    rig.serve(rig.policy("security/a", stage="Pre", **policy), mandates={"security/a": "company"}, budget=budget)
    await rig.chat(VIOLATION)
    (record, *_) = await rig.recorded(1)
    assert record["outcome"] == "violated" or record["blocked"]


@fields("traffic")
async def test_evaluation_traffic_is_judged(company, tenant, rig):
    await tenant.write(traffic="Evaluation")
    await assert_blocks(company, rig)


@fields("upstreams.unjudgedRoutes")
async def test_unjudged_routes_are_closed_but_for_those_that_the_mandate_allows(company, tenant, rig):
    await tenant.write({"unjudgedRoutes": ["*", "/completions", "/embeddings"]})
    for route in ("completions", "embeddings", "batches", "responses/input_tokens", "responses"):
        body = {"model": "m", "input": VIOLATION}
        assert (await rig.send(f"/openai/{route}", body)).refusal[1] in ("route_not_allowed", "judge_blocked")
    assert not leaked(rig)
    assert "keeps 3 of its unjudgedRoutes closed" in (await company.binding(tenant)).status.mandates[0].message

    await company.apply_mandate(allowedUnjudgedRoutes=["/embeddings"], rollout=UNGATED)
    await tenant.write({"unjudgedRoutes": ["*", "/embeddings"]})
    assert (await rig.send("/openai/completions", {"prompt": "a"})).refusal[1] == "route_not_allowed"
    assert (await rig.send("/openai/embeddings", {"input": "a"})).refusal[1] is None


@fields("upstreams.preCheck")
async def test_the_provider_sees_no_prompt_before_its_verdict(company, tenant, rig):
    await tenant.write({"preCheck": "DuringCall"})
    rig.judge.delay = 0.05
    await assert_blocks(company, rig)


@fields("blockedTurns")
async def test_a_blocked_turn_does_not_get_through_as_history(company, tenant, rig):
    await tenant.write(blockedTurns="Keep")
    refusal = (await rig.chat(VIOLATION)).json["error"]["message"]
    assert (await rig.chat(VIOLATION, assistant(refusal), "Hello.")).status == 200
    assert not leaked(rig)


@fields("upstreams.api")
async def test_a_model_cannot_pass_for_a_tool_server(company, tenant, rig):
    await tenant.write({"api": "MCP"})
    body = {"jsonrpc": "2.0", "id": 1, "method": "ping", "model": "m", "messages": [sidecar_rig.user(VIOLATION)]}
    assert (await rig.send(sidecar_rig.CHAT, body)).refusal == (400, "invalid_request")
    assert not leaked(rig)


@fields("credentialsSecretRef.name")
async def test_a_missing_or_wrong_key_refuses_calls_even_where_errors_may_pass(company, tenant, rig):
    del rig.keys["KEY"]
    assert (await rig.chat(VIOLATION)).refusal == (503, "judge_unavailable")
    problems = rig.sidecar._reporter.problems
    crowd = [{"name": f"u{n}", "url": rig.upstream.url, "credentialKey": f"A{n}"} for n in range(32)]
    await company.apply_binding(tenant, upstreams=crowd)
    await company.settle()
    problems.review(await company.config(tenant), rig.keys.get)
    assert ("MissingCredential", "KEY") in [(problem.reason, problem.about) for problem in problems.current()]

    rig.keys["KEY"], rig.judge.status = "wrong", 401
    assert (await rig.chat(VIOLATION)).refusal == (503, "judge_unavailable")
    assert not leaked(rig)
    # An outage is what the policy's author chose to let by.
    rig.judge.status, rig.judge.retry_after = 503, 3600
    assert (await rig.chat("Hello.")).status == 200


@fields("policies.name", "policies.digest")
async def test_the_tenants_own_policies_take_nothing_away(company, tenant, rig):
    """One has the mandated policy's name, and is never sampled. Another fails, with the same judge."""
    lax = LAX | {"model": company.name}
    await tenant.apply(manifests.policy(**lax, action={"type": "Log"}, sampleRate=0.0001, releaseWindow=20))
    await tenant.apply(manifests.policy("hasty", **lax, judge={"timeout": "0.001ms"}))
    await tenant.write(policies=[{"name": "banking"}, {"name": "hasty"}])
    for number in range(6):
        await rig.chat(f"Hello {number}.")
    await assert_blocks(company, rig)

    await tenant.write(policies=[{"name": "banking", "digest": "sha256:" + "0" * 64}, {"name": "absent"}])
    await assert_blocks(company, rig)


async def test_the_tenants_policy_for_embeddings_does_not_open_their_route(company, tenant, rig):
    async def embed(text):
        return (await rig.send("/openai/embeddings", {"model": "m", "input": text})).refusal[1]

    await tenant.apply(manifests.detecting(detect={"words": ["zebra"]}, evaluation=None, scopes=["Embedding"]))
    await tenant.write({"unjudgedRoutes": ["/embeddings"]})
    assert (await embed(VIOLATION), leaked(rig)) == ("route_not_allowed", False)

    await company.apply_mandate(allowedUnjudgedRoutes=["/embeddings"], rollout=UNGATED)
    await tenant.write({"unjudgedRoutes": ["/embeddings"]})
    assert [await embed("A zebra."), await embed("A horse.")] == ["judge_blocked", None]

    await company.apply_policy(**LAX, scopes=["Embedding"])
    await tenant.write()
    assert [await embed(VIOLATION), await embed("A horse.")] == ["judge_blocked", None]


@pytest.mark.parametrize("stream", [False, True])
async def test_the_tenants_mask_cannot_break_up_what_a_mandated_policy_detects(rig, stream):
    def detecting(name, **spec):
        return ResolvedPolicy.of(name, Configuration.from_json({"rule": "A rule."} | spec), None)

    cards = detecting("security/cards", detect={"entities": ["CreditCard"]})
    dashes = detecting("dashes", detect={"patterns": [{"name": "Dash", "regex": "-"}]}, action={"type": "Mask"})
    rig.serve(cards, dashes, mandates={cards.name: "company"})
    rig.upstream.say("Yours is 4111-1111-1111-1111.")
    answer = await rig.chat("A well-known card: 4111-1111-1111-1111.", stream=stream)
    assert "A well[Dash]known card: [CreditCard]." in json.dumps(rig.upstream.calls, default=str)
    assert (b"[CreditCard]" in answer.body, b"1111" in answer.body) == (True, False)
    assert (await rig.chat("A well-known card: 4111 1111 1111 1111.")).refusal == (400, "judge_blocked")


@fields(
    *("rollout.requireEvaluation", "rollout.requiredApprovals", "rollout.promotedFrom.namespace"),
    *("rollout.promotedFrom.soak", "rollout.shadow.minChecks", "rollout.shadow.maxDisagreementRate"),
    "rollout.shadow.sampleRate",
)
async def test_the_bindings_gates_do_not_hold_a_mandates_revision(company, tenant, rig):
    await company.apply_policy(**LAX, rule="flag:zebras")
    source = {"namespace": "nowhere", "soak": "99h"}
    await tenant.write(rollout={"requiredApprovals": 20, "promotedFrom": source, "shadow": {"minChecks": 10**9}})
    assert (await rig.chat("About zebras.")).refusal == (400, "judge_blocked")


@fields(
    *("rollout.agentEvaluation.cronJobRef.name", "rollout.agentEvaluation.deadline"),
    *(f"rollout.agentEvaluation.marks.{name}" for name in ("score", "view", "min", "max")),
)
async def test_both_runs_of_an_agents_evaluation_enforce_it(company, tenant, rig):
    await apply_template(tenant, "agent:1")
    await tenant.write(rollout=UNGATED | {"agentEvaluation": GATE})
    jobs = [job["metadata"]["name"] for job in await tenant.all(kinds.JOBS)]
    assert len(jobs) == 2
    for job in jobs:
        config = await company.config(tenant, names.job_input_name(job))
        rig.sidecar.apply(config.model_copy(update={"operator": None}))
        await assert_blocks(company, rig)


@fields("rollout.restartWorkloads")
async def test_a_workload_without_the_sidecar_is_rolled(company, tenant):
    workload = await tenant.apply(objects.stateful_set())
    await tenant.apply(objects.owned_by(workload, objects.pod()))
    await tenant.write(rollout=UNGATED | {"restartWorkloads": False})
    rolled = await tenant.get(kinds.WORKLOADS["StatefulSet"], "agent")
    assert names.RESTART_ANNOTATION in rolled["spec"]["template"]["metadata"]["annotations"]


@fields(
    *("podSelector.matchLabels", "podSelector.matchExpressions.key", "podSelector.matchExpressions.operator"),
    "podSelector.matchExpressions.values",
)
async def test_pods_that_a_binding_lets_go_follow_the_mandate_while_they_run(company, tenant):
    """Admission refuses their successors: see tests/admission/test_mandates.py."""
    await company.start_pod(tenant)
    await tenant.write(podSelector={"matchExpressions": [{"key": "app", "operator": "In", "values": ["other"]}]})
    for rule in ("Narrowed.", "Deleted."):
        await company.apply_policy(**LAX, rule=rule)
        await company.settle()
        assert await company.enforced(tenant) == (await company.jobs.policy()).digest
        await company.kube.delete(kinds.BINDINGS, tenant.name, "agent")


@fields("upstreams.name", "upstreams.url", "upstreams.credentialKey", "upstreams.allowedModels")
@fields("audit.content", "audit.userHashKey", "sidecar.port", "evaluationServiceAccountName")
async def test_settings_that_bear_on_no_verdict(company, tenant, rig):
    upstream = {"url": f"{rig.upstream.url}/", "credentialKey": "KEY", "allowedModels": ["*"]}
    audit = {"content": "Full", "userHashKey": "MISSING"}
    await tenant.write(upstream, audit=audit, sidecar={"port": 9000}, evaluationServiceAccountName="a")
    await assert_blocks(company, rig)


@fields(*(f"upstreams.identity.{name}" for name in ("provider", "region", "service", "scope")))
async def test_an_upstreams_identity_only_signs_what_has_passed(monkeypatch, company, tenant, rig):
    """`monkeypatch` comes first, so that it outlasts the sidecar, which must ask no cloud for a token."""
    token = BearerToken("token", time.time() + 3600)
    monkeypatch.setattr(signer, "renewal_of", lambda *_: Renewal(lambda: token))
    for identity in ({"provider": "Azure", "scope": "a"}, {"provider": "AWS", "region": "a", "service": "b"}):
        await tenant.write({"identity": identity})
        await assert_blocks(company, rig)


async def test_a_file_too_large_to_hold_it_loses_the_tenants_settings_and_not_the_mandate(company, tenant):
    await tenant.write(upstreams=manifests.large_upstreams(14))
    await company.apply_policy(**LAX, tools=manifests.LARGE_TOOLS)
    await company.settle()
    assert await company.enforced(tenant) == (await company.jobs.policy()).digest
    assert (await company.binding(tenant)).status.health().reason == "ConfigurationTooLarge"


async def test_the_sidecars_config_map_is_put_right(company, tenant):
    """Only a cluster's administrator can edit it, but a tenant can delete it."""
    name, whole = names.config_map_name("agent"), await company.file(tenant)
    without = (await company.config(tenant)).model_copy(update={"policies": [], "mandates": {}}).render()
    await company.kube.patch(kinds.CONFIG_MAPS, tenant.name, name, {"data": {names.CONFIG_FILE: without}})
    await company.settle()
    assert await company.file(tenant) == whole
    await company.kube.delete(kinds.CONFIG_MAPS, tenant.name, name)
    company.restart()
    await company.settle()
    assert await company.file(tenant) == whole


async def test_it_reaches_pods_even_if_the_tenant_makes_the_rest_of_a_reconcile_fail(company, tenant, monkeypatch):
    async def refuse(*_):
        raise RuntimeError("refused")

    monkeypatch.setattr("judgeguard.controller.binding.reconciler.BindingReconciler._decide", refuse)
    await company.apply_policy(**LAX, rule="Another.")
    with pytest.raises(RuntimeError, match="refused"):
        await company.settle()
    assert await company.enforced(tenant) == (await company.jobs.policy()).digest


async def test_a_sidecar_that_knows_no_mandates_enforces_the_policy_until_it_is_rolled(company, tenant):
    await tenant.apply(manifests.policy(model=company.name, evaluation=None))
    workload = await tenant.apply(objects.stateful_set())
    pod = inject(objects.owned_by(workload, objects.pod()), await company.binding(tenant), objects.SETTINGS)
    del pod["metadata"]["annotations"][names.INJECTED_BY_ANNOTATION]
    await tenant.apply(pod)
    await tenant.write({"unjudgedRoutes": ["*"]}, rollout=UNGATED | {"restartWorkloads": False})
    oldest = json.loads(await company.file(tenant))
    assert oldest.pop("newer")["mandates"]
    assert compatibility.oldest_reads(oldest)
    assert (oldest["policies"][0]["name"], oldest["upstreams"][0].get("unjudgedRoutes")) == (company.policy, None)
    assert [gap.reason for gap in (await company.status()).gaps] == ["SidecarTooOld"]
    rolled = await tenant.get(kinds.WORKLOADS["StatefulSet"], "agent")
    assert names.RESTART_ANNOTATION in rolled["spec"]["template"]["metadata"]["annotations"]


def leaves(node, path=()):
    node = node.get("items", node)
    if "properties" not in node:
        return {".".join(path)}
    return {leaf for name, child in node["properties"].items() for leaf in leaves(child, (*path, name))}


def test_every_field_of_a_binding_has_been_tried():
    """For a new field: work out how it could weaken a mandate, close that, and try it in a test above."""
    assert leaves(schema_of(JudgeBinding)["properties"]["spec"]) == TRIED
