"""One evaluation for several namespaces, and only from one that the platform team answers for."""

import dataclasses

import pytest

from judgeguard.api import names
from judgeguard.controller.policy.reconciler import PolicyReconciler
from judgeguard.controller.policy.shared_runs import GRACE_SECONDS
from judgeguard.kube import kinds
from judgeguard.kube.results import read_shards
from judgeguard.protocol.results import merge_shards
from tests.support import manifests
from tests.support.control_plane import Space
from tests.support.reconcilers import Operator

AT_URL = {"cases": {"url": {"address": "http://127.0.0.1:9/cases.jsonl", "sha256": "0" * 64}}}


class Tenant(Operator):
    """Its store shows the other namespace's revisions too, as the real one does."""

    def __init__(self, space, other):
        self.other = other
        super().__init__(space)

    def trust(self, *operators):
        trusted = frozenset(each.space.name for each in operators)
        self.reconcilers["policy"] = PolicyReconciler(dataclasses.replace(self.cluster, shared_from=trusted))

    async def relist(self, *kinds_changed):
        await super().relist(*kinds_changed)
        self.store.revisions._buried.clear()
        for revision in await self.other.space.all(kinds.REVISIONS):
            self.store.revisions.put(revision)

    async def start(self, **policy):
        await self.apply_model()
        await self.apply_binding(credentialsSecretRef={"name": "keys"}, evaluationServiceAccountName="default")
        await self.edit(**policy)

    async def edit(self, **policy):
        await self.apply_policy(**policy)
        await self.settle()

    async def run(self):
        return self.store.revisions.get(self.space.name, (await self.policy()).status.revision).status.evaluation


@pytest.fixture
async def platform(kube):
    return Operator(await Space.create(kube))


@pytest.fixture
def tenant(space, platform):
    tenant = Tenant(space, platform)
    tenant.trust(platform)
    return tenant


async def begin(platform, **policy):
    await platform.apply_model()
    await platform.apply_policy(**policy)
    await platform.settle()


async def evaluate(platform, wrong=(), **policy):
    await begin(platform, **policy)
    await platform.finish(await platform.running_job(), wrong=wrong)
    await platform.settle()


async def test_a_tenant_waits_for_the_trusted_result_holds_it_to_its_own_marks_and_pays_nothing(platform, tenant):
    await begin(platform, marks={"minRecall": 0.5})
    await tenant.start()
    assert f"waits for the result in namespace {platform.space.name}" in (await tenant.state()).message

    await platform.finish(await platform.running_job(), wrong=["poem"])
    await platform.settle()
    await tenant.settle()
    assert ((await tenant.run()).phase, (await tenant.state()).active_digest) == ("Failed", None)
    (theirs,) = await platform.space.all(kinds.REVISIONS)
    await platform.space.kube.delete(kinds.REVISIONS, platform.space.name, theirs["metadata"]["name"])
    await tenant.edit(marks={"minRecall": 0.5})
    assert await tenant.enforced() == [theirs["spec"]["digest"]]
    assert (await tenant.space.all(kinds.JOBS), (await tenant.binding()).status.usage.breakdown) == ([], [])

    await tenant.edit(marks={"minRecall": 0.5}, annotations={names.RERUN_ANNOTATION: "1"})
    await tenant.running_job()


async def test_another_tenants_result_counts_only_once_a_mandate_is_kept_there(platform, tenant):
    tenant.trust()
    await evaluate(platform)
    await tenant.start()
    await tenant.running_job()

    mandate = manifests.mandate(tenant.space.name, f"{platform.space.name}/other")
    mandate["metadata"]["labels"] = {"kubernetes.io/metadata.name": tenant.space.name}
    await tenant.space.apply(mandate)
    await evaluate(platform, rule="Reworded.")
    await tenant.edit(rule="Reworded.")
    assert ((await tenant.run()).phase, (await tenant.run()).shared_from) == ("Passed", platform.space.name)
    await tenant.space.kube.delete(kinds.MANDATES, "", tenant.space.name)


async def test_a_trusted_namespace_takes_no_result(platform, tenant):
    tenant.trust(platform, tenant)
    await evaluate(platform)
    await tenant.start()
    await tenant.running_job()


@pytest.mark.parametrize("differing", [{"samples": 2}, {"cases": {"inline": manifests.CASES[1:]}}, "drift"])
async def test_what_was_not_measured_there_gets_its_own_job(platform, tenant, differing, pass_time):
    await evaluate(platform)
    if differing == "drift":
        await platform.space.set_status(kinds.REVISIONS, (await platform.policy()).status.revision, {"drift": "Yes."})
    await tenant.start(marks=None if differing == "drift" else differing)
    pass_time(GRACE_SECONDS + 1)
    await tenant.settle()
    await tenant.finish(await tenant.running_job())
    assert (await tenant.run()).shared_from is None


async def test_an_edit_that_comes_first_waits_a_moment_but_not_for_a_job_that_fails(platform, tenant, pass_time):
    await evaluate(platform)
    await tenant.start()
    await tenant.edit(rule="Reworded.")
    await begin(platform, rule="Reworded.")
    pass_time(GRACE_SECONDS + 1)
    await tenant.settle()
    assert await tenant.unfinished_jobs() == {}

    await platform.space.kube.delete(kinds.JOBS, platform.space.name, (await platform.running_job())[0])
    await platform.settle()
    await tenant.settle()
    await tenant.running_job()
    assert "had no result to share" in (await tenant.run()).message


@pytest.mark.parametrize("needs", [{"credentialKey": "ANOTHER"}, {"identity": {"provider": "Google"}}])
async def test_a_key_or_identity_that_is_new_here_is_tried_before_it_is_relied_on(platform, tenant, needs):
    await evaluate(platform)
    await tenant.start()
    first = await tenant.enforced()
    await platform.apply_model("large", model="large")
    await evaluate(platform, model="large")
    await tenant.apply_model("large", model="large", **needs)
    await tenant.edit(model="large")
    assert (await tenant.policy()).status.digest == (await platform.policy()).status.digest
    await tenant.running_job()
    assert await tenant.enforced() == first


async def test_a_checksum_gets_a_tenant_the_verdicts_and_not_the_cases(platform, tenant):
    await evaluate(platform, marks=AT_URL)
    await tenant.start(marks=AT_URL)
    run = await tenant.run()
    results = merge_shards(await read_shards(tenant.kube, tenant.space.name, run))
    assert (run.phase, [(each.id, each.content) for each in results]) == ("Passed", [(None, "")] * 4)
