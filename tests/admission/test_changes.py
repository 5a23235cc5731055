from judgeguard.api import names
from judgeguard.api.status.authors import parse_changes
from tests.support import objects
from tests.support.manifests import policy, resource

REVISION = objects.revision("author")


def authors(manifest):
    return [change.user for change in parse_changes(manifest["metadata"]["annotations"][names.CHANGED_BY_ANNOTATION])]


def approval(**spec):
    return resource("JudgeApproval", "a", {"policy": "banking", "digest": REVISION.spec.digest} | spec)


async def test_whoever_edits_the_spec_is_recorded_and_the_record_cannot_be_edited(webhooks):
    first = await webhooks.mutated("stamp", policy(), user="one")
    second = await webhooks.mutated("stamp", policy(rule="Edited."), first, user="two")
    assert authors(second) == ["one", "two"]
    assert await webhooks.mutated("stamp", second | {"metadata": first["metadata"]}, second, user="three") == second


async def test_only_a_trusted_writer_can_restore_a_policy_with_its_authors(webhooks):
    exported = await webhooks.mutated("stamp", policy(), user="one")
    assert authors(await webhooks.mutated("stamp", exported, user="two")) == ["two"]
    assert authors(await webhooks.mutated("stamp", exported, user="backup-tool")) == ["one"]


async def test_an_approval_is_in_the_name_of_whoever_made_it(webhooks):
    stamped = await webhooks.mutated("stamp", approval(), user="reviewer")
    assert stamped["spec"]["approver"] == "reviewer"
    assert await webhooks.mutated("stamp", approval(), stamped, user="other") == stamped
    assert await webhooks.denial("validate", stamped, user="reviewer") == ""
    assert "in another's name" in await webhooks.denial("validate", stamped, user="other")
    assert await webhooks.denial("validate", stamped, user="backup-tool") == ""


async def test_an_author_cannot_approve_their_own_revision(space, webhooks):
    await space.apply(resource("JudgeRevision", REVISION.name, REVISION.spec.to_json()))
    assert "someone else must" in await webhooks.denial("validate", approval(approver="author"), user="author")
