"""A mandate's podSelector, where the webhook holds it and where the chart's admission policy does."""

import asyncio
import subprocess
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from judgeguard.api import names
from judgeguard.cli.main import main
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError
from tests.support import manifests
from tests.support.company import company_fixture  # noqa: F401
from tests.support.objects import pod

CHART = Path(__file__).parents[2] / "charts" / "judgeguard"
AGENTS = {
    "matchLabels": {"role": "agent"},
    "matchExpressions": [
        {"key": "kind", "operator": "NotIn", "values": ["batch"]},
        {"key": "spared", "operator": "DoesNotExist"},
    ],
}
# A pod's labels, and whether AGENTS matches them.
PODS = [
    ({"role": "agent"}, True),
    ({"role": "agent", "kind": "web"}, True),
    ({"role": "agent", names.BINDING_LABEL: "agent"}, True),
    ({"role": "agent", "kind": "batch"}, False),
    ({"role": "agent", "spared": ""}, False),
    ({"role": "other"}, False),
    ({}, False),
]


def exempting(space, until):
    return [{"namespace": space.name, "reason": "Synthetic data only.", "until": until}]


async def try_pods(company, space, refusal):
    """`refusal` gives the words in which a pod with those labels is refused."""

    async def comes_to(refused):
        async with asyncio.timeout(120):
            while (company.name in await refusal(PODS[0][0])) != refused:  # noqa: ASYNC110 - the API server's cache
                await asyncio.sleep(0.05)

    await company.found(podSelector=AGENTS)
    assert await refusal(PODS[0][0]) == ""
    await space.label({"tier": company.name})
    await comes_to(True)
    assert [(labels, company.name in await refusal(labels)) for labels, _ in PODS] == PODS
    for until, refused in (("2999-01-01T01:00:00+01:00", False), ("2020-01-01T00:00:00Z", True)):
        await company.apply_mandate(podSelector=AGENTS, exemptions=exempting(space, until))
        await comes_to(refused)
    await company.apply_mandate()
    await comes_to(False)


async def test_the_webhook_refuses_such_a_pod_unless_a_binding_selects_it(company, space, webhooks):
    async def refusal(labels):
        return await webhooks.denial("validate-pod", await webhooks.mutated("mutate-pod", pod(labels=labels)))

    await try_pods(company, space, refusal)
    await company.apply_mandate(podSelector={})
    await space.apply(manifests.binding())
    assert (await refusal({"app": "agent"}), "no JudgeBinding selects it" in await refusal({})) == ("", True)


@pytest.fixture
def chart_policy(server):
    command = ["helm", "template", "judgeguard", CHART, "--namespace=default", "--show-only=templates/mandates.yaml"]
    rendered = subprocess.run(command, env=server.env, capture_output=True, text=True, check=True).stdout
    server.default.kubectl("create", "--validate=false", "-f", "-", stdin=rendered)
    yield
    server.default.kubectl("delete", "--wait=false", "-f", "-", stdin=rendered)


@pytest.mark.usefixtures("chart_policy")
async def test_the_chart_refuses_it_in_a_namespace_that_the_webhook_never_sees(company, space):
    async def refusal(labels):
        manifest = pod(labels=labels)
        manifest["metadata"]["namespace"] = space.name
        try:
            await space.kube.create(kinds.PODS, manifest, dry_run=True)
        except KubeError as error:
            return str(error)
        return ""

    await space.label({names.INJECTION_LABEL: None})
    await try_pods(company, space, refusal)


async def test_authors_are_warned_of_what_will_not_work_as_it_reads(company, space, webhooks):
    await company.found(policy={"onError": "Allow"}, allowedUnjudgedRoutes=["/files/*"])
    policies = [{"namespace": company.security.name, "name": name} for name in ("banking", "absent")]
    mandate = manifests.mandate(policies=policies, exemptions=exempting(space, "2020-01-01T00:00:00Z"))
    fails_open, absent, ended = (await webhooks.review("validate", mandate))["warnings"]
    assert ("onError: Allow" in fails_open, "/absent does not" in absent, space.name in ended) == (True, True, True)

    binding = manifests.binding(upstreams=[{"name": "a", "url": "http://a", "unjudgedRoutes": ["/files/*", "/audio"]}])
    assert (await webhooks.review("validate", binding))["warnings"] == []
    await space.label({"tier": company.name})
    (closed,) = (await webhooks.review("validate", binding))["warnings"]
    assert f"JudgeMandate {company.name} keeps /audio closed" in closed


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"namespaceSelector": None}, "spec.namespaceSelector"),
        ({"policies": []}, "spec.policies"),
        ({"policies": [{"name": "a"}]}, "spec.policies[0].namespace"),
        ({"policies": [{"namespace": "a", "name": "b"} for _ in range(2)]}, "spec.policies"),
        ({"exemptions": [{"namespace": "a", "reason": "r"}]}, "spec.exemptions[0].until"),
        ({"exemptions": [{"namespace": "a", "reason": " ", "until": "2030-01-01T00:00:00Z"}]}, "exemptions[0].reason"),
        *(
            ({"exemptions": [{"namespace": "a", "reason": "r", "until": until}]}, "spec.exemptions[0].until")
            for until in ("2030-02-30T00:00:00Z", "2030-01-01T00:00:00", "2030-01-01", "2030-01-01T00:00:00+25:00")
        ),
    ],
)
async def test_a_cluster_and_validate_both_name_the_wrong_field(space, webhooks, spec, field):
    manifest = manifests.mandate(space.name, **spec)
    try:
        refusal = await webhooks.denial("validate", await space.kube.create(kinds.MANDATES, manifest, dry_run=True))
    except KubeError as error:
        refusal = str(error)
    assert field in refusal
    result = CliRunner().invoke(main, ["validate", "-f", "-"], input=yaml.safe_dump(manifest))
    assert (result.exit_code, field in result.stderr) == (2, True)
