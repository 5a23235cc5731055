"""Only a suspension in the policy's own namespace suspends a mandated policy."""

from judgeguard.kube import kinds
from tests.controller.binding.test_suspensions import suspension
from tests.controller.mandate.test_weakening import VIOLATION, assert_blocks, rig, tenant  # noqa: F401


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
