"""What the commands show of a mandate: in its policy's namespace, and in a tenant's."""

import asyncio
import json

from click.testing import CliRunner

from judgeguard.accounting import chargeback
from judgeguard.api.ledger import Enforcement
from judgeguard.cli.main import main
from judgeguard.controller.metrics import BindingCollector
from tests.support import manifests, objects
from tests.support.books import Account
from tests.test_docs import DOCS, blocks


async def test_a_mandated_policy_is_followed_and_approved_like_a_bound_one(company, server):
    async def run(space, *arguments):
        flags = ["-n", space.name, "--kubeconfig", server.kubeconfig]
        return await asyncio.to_thread(CliRunner().invoke, main, [*arguments, *flags])

    await company.found()
    security, tenant = company.security, await company.tenant()
    await company.evaluate()
    await company.apply_mandate(rollout={"requiredApprovals": 1})
    await company.apply_policy(rule="Another.")
    await company.evaluate()

    at_home = (await run(security, "status")).stdout
    assert (f"JudgeMandate {company.name}  Reconciling" in at_home, "No binding lists" in at_home) == (True, False)
    assert json.loads((await run(security, "status", "-o", "json")).stdout)["mandates"][0]["covered"] == 1
    assert f"which is active in judgemandate/{company.name}" in (await run(security, "approve", "banking")).stderr
    assert f"judgemandate/{company.name}" in (await run(security, "history", "banking")).stdout
    assert "is mandated" in (await run(security, "rollback", "banking")).stderr
    assert (await run(security, "report", "banking")).exit_code == 0
    assert "banking" in (await run(security, "diff", f"ns:{security.name}", "ns:default")).stdout

    assert f"JudgeMandate {company.name} " in (await run(tenant, "status", f"judgemandate/{company.name}")).stdout
    gauges = {family.name: family.samples for family in BindingCollector(company.store).collect()}
    (held,) = (sample.labels for sample in gauges["judgeguard_binding_policy_held"] if sample.value)
    assert list(held.values()) == [security.name, f"judgemandate/{company.name}", "banking", "Approval"]

    there = (await run(tenant, "status")).stdout
    assert (company.policy in there, f"JudgeMandate {company.name}: It is enforced." in there) == (True, True)
    assert (await run(tenant, "diff", f"ns:{tenant.name}", f"ns:{tenant.name}")).exit_code == 0


async def test_replace_judge_bars_a_judge_that_a_mandates_tenants_may_not_call(company, server, tmp_path, monkeypatch):
    async def barred(selector):
        await company.apply(manifests.model(f"{company.name}-new", namespaceSelector=selector))
        arguments = ["replace-judge", company.name, f"{company.name}-new", "--dry-run", "-o", "json"]
        result = await asyncio.to_thread(CliRunner().invoke, main, [*arguments, "--kubeconfig", server.kubeconfig])
        return json.loads(result.stdout)["barred"]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    await company.found()
    tenant = await company.tenant()
    await company.evaluate()
    at_home = {"matchLabels": {"kubernetes.io/metadata.name": company.security.name}}
    assert f"enforces it in {tenant.name}, where" in (await barred(at_home))[company.policy]
    assert await barred({"matchLabels": {"company": company.name}}) == {}


def test_the_guides_policy_passes_its_evaluation():
    """tests/cluster/test_mandate.py runs the guide's commands."""
    (text,) = blocks(DOCS / "guides/mandate.md", "yaml")
    result = CliRunner().invoke(main, ["eval", "-f", "-"], input=text)
    assert result.exit_code == 0, result.output


def test_units_are_booked_to_the_tenant_and_shown_by_mandate():
    """The operator says whose they are, and a pod cannot. Late ones follow a mandate that has gone."""
    binding = objects.binding(status={"policies": [{"name": "security/banking", "mandate": "company"}]})
    rows = [objects.row(mandate="company"), objects.row(policy="security/banking", units="0.25")]
    account = Account(binding).count(objects.caller(), objects.report(rows=rows))
    span = Enforcement(policy="security/banking", digest="d", since=objects.ago(60), mandate="company")
    account.book.keep(account.book.ledger().model_copy(update={"enforced": [span]}))
    account.binding = objects.with_status(binding, policies=[])
    account.count(objects.caller(), objects.report(2, rows=rows))
    bill = chargeback.charge([account.book.ledger()], "all", chargeback.parse_keys(("mandate,namespace",)), objects.NOW)
    assert {key: float(row.counts.units) for key, row in bill.rows.items()} == {
        ("", "team", "enforcement"): 0.2,
        ("company", "team", "enforcement"): 0.5,
    }
    assert account.status.usage.units == 0.7
