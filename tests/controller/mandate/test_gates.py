"""A mandate's policies pass their gates once, at home, and what has passed reaches every selected binding."""

from judgeguard.api import names
from judgeguard.kube import kinds
from tests.support import manifests
from tests.support.control_plane import ENABLED

UNGATED = {"rollout": {"requireEvaluation": False}}


async def test_one_job_opens_the_gate_for_all_and_the_last_good_revision_stays(company):
    await company.found(policy={"marks": {"maxRegressions": 0, "minRecall": 0.5}})
    tenants, other = [await company.tenant(), await company.tenant()], await company.namespace(ENABLED)
    await other.apply(manifests.detecting(evaluation=None))
    await company.apply_binding(other)
    await company.settle()
    assert (await company.counts(), await company.enforced(tenants[0])) == ({"pending": 2}, None)

    await company.evaluate()
    first = (await company.status()).policy(company.policy).active_digest
    assert first
    assert [await company.enforced(each) for each in (*tenants, other)] == [first, first, None]
    assert ((await company.status()).health().state, await company.counts()) == ("Ready", {"covered": 2})
    assert [job["metadata"]["namespace"] async for job in company.narrow.each(kinds.JOBS)] == [company.security.name]
    own, mandated = (await company.binding(tenants[0])).status.policies
    assert (own.name, mandated.name, mandated.mandate) == ("banking", company.policy, company.name)

    for rule, wrong, reason in (("Bad.", ["poem", "recipe"], "EvaluationFailed"), ("Worse.", ["poem"], "Regressed")):
        await company.apply_policy(rule=rule, marks={"maxRegressions": 0, "minRecall": 0.5}, revisionHistoryLimit=0)
        writes = await company.evaluate(wrong)
        assert (await company.status()).health()[:2] == ("Stalled", reason)
        assert [path for path in writes if tenants[0].name in path] == []
        assert (await company.enforced(tenants[0]), await company.counts()) == (first, {"covered": 2})

    await company.apply_policy(rule="Better.")
    writes = await company.evaluate()
    assert await company.enforced(tenants[1]) == (await company.jobs.policy()).digest != first
    written = [path.split("/")[-1] for path in writes if tenants[1].name in path]
    assert written == ["judgeguard-sidecar-agent", "status", f"binding.{tenants[1].name}.agent"]

    await company.apply_mandate(policies=[{"namespace": company.security.name, "name": "banking", "digest": first}])
    await company.settle()
    assert await company.enforced(tenants[1]) == first
    company.restart()
    assert await company.settle() == []


async def test_only_approvals_in_the_policys_namespace_count_and_its_floor_holds(company):
    await company.found(policy={"evaluation": None}, **UNGATED)
    await company.security.label({names.MIN_APPROVALS_LABEL: "1"})
    tenant = await company.tenant()
    await company.settle()
    digest = (await company.status()).policy(company.policy).candidate_digest
    approval = manifests.resource("JudgeApproval", "a", {"policy": "banking", "digest": digest, "approver": "one"})
    await tenant.apply(approval)
    await company.settle()
    assert f"approve banking -n {company.security.name}" in (await company.status()).health().message
    assert await company.enforced(tenant) is None

    await company.security.apply(approval)
    await company.settle()
    assert await company.enforced(tenant) == digest
    assert (await company.binding(tenant)).status.policy(company.policy).approved_by == ["one"]


async def test_its_evaluation_uses_a_secret_of_the_policys_own_namespace(company):
    await company.found(model={"credentialKey": "KEY"})
    await company.tenant(credentialsSecretRef={"name": "tenants"})
    await company.settle()
    assert (await company.status()).health().reason == "NoCredentials"
    await company.apply_mandate(credentialsSecretRef={"name": "ours"})
    await company.settle()
    (job,) = await company.security.all(kinds.JOBS)
    assert [v["secret"]["secretName"] for v in job["spec"]["template"]["spec"]["volumes"] if "secret" in v] == ["ours"]


async def test_its_evaluation_runs_as_its_own_service_account(company):
    await company.found(model={"identity": {"provider": "AWS"}})
    await company.tenant(evaluationServiceAccountName="tenants")
    await company.settle()
    assert (await company.status()).health().reason == "NoCredentials"
    await company.apply_mandate(evaluationServiceAccountName="ours")
    await company.settle()
    (job,) = await company.security.all(kinds.JOBS)
    assert job["spec"]["template"]["spec"]["serviceAccountName"] == "ours"


async def test_a_deleted_policy_and_revision_stay_in_force_until_a_successor_is_active(company):
    await company.found(policy={"evaluation": None}, **UNGATED)
    tenant = await company.tenant()
    await company.settle()
    digest, home = await company.enforced(tenant), company.security.name
    await company.kube.delete(kinds.POLICIES, home, "banking")
    await company.kube.delete(kinds.REVISIONS, home, names.revision_name("banking", digest))
    await company.apply_mandate(policies=[{"namespace": home, "name": "next"}], **UNGATED)
    company.restart()
    await company.settle()
    late = await company.tenant()
    await company.settle()
    assert [await company.enforced(each) for each in (tenant, late)] == [digest, digest]

    await company.security.apply(manifests.detecting("next", evaluation=None))
    await company.settle()
    assert (await company.config(tenant)).mandates == {f"{home}/next": company.name}
    assert await company.security.get(kinds.REVISIONS, names.revision_name("banking", digest)) is None


async def test_a_revision_of_which_no_copy_is_left_refuses_calls_rather_than_passing_them(company):
    await company.found(policy={"evaluation": None}, **UNGATED)
    await company.settle()
    digest = (await company.status()).policy(company.policy).active_digest
    await company.kube.delete(kinds.POLICIES, company.security.name, "banking")
    await company.kube.delete(kinds.REVISIONS, company.security.name, names.revision_name("banking", digest))
    tenant = await company.tenant()
    await company.settle()
    assert (await company.status()).health().reason == "RevisionLost"
    assert (await company.config(tenant)).waiting


async def test_of_two_mandates_on_one_policy_the_older_decides_and_the_other_says_so(company):
    await company.found(policy={"evaluation": None}, **UNGATED)
    await company.apply_mandate("-2", **UNGATED)
    tenant = await company.tenant()
    await company.settle()
    assert [policy.name for policy in (await company.config(tenant)).policies] == [company.policy, "banking"]
    assert ((await company.status()).covered, (await company.status("-2")).covered) == (1, 1)

    await company.apply_mandate("-2", rollout={"requireEvaluation": False, "requiredApprovals": 1})
    await company.apply_policy(rule="Another.", evaluation=None)
    await company.settle()
    assert await company.enforced(tenant) == (await company.jobs.policy()).digest
    assert [gap.reason for gap in (await company.status("-2")).gaps] == ["OtherRevision"]


async def test_deleting_it_or_relabelling_the_namespace_gives_the_binding_its_own_settings_back(company):
    await company.found(policy={"evaluation": None}, **UNGATED)
    tenants = [await company.tenant(blockedTurns="Keep") for _ in range(2)]
    await company.settle()
    await tenants[0].label({"tier": "other"})
    await company.settle()
    assert [(await company.config(each)).blocked_turns for each in tenants] == ["Keep", "Replace"]
    await company.kube.delete(kinds.MANDATES, "", company.name)
    await company.settle()
    for tenant in tenants:
        status, config = (await company.binding(tenant)).status, await company.config(tenant)
        assert (status.mandates, [state.name for state in status.policies]) == (None, ["banking"])
        assert (config.mandates, len(config.policies), config.blocked_turns) == ({}, 1, "Keep")
