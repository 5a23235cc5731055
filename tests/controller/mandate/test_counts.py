"""What a mandate's status says of each selected namespace."""

import json
from datetime import timedelta

import pytest

from judgeguard import __version__, clock
from judgeguard.api import names
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.status.mandate import MAX_GAPS
from judgeguard.controller.mandate import tally
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.store import Store
from tests.support import manifests, objects
from tests.support.books import next_report, take
from tests.support.control_plane import ENABLED

UNGATED = {"policy": {"evaluation": None}, "rollout": {"requireEvaluation": False}}


async def gaps(company):
    await company.settle()
    return [(gap.state, gap.reason) for gap in (await company.status()).gaps]


async def report(company, tenant, pod, *problems):
    fields = {"version": __version__, "config_id": (await company.config(tenant)).id, "problems": list(problems)}
    await take(company.books, next_report(pod, **fields))


async def test_a_binding_is_covered_once_it_has_the_key_and_its_pods_have_the_revision(company):
    await company.found(model={"credentialKey": "KEY"}, **UNGATED)
    tenant = await company.tenant()
    assert await gaps(company) == [("Uncovered", "MissingCredential")]
    assert (await company.status()).health().state == "Ready"
    assert "needs the key KEY" in (await company.binding(tenant)).status.condition("MandatesMet").message

    await company.apply_binding(tenant, credentialsSecretRef={"name": "keys"})
    pod = await company.start_pod(tenant)
    assert await gaps(company) == [("Pending", "Publishing")]
    for reason, about, expected in (
        ("MissingCredential", "KEY", [("Uncovered", "MissingCredential")]),
        ("JudgeUnavailable", company.name, [("Uncovered", "JudgeUnavailable")]),
        ("MissingCredential", "AN_UPSTREAMS_KEY", []),
    ):
        await report(company, tenant, pod, {"reason": reason, "message": "m", "about": about})
        assert await gaps(company) == expected
    assert await company.counts() == {"covered": 1}


async def test_a_pod_without_the_judges_identity_leaves_its_binding_uncovered(company):
    await company.found(model={"identity": {"provider": "Google"}}, **UNGATED)
    tenant = await company.tenant()
    pod = await company.start_pod(tenant)
    await company.settle()
    for about, expected in ((company.name, [("Uncovered", "MissingCredential")]), (None, [])):
        await report(company, tenant, pod, {"reason": "MissingCredential", "message": "m", "about": about})
        assert await gaps(company) == expected
    assert [path for path in company.narrow.writes if "secrets" in path] == []


async def test_a_judge_that_is_not_allowed_in_a_namespace_is_not_called_there(company):
    only_at_home = {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}
    await company.found(model={"namespaceSelector": only_at_home}, **UNGATED)
    tenant = await company.tenant()
    assert await gaps(company) == [("Uncovered", "JudgeNotAllowed")]
    assert (await company.config(tenant)).policies[0].withdrawn


async def test_namespaces_and_pods_that_no_sidecar_reaches_are_uncovered(company):
    await company.found(podSelector={"matchLabels": {"role": "agent"}}, **UNGATED)
    assert (await gaps(company), (await company.status()).condition("NoGaps").reason) == ([], "NoNamespacesSelected")
    tenant = await company.namespace(ENABLED | {"tier": company.name})
    assert await gaps(company) == [("Uncovered", "NoBinding")]
    await tenant.apply(manifests.detecting(evaluation=None))
    await company.apply_binding(tenant)
    assert await gaps(company) == []
    await tenant.apply(objects.pod("stray", {"role": "agent"}))
    assert await gaps(company) == [("Uncovered", "UnboundPods")]
    await company.apply_binding(tenant, podSelector={})
    assert await gaps(company) == [("Uncovered", "UnguardedPods")]
    await tenant.label({names.INJECTION_LABEL: None})
    assert await gaps(company) == [("Uncovered", "NamespaceNotEnabled")]


async def test_an_exemption_ends_by_itself(company, pass_time):
    await company.found(**UNGATED)
    tenant = await company.tenant()
    until = (clock.now() + timedelta(seconds=90)).isoformat()
    exemptions = [{"namespace": tenant.name, "reason": "Synthetic data only.", "until": until}]
    await company.apply_mandate(exemptions=exemptions, rollout=UNGATED["rollout"])
    await company.settle()
    assert (await company.counts(), await company.enforced(tenant)) == ({"exempt": 1}, None)
    assert "Synthetic data only." in (await company.binding(tenant)).status.mandates[0].message

    pass_time(91)
    woken = [key for key, wait in company.queue.later.items() if wait <= 90]
    assert set(woken) == {Key("mandate", "", company.name), Key("binding", tenant.name, "agent")}
    company.queue.due = dict.fromkeys(woken)
    await company.settle()
    assert await company.counts() == {"covered": 1}
    assert await company.enforced(tenant)


def test_its_status_is_small_at_ten_thousand_bindings():
    store, standing = Store(), {"name": "company", "state": "Uncovered", "reason": "Why", "message": "m" * 4000}
    binding = objects.binding(status={"mandates": [standing]})
    store.bindings.within = lambda namespace: [binding] * 10
    for number in range(1000):
        labels = {"tier": "company", "kubernetes.io/metadata.name": f"team-{number}"}
        store.namespaces.put({"metadata": {"name": f"team-{number}", "resourceVersion": "1", "labels": labels}})
    status = tally.counted(store, objects.stored(JudgeMandate, manifests.mandate()), objects.NOW)
    assert (status.uncovered, len(status.gaps)) == (10_000, MAX_GAPS)
    assert len(json.dumps(status.to_json())) < 12_000


@pytest.mark.parametrize(
    ("allowed", "kept", "closed"),
    [
        ([], [], ["/embeddings", "*"]),
        (["/embeddings"], ["/embeddings", "embeddings"], ["/embeddings*", "/e*", "/*"]),
        (["files/*"], ["/files/*", "/files/*/content", "/files/a"], ["/files*", "/*/files/*"]),
        (["/file?", "/[ab]*"], ["/file?", "/[ab]*"], ["/file*", "/*"]),
    ],
)
def test_a_binding_keeps_only_the_routes_that_lie_within_the_mandates(allowed, kept, closed):
    mandate = objects.stored(JudgeMandate, manifests.mandate(allowedUnjudgedRoutes=allowed))
    assert list(filter(mandate.allows_unjudged, kept + closed)) == kept
