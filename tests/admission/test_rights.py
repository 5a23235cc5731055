"""An author cannot have the operator do what the real authorizer would not let them do."""

import asyncio

import pytest

from tests.support.manifests import binding, model, policy

RBAC = "rbac.authorization.k8s.io"


def sending(url, key="KEY", secret="keys"):
    return binding(credentialsSecretRef={"name": secret}, upstreams=[{"name": "a", "url": url, "credentialKey": key}])


async def grant(space, **rule):
    head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "granted"}}
    await space.apply(head | {"kind": "Role", "rules": [{"apiGroups": [""]} | rule]})
    link = {"roleRef": {"kind": "Role", "name": "granted"}, "subjects": [{"kind": "User", "name": "author"}]}
    await space.apply(head | {"kind": "RoleBinding"} | link)


async def let_in(webhooks, manifest):
    # The authorizer learns of a grant through a watch.
    for _ in range(200):
        if not await webhooks.denial("validate", manifest):
            return True
        await asyncio.sleep(0.05)
    return False


async def test_sending_a_key_somewhere_new_needs_the_right_to_read_it(space, webhooks):
    old, new = sending("https://old.example/v1"), sending("https://new.example")
    assert "right to read Secret keys" in await webhooks.denial("validate", new, old)
    assert await webhooks.denial("validate", sending("https://old.example/v2"), old) == ""
    await grant(space, resources=["secrets"], resourceNames=["keys"], verbs=["get"])
    assert await let_in(webhooks, new)
    assert "Secret other" in await webhooks.denial("validate", sending("https://new.example", secret="other"), new)


async def test_a_key_may_go_where_the_platform_team_sends_it(space, webhooks):
    url = f"https://{space.name}.example"
    await space.apply(model(space.name, url, credentialKey="KEY"))
    assert await webhooks.denial("validate", sending(url)) == ""
    assert await webhooks.denial("validate", sending(url, key="OTHER"))
    await space.apply(model(space.name, url, credentialKey="KEY", approved=False))
    assert await webhooks.denial("validate", sending(url))


async def test_cases_on_a_volume_need_the_right_to_mount_it(space, webhooks):
    await space.apply(model(space.name))
    cases = {"volume": {"claimName": "data", "path": "cases.csv", "sha256": "0" * 64}}
    mounting = policy(model=space.name, marks={"cases": cases})
    assert "right to create pods" in await webhooks.denial("validate", mounting)
    await grant(space, resources=["pods"], verbs=["create"])
    assert await let_in(webhooks, mounting)


def signing(url, identity=None, **spec):
    return binding(upstreams=[{"name": "a", "url": url, "identity": identity or {"provider": "Azure"}}], **spec)


@pytest.mark.parametrize(("verb", "resource"), [("create", "pods"), ("get", "secrets")])
async def test_sending_a_token_somewhere_new_and_giving_jobs_an_account_need_a_keys_rights(
    space, webhooks, verb, resource
):
    old = signing("https://old.example/v1", evaluationServiceAccountName="judge")
    changes = {
        "Azure identity of the selected pods to https://new.example": signing("https://new.example"),
        "Google identity": signing("https://old.example", {"provider": "Google"}),
        "Azure identity": signing("https://old.example", {"provider": "Azure", "scope": "api://vault/.default"}),
        "podSelector": signing("https://old.example", podSelector={}),
        "running Jobs as admin": signing("https://old.example", evaluationServiceAccountName="admin"),
    }
    for said, new in changes.items():
        assert said in await webhooks.denial("validate", new, old)
    kept = signing("https://old.example/v2", evaluationServiceAccountName="judge")
    assert await webhooks.denial("validate", kept, old) == ""
    await grant(space, resources=[resource], verbs=[verb])
    for new in changes.values():
        assert await let_in(webhooks, new)


async def test_a_token_may_go_where_the_platform_team_sends_it_and_one_secret_is_no_right_to_more(space, webhooks):
    url = f"https://{space.name}.example"
    await grant(space, resources=["secrets"], resourceNames=["keys"], verbs=["get"])
    assert await let_in(webhooks, sending(url))
    assert await webhooks.denial("validate", signing(url, credentialsSecretRef={"name": "keys"}))
    await space.apply(model(space.name, url, identity={"provider": "Azure"}))
    assert await webhooks.denial("validate", signing(url)) == ""
    assert await webhooks.denial("validate", signing(url, {"provider": "Azure", "scope": "api://vault/.default"}))
    await space.apply(model(space.name, url, identity={"provider": "Azure"}, approved=False))
    assert await webhooks.denial("validate", signing(url))
