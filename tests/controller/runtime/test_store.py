from judgeguard.controller.runtime.store import Store
from judgeguard.kube import kinds
from tests.support import manifests, objects
from tests.support.reconcilers import NarrowKube


class Interrupted(NarrowKube):
    """Lets something happen after the API server has answered a list, and before the store reads the answer."""

    def __init__(self, space, meanwhile):
        super().__init__(space)
        self._meanwhile = meanwhile

    async def each(self, *arguments, **options):
        items = [item async for item in super().each(*arguments, **options)]
        await self._meanwhile()
        for item in items:
            yield item


def rules(table):
    return {policy.name: policy.spec.rule for policy in table}


async def test_an_older_event_never_replaces_a_newer_write(space):
    table, changes = Store().policies, []
    table.on_change = lambda *change: changes.append(change)
    old, new = [await space.apply(manifests.policy(rule=text)) for text in ("old", "new")]
    for raw in (new, old, new):
        table.put(raw)
    table.deleted(old)
    assert (rules(table), len(changes)) == ({"banking": "new"}, 1)


async def test_a_list_finds_what_a_watch_missed(space):
    table = Store().policies
    for name in ("edited", "deleted"):
        table.put(await space.apply(manifests.policy(name, rule="old")))
    await space.apply(manifests.policy("edited", rule="new"))
    await space.kube.delete(kinds.POLICIES, space.name, "deleted")
    await table.relist(NarrowKube(space))
    assert rules(table) == {"edited": "new"}


async def test_what_changes_during_a_list_wins_over_the_list(space):
    table = Store().policies
    for name in ("edited", "deleted"):
        table.put(await space.apply(manifests.policy(name, rule="old")))

    async def meanwhile():
        for name in ("edited", "created"):
            table.put(await space.apply(manifests.policy(name, rule="new")))
        await space.kube.delete(kinds.POLICIES, space.name, "deleted")
        table.remove(space.name, "deleted")

    await table.relist(Interrupted(space, meanwhile))
    assert rules(table) == {"edited": "new", "created": "new"}


async def test_a_late_event_does_not_bring_back_a_deleted_judge(operator):
    await operator.apply_model()
    await operator.relist(kinds.MODELS)
    name, kube = operator.judge_name(), operator.space.kube
    late = await kube.get(kinds.MODELS, "", name)
    await kube.delete(kinds.MODELS, "", name)
    await operator.relist(kinds.MODELS)
    operator.store.models.put(late)
    assert operator.store.models.get("", name) is None

    await operator.apply_model()
    operator.store.models.put(await kube.get(kinds.MODELS, "", name))
    assert operator.store.models.get("", name)


async def test_a_binding_that_cannot_be_read_is_not_taken_for_deleted(space):
    table, raw = Store().bindings, await space.apply(manifests.binding())
    table.put(raw)
    newer = raw["metadata"] | {"resourceVersion": str(int(raw["metadata"]["resourceVersion"]) + 1)}
    table.put(raw | {"metadata": newer, "spec": raw["spec"] | {"traffic": "FromANewerRelease"}})
    assert table.get(space.name, "agent")


def test_a_revision_whose_content_is_not_its_digest_is_not_found():
    store, revision = Store(), objects.revision()
    for version, text in (("1", manifests.RULE), ("2", "Anything goes.")):
        raw = revision.to_json()
        raw["metadata"]["resourceVersion"], raw["spec"]["configuration"]["rule"] = version, text
        store.revisions.put(raw)
        assert bool(store.revision("team", "banking", revision.spec.digest)) == (text == manifests.RULE)
