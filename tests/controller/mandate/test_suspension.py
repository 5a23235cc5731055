"""Only a suspension in the policy's own namespace suspends a mandated policy."""

import asyncio

from judgeguard.controller.metrics import BindingCollector
from judgeguard.kube import kinds
from tests.controller.binding.test_suspensions import suspension
from tests.controller.mandate.test_weakening import VIOLATION, assert_blocks, rig, tenant  # noqa: F401
from tests.support.commands import cli


async def test_a_tenant_cannot_suspend_it_and_its_owner_can(company, tenant, rig):  # noqa: F811
    await tenant.apply(suspension())
    await tenant.write()
    assert [each.policy for each in (await company.config(tenant)).suspensions] == ["banking"]
    await assert_blocks(company, rig)

    await company.security.apply(suspension("owners"))
    await tenant.write()
    assert (await rig.chat(VIOLATION)).status == 200
    for status in (await company.status(), (await company.binding(tenant)).status):
        assert f"{company.policy} only logs until" in status.condition("Suspended").message

    await company.kube.delete(kinds.SUSPENSIONS, company.security.name, "owners")
    await tenant.write()
    assert (await rig.chat(VIOLATION)).refusal == (400, "judge_blocked")
    assert (await company.status()).condition("Suspended") is None


async def test_its_owner_is_told_how_far_it_reaches_and_finds_it_in_history_and_metrics(company, server):
    async def run(space, *arguments):
        return await asyncio.to_thread(cli, *arguments, "-n", space.name, "--kubeconfig", server.kubeconfig)

    await company.found(policy={"evaluation": None}, rollout={"requireEvaluation": False})
    security, other = company.security, await company.tenant()
    await company.settle()
    proposed = await run(security, "suspend", "banking", "--for", "30m", "--reason", "Blocks customers.")
    assert f"every namespace that JudgeMandate {company.name} selects" in proposed.stderr

    await security.apply(suspension("owners"))
    await company.settle()
    gauges = {family.name: family.samples for family in BindingCollector(company.store).collect()}
    suspended = {each.labels["namespace"] for each in gauges["judgeguard_binding_policy_suspended"] if each.value}
    assert suspended == {security.name, other.name}

    await company.kube.delete(kinds.SUSPENSIONS, security.name, "owners")
    await company.settle()
    assert f"Suspended in judgemandate/{company.name} from " in (await run(security, "history", "banking")).stdout
    assert f"history banking -n {security.name}" in (await run(other, "history", company.policy)).stderr
