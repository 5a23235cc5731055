"""`coverage` and its metric, on what the real reconcilers wrote to a real API server."""

import asyncio
import csv
import json
from datetime import timedelta

import pytest
from prometheus_client import REGISTRY

from judgeguard import clock
from judgeguard.api import names
from judgeguard.controller.metrics import collecting
from judgeguard.injection.pod import inject
from judgeguard.kube import kinds
from tests.support import manifests, objects
from tests.support.api_server import api_server
from tests.support.commands import cli
from tests.support.company import company_fixture  # noqa: F401
from tests.support.control_plane import Space, kube_fixture, space_fixture  # noqa: F401
from tests.support.guides import guide_blocks, run_block
from tests.support.reconcilers import Operator
from tests.support.roles import grant

WITH_KEY = [{"name": "agent", "image": "agent:1", "env": [{"name": "OPENAI_API_KEY", "value": "not-shown"}]}]


@pytest.fixture(scope="module")
def server(tools_path):
    """Its own, since -A would show what other tests leave behind."""
    with api_server(tools_path) as server:
        yield server


@pytest.fixture
async def shop(space):
    """One guarded pod, and a Deployment that nobody has bound."""
    operator = Operator(space)
    await space.label({names.PROTECT_BINDINGS_LABEL: "true"})
    await operator.activate()
    await space.apply(inject(objects.pod(), await operator.binding(), objects.SETTINGS))
    deployment = objects.stateful_set("chatbot") | {"kind": "Deployment"}
    deployment["spec"]["template"]["spec"] = {"containers": WITH_KEY}
    await space.apply(deployment)
    owner = {"kind": "ReplicaSet", "metadata": {"name": "chatbot-5d9", "uid": "1"}}
    labels = {"app": "chatbot", "pod-template-hash": "5d9"}
    await space.apply(objects.owned_by(owner, objects.pod("chatbot-5d9-a", labels, containers=WITH_KEY)))
    await operator.settle()
    yield operator
    await space.kube.delete(kinds.NAMESPACES, "", space.name)


async def coverage(server, *arguments):
    return await asyncio.to_thread(cli, "coverage", f"--kubeconfig={server.kubeconfig}", *arguments)


async def test_the_guide_works_as_written(server, shop, tmp_path):
    fleet, wide, patch, in_ci = guide_blocks("check-coverage.md", "sh", shop=shop.space.name)
    (table,) = guide_blocks("check-coverage.md", "text", shop=shop.space.name)

    async def run(block, status):
        result = await asyncio.to_thread(run_block, block, server, tmp_path)
        assert result.returncode == status, result.stderr
        return result.stdout

    assert (await run(fleet, 1)).split() == table.split()
    assert "It sets OPENAI_API_KEY. Apply a JudgeBinding" in await run(wide, 1)
    await run(patch, 0)
    # As the Deployment's controller would.
    await shop.space.kube.delete(kinds.PODS, shop.space.name, "chatbot-5d9-a")
    await run(in_ci, 0)
    (row,) = csv.DictReader((tmp_path / "coverage.csv").read_text().splitlines())
    assert (row["name"], row["state"], row["policies"], row["protected"]) == ("agent", "Covered", "banking", "true")


async def test_json_csv_and_the_metric_agree_and_text_stays_text(server, shop):
    space, name = shop.space, shop.space.name
    formula = {"kind": "=cmd()", "metadata": {"name": "@SUM(A1)", "uid": "2"}}
    await space.apply(objects.owned_by(formula, objects.pod("odd")))
    await shop.settle()

    report = json.loads((await coverage(server, "-n", name, "-o", "json")).stdout)
    assert [(row["kind"], row["reason"], row["guarded"], row["pods"]) for row in report["rows"]] == [
        ("JudgeBinding", "UnguardedPods", 1, 2),
        ("=cmd()", "NoSidecar", 0, 1),
        ("Deployment", "CallsModels", 0, 1),
    ]
    assert report["total"] == {"uncovered": 3, "suspended": 0, "pending": 0, "exempt": 0, "covered": 0}
    rows = list(csv.DictReader((await coverage(server, "-n", name, "-o", "csv")).stdout.splitlines()))
    assert [list(row) for row in rows] == [list(row) for row in report["rows"]]
    assert (rows[1]["kind"], rows[1]["name"]) == ("'=cmd()", "'@SUM(A1)")
    with collecting(shop.store):
        for kind, reason in (("JudgeBinding", "UnguardedPods"), ("Workload", "NoSidecar"), ("Workload", "CallsModels")):
            labels = {"namespace": name, "kind": kind, "state": "Uncovered", "reason": reason}
            assert REGISTRY.get_sample_value("judgeguard_coverage", labels) == 1
    assert REGISTRY.get_sample_value("judgeguard_coverage", labels) is None


async def test_a_mandate_brings_in_a_namespace_that_never_opted_in_and_a_team_is_told_what_it_cannot_see(server, kube):
    space = await Space.create(kube, {"tier": "gold"})
    await space.apply(objects.stateful_set())
    assert (await coverage(server, "-A")).stderr.startswith("No binding, and no workload")
    spec = {"namespaceSelector": {"matchLabels": {"tier": "gold"}}, "podSelector": {"matchLabels": {"app": "agent"}}}
    spec["policies"] = [{"namespace": "security", "name": "no-cards"}]
    await kube.create(kinds.MANDATES, manifests.resource("JudgeMandate", "cards", spec))
    result = await coverage(server, "-A")
    assert (result.exit_code, result.stdout.split()[8:13]) == (
        1,
        [space.name, "StatefulSet/agent", "Uncovered", "RequiredByMandate", "0/0"],
    )

    for arguments, words in [(["-n", "missing"], "no namespace missing"), (["-A", "--as=alice"], "view bound to you")]:
        result = await coverage(server, *arguments)
        assert (result.exit_code, result.stdout, words in result.stderr) == (2, "", True)
    await grant(space, "view", [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}], ["alice"])
    async with asyncio.timeout(60):
        while (result := await coverage(server, "-n", space.name, "--as=alice")).exit_code == 2:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    assert "you may not list JudgeMandates" in result.stderr
    await kube.delete(kinds.MANDATES, "", "cards")


async def test_a_tenants_line_follows_a_mandate_through_its_evaluation_a_suspension_and_an_exemption(server, company):
    await company.found()
    tenant = await company.tenant()

    async def line():
        await company.settle()
        result = await coverage(server, "-n", tenant.name, "-o", "json")
        (row,) = json.loads(result.stdout)["rows"]
        assert row["mandates"] == [company.name]
        return result.exit_code, row["state"], row["policies"], row["suspended"]

    assert await line() == (1, "Pending", ["banking"], [])
    await company.evaluate()
    assert await line() == (0, "Covered", ["banking", company.policy], [])
    suspension = {"policy": "banking", "until": in_an_hour(), "reason": "A test."}
    await company.security.apply(manifests.resource("JudgeSuspension", "one", suspension))
    assert await line() == (1, "Suspended", ["banking", company.policy], [company.policy])
    await company.apply_mandate(exemptions=[{"namespace": tenant.name, "reason": "A test.", "until": in_an_hour()}])
    assert await line() == (0, "Exempt", ["banking"], [])


def in_an_hour():
    return clock.stamp(clock.now() + timedelta(hours=1))
