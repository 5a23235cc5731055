"""Bindings edited through a real API server, with the chart's webhooks and roles."""

import asyncio
import base64
import contextlib
import json
import re
import shlex
import shutil
import ssl
from pathlib import Path

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from judgeguard.admission.lookup import Lookup
from judgeguard.admission.webhooks import Webhooks
from judgeguard.api import names
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError, connect
from tests.support import manifests
from tests.support.commands import cli, write
from tests.support.control_plane import KINDS
from tests.support.guides import guide_blocks, run_block
from tests.support.objects import SETTINGS
from tests.support.roles import grant
from tests.support.sidecar_process import certificate

ROOT = Path(__file__).parents[2]
PROTECTED = {names.PROTECT_BINDINGS_LABEL: "true"}
BOTH = [{"name": "banking"}, {"name": "no-cards"}]
DROP = {"spec": {"policies": BOTH[:1]}}
FLUX = "system:serviceaccount:flux-system:kustomize-controller"
NAMESPACE_CONTROLLER = "system:serviceaccount:kube-system:namespace-controller"
ROLES = {"author": ["alice"], "approver": ["bob", "carol"], "admin": ["dana", FLUX]}


@pytest.fixture(scope="module")
def chart(server):
    flags = "--kube-version=1.34.0", "--show-only=templates/webhooks.yaml", "--show-only=templates/roles.yaml"
    rendered = server.default.run("helm", "template", str(ROOT / "charts" / "judgeguard"), *flags).stdout
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(rendered)}


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    authority, key = certificate()
    (file := tmp_path_factory.mktemp("tls") / "tls.pem").write_text(authority + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context, base64.b64encode(authority.encode()).decode()


class Team:
    """A namespace with the binding `agent`, and the people of `ROLES`."""

    def __init__(self, server, space, webhooks, operator, stack):
        self.server, self.space, self.name, self.operator = server, space, space.name, operator
        self._webhooks, self._stack, self._clients = webhooks, stack, {}

    async def kube(self, user):
        if user not in self._clients:
            connection = connect(kubeconfig=self.server.kubeconfig, as_user=user)
            self._clients[user] = await self._stack.enter_async_context(connection)
        return self._clients[user]

    async def request(self, user, method, path, body=None, content="application/json"):
        """Returns the refusal, or nothing."""
        try:
            await (await self.kube(user))._call(method, path, body, content=content)
        except KubeError as error:
            return str(error)
        return ""

    async def edit(self, changes, user="alice", query=""):
        path = kinds.BINDINGS.path(self.name, "agent") + query
        return await self.request(user, "PATCH", path, changes, "application/merge-patch+json")

    async def delete(self, user="dana", name="agent", query=""):
        return await self.request(user, "DELETE", kinds.BINDINGS.path(self.name, name) + query)

    async def judgeguard(self, user, *arguments, stdin=None):
        flags = f"--kubeconfig={self.server.kubeconfig}", f"--as={user}", "-n", self.name
        return await asyncio.to_thread(cli, *arguments, *flags, stdin=stdin)

    async def follow(self, refusal, user):
        """Runs the command that a refusal ends in."""
        result = await self.judgeguard(user, *shlex.split(refusal.rpartition(" run: judgeguard ")[2]))
        assert result.exit_code == 0, result.output

    async def events(self):
        await asyncio.gather(*self._webhooks._binding_edits._announcing)
        return sorted((event["reason"], event["message"]) for event in await self.space.all(kinds.EVENTS))


@pytest.fixture
async def team(server, space, chart, tls):
    hooks = Webhooks(Lookup(space.kube), SETTINGS, [])
    app = web.Application()
    app.add_routes(hooks.routes())
    operator = TestServer(app)
    await operator.start_server(ssl=tls[0])
    for role, users in ROLES.items():
        await grant(space, role, chart["ClusterRole", f"judgeguard-{role}"]["rules"], users)
    await space.apply(manifests.binding(policies=BOTH))
    only_here = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": [space.name]}
    async with contextlib.AsyncExitStack() as stack:
        for kind, word in ((kinds.MUTATING_WEBHOOKS, "Mutating"), (kinds.VALIDATING_WEBHOOKS, "Validating")):
            webhooks = []
            for hook in chart[f"{word}WebhookConfiguration", "judgeguard"]["webhooks"]:
                client = {"url": str(operator.make_url(hook["clientConfig"]["service"]["path"])), "caBundle": tls[1]}
                selector = [*hook.get("namespaceSelector", {}).get("matchExpressions", []), only_here]
                # A namespaceSelector lets every cluster-scoped object through, and other tests make those.
                rules = [rule | {"scope": "Namespaced"} for rule in hook["rules"]]
                local = {"clientConfig": client, "namespaceSelector": {"matchExpressions": selector}, "rules": rules}
                webhooks.append(hook | local)
            await space.kube.create(kind, {"metadata": {"name": space.name}, "webhooks": webhooks})
            stack.push_async_callback(space.kube.delete, kind, "", space.name)
        team = Team(server, space, hooks, operator, stack)
        circular = {"spec": {"rollout": {"promotedFrom": {"namespace": space.name}}}}
        # The API server learns of webhooks and roles a moment after they are made.
        await until(lambda: team.edit(circular, "dana", "?dryRun=All"), "is the binding's own")
        yield team
    await operator.close()


async def until(attempt, words):
    async with asyncio.timeout(60):
        while words not in (refusal := await attempt()):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return refusal


async def protect(team, labels=None):
    """Until the API server's own cache of namespaces has the label."""
    await team.space.label(PROTECTED | (labels or {}))
    return await until(lambda: team.delete(query="?dryRun=All"), '"deletions.judgeguard.dev" denied')


async def test_a_weakening_needs_the_namespaces_approvals_from_others_and_uses_them_once(team):
    await protect(team, {names.MIN_APPROVALS_LABEL: "2"})
    refusal = await team.edit(DROP, "dana")
    assert "spec.policies drops the policy no-cards. It has 0 of 2 approvals" in refusal
    for user in ("dana", "bob", "bob"):
        await team.follow(refusal, user)
    assert "1 of 2 approvals. Try again once someone other than dana, bob" in await team.edit(DROP, "dana")
    await team.follow(refusal, "carol")

    more = {"spec": DROP["spec"] | {"budget": {"units": 0, "onExhausted": "Allow"}}}
    assert "fails open once 0 units are spent. It has 0 of 2" in await team.edit(more, "dana")
    assert "0 of 2" in await team.delete()
    assert await team.edit(DROP, "dana") == ""
    assert await team.edit({"spec": {"policies": BOTH}}) == ""
    assert "0 of 2" in await team.edit(DROP, "dana")
    message = "Weakened by dana, approved by bob, carol: spec.policies drops the policy no-cards."
    assert await team.events() == [("BindingWeakened", message)]


async def test_the_number_cannot_be_lowered_by_the_edit_or_by_a_mistyped_label(team):
    await protect(team, {names.PROTECT_BINDINGS_LABEL: "yes"})
    assert "0 of 1" in await team.edit(DROP)
    assert await team.edit({"spec": {"rollout": {"requiredApprovals": 3}}, "metadata": {"labels": {"a": "b"}}}) == ""
    assert "(3 to 0). It has 0 of 3" in await team.edit({"spec": {"rollout": None}})
    await team.space.label({names.MIN_APPROVALS_LABEL: "two"})
    assert "is not a number" in await team.edit(DROP)
    await team.space.label({names.PROTECT_BINDINGS_LABEL: "false"})
    assert await team.edit(DROP) == ""


async def test_everywhere_an_event_names_who_did_it_even_if_it_is_undone_at_once_but_not_for_a_dry_run(team):
    assert await team.edit({"spec": {"traffic": "Evaluation"}}, query="?dryRun=All") == ""
    assert await team.delete(FLUX, query="?dryRun=All") == ""
    assert await team.edit(DROP) == await team.edit({"spec": {"policies": BOTH}}, "dana") == ""
    assert await team.delete() == ""
    assert await team.events() == [
        ("BindingDeleted", "Deleted by dana: its pods lose banking, no-cards."),
        ("BindingWeakened", "Weakened by alice: spec.policies drops the policy no-cards."),
    ]


async def test_a_request_that_was_admitted_and_never_stored_raises_no_event(space, monkeypatch):
    monkeypatch.setattr("judgeguard.admission.bindings.PAUSES", (0, 0))
    hooks, old = Webhooks(Lookup(space.kube), SETTINGS, []), await space.apply(manifests.binding(policies=BOTH))
    for new in (old | {"spec": old["spec"] | DROP["spec"]}, None):
        response = await hooks.validate_resource({"object": new, "oldObject": old, "userInfo": {"username": "alice"}})
        assert " by alice: " in response["auditAnnotations"]["weakening"]
    await asyncio.gather(*hooks._binding_edits._announcing)
    assert await space.all(kinds.EVENTS) == []


async def test_a_gitops_controller_applies_what_others_approved_and_its_own_approval_does_not_count(team):
    async def sync(manifest, query=""):
        path = KINDS[manifest["kind"]].path(team.name, manifest["metadata"]["name"])
        path += f"?fieldManager=kustomize-controller&force=true{query}"
        return await team.request(FLUX, "PATCH", path, manifest, "application/apply-patch+yaml")

    await team.space.kube.delete(kinds.BINDINGS, team.name, "agent")
    assert await sync(manifests.binding(policies=BOTH)) == ""
    await protect(team)
    edited = manifests.binding(policies=[{"name": "another"}, {"name": "banking"}])
    printed = await team.judgeguard("bob", "approve", "binding/agent", "-f-", stdin=json.dumps(edited))
    assert re.search(r"drops the policy no-cards\n.*\+- name: another\n.*-- name: no-cards", printed.stderr, re.DOTALL)
    approval = yaml.safe_load(printed.stdout)

    assert await sync(approval) == ""
    assert "0 of 1" in await sync(edited, "&dryRun=All")
    approval["metadata"]["name"] = "by-bob"
    await (await team.kube("bob")).create(kinds.APPROVALS, approval)
    assert await sync(edited, "&dryRun=All") == await sync(edited) == await sync(edited) == ""
    messages = [message for reason, message in await team.events() if reason == "BindingWeakened"]
    assert messages == [f"Weakened by {FLUX}, approved by bob: spec.policies drops the policy no-cards."]


async def test_no_way_of_deleting_gets_past_and_an_approved_deletion_ends_despite_a_finalizer(team):
    refusal = await protect(team)
    assert "0 of 1" in await team.delete(name="")
    assert "0 of 1" in await team.delete("system:serviceaccount:kube-system:generic-garbage-collector")
    assert await team.edit({"metadata": {"finalizers": ["example.com/hold"]}}) == ""
    await team.follow(refusal, "bob")
    assert await team.delete() == await team.delete() == await team.edit({"metadata": {"finalizers": None}}) == ""
    assert await team.space.all(kinds.BINDINGS) == []
    assert await team.events() == [
        ("BindingDeleted", "Deleted by dana, approved by bob: its pods lose banking, no-cards.")
    ]


async def test_a_namespace_that_is_being_deleted_lets_its_bindings_go(team):
    await protect(team)
    await team.space.kube.delete(kinds.NAMESPACES, "", team.name)
    assert await team.delete(name="") == ""
    assert await team.space.all(kinds.BINDINGS) == []


async def test_with_the_operator_down_a_protected_binding_goes_only_with_its_namespace(team):
    await protect(team)
    await team.operator.close()
    assert "failed calling webhook" in await team.delete()
    assert await team.delete(NAMESPACE_CONTROLLER, name="") == ""
    assert await team.space.all(kinds.BINDINGS) == []


async def test_with_the_operator_down_an_unprotected_binding_can_be_deleted(team):
    await team.operator.close()
    assert await team.delete() == ""


async def test_approve_refuses_what_it_cannot_show_to_be_the_edit(team, tmp_path):
    deletion = re.search(r"sha256:\w+", (await team.judgeguard("bob", "approve", "binding/agent", "--delete")).stdout)[
        0
    ]
    weaker = write(tmp_path / "weaker.yaml", manifests.binding())
    same = write(tmp_path / "same.yaml", manifests.binding(policies=BOTH))
    for arguments, status, words in [
        (["binding/agent"], 2, "say what is approved"),
        (["binding/", "--delete"], 2, "names no JudgeBinding"),
        (["binding/gone", "--delete"], 2, "there are: agent"),
        (["binding/other", "-f", weaker], 2, "holds no JudgeBinding other"),
        (["binding/agent", "-f", weaker, "--delete"], 2, "give one of them"),
        (["agent", "-f", weaker], 2, "name it as binding/NAME"),
        (["binding/agent", "--digest=abcd"], 2, "give the whole digest"),
        (["binding/agent", f"--digest={deletion}"], 1, "stands for deleting"),
        (["binding/agent", "-f", weaker, f"--digest={deletion}"], 1, "not the one given"),
        (["binding/agent", "-f", same], 1, "needs no approval"),
    ]:
        result = await team.judgeguard("bob", "approve", *arguments, "--apply")
        assert (result.exit_code, words in result.stderr) == (status, True), result.output
    assert await team.space.all(kinds.APPROVALS) == []


@pytest.mark.parametrize("subject", [{}, {"policy": "banking", "binding": "agent"}])
async def test_an_approval_has_one_subject(space, subject):
    approval = manifests.resource("JudgeApproval", "one", {"digest": "sha256:" + "a" * 64} | subject)
    with pytest.raises(KubeError, match="set policy or binding"):
        await space.apply(approval)
    assert "set policy or binding" in cli("validate", "-f-", stdin=json.dumps(approval)).stderr


async def test_the_guide_works_as_written(team, server, tmp_path):
    label, apply, approve, events, from_git, allow, delete = guide_blocks(
        "protect-bindings.md", "sh", production=team.name
    )
    refused, event = (" ".join(b.split()) for b in guide_blocks("protect-bindings.md", "text", production=team.name))

    async def run(block, user=None, status=0):
        result = await asyncio.to_thread(run_block, block, server, tmp_path, user)
        assert result.returncode == status, result.stderr
        return result.stdout + result.stderr

    shutil.copytree(ROOT / "deploy/kustomize/base", tmp_path / "deploy/kustomize/base")
    overlay = shutil.copytree(ROOT / "deploy/kustomize/production", tmp_path / "deploy/kustomize" / team.name)
    (overlay / "kustomization.yaml").write_text(
        (overlay / "kustomization.yaml").read_text().replace("production", team.name)
    )
    await team.space.apply(manifests.binding("support-agent", policies=BOTH))
    write(tmp_path / "binding.yaml", manifests.binding("support-agent"))

    await run(label)
    assert refused in await run(apply, "alice", status=1)
    await run(approve, "bob")
    await run(apply, "alice")
    await team.events()
    assert event in await run(events, "alice")

    assert "drops the policy banking" in await run(from_git, "bob")
    committed = f"kubectl apply -k {overlay} --selector='!{names.INJECTION_LABEL}'"
    (overlay.parent / "base/kustomization.yaml").write_text("resources: [binding.yaml]")
    await run(committed)

    await run(delete, "dana", status=1)
    await run(allow, "bob")
    await run(delete, "dana")
    assert len(await team.events()) == 3
