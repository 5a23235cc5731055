"""Pods call with tokens that the real API server has bound to them."""

import asyncio
import base64
import ssl

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from judgeguard.api import names
from judgeguard.intake.parking import Parking
from judgeguard.intake.relay import Relay
from judgeguard.intake.routes import Intake
from judgeguard.kube import kinds
from judgeguard.protocol.packing import MAX_PACKED_BYTES
from tests.support import manifests, objects
from tests.support.reconcilers import Operator
from tests.support.sidecar_process import certificate

GUARDED = {names.BINDING_LABEL: "agent"}


@pytest.fixture
async def operator(space):
    for name in ("agent", "other"):
        await space.apply(manifests.binding(name))
    operator = Operator(space)
    await operator.relist()
    await operator.books.open()
    running = asyncio.create_task(operator.books.run())
    yield operator
    running.cancel()


def serving(intake):
    app = web.Application()
    app.add_routes(intake.routes())
    return TestServer(app)


@pytest.fixture
async def post(operator):
    intake = Intake(operator.kube, relay=None)
    with intake.keeping(operator.books):
        async with TestClient(serving(intake)) as client:

            async def send(path, token, data):
                return (await client.post(path, data=data, headers={"Authorization": f"Bearer {token}"})).status

            yield send


async def token_of(space, name, labels, audience=names.TOKEN_AUDIENCE):
    pod = objects.pod(name, labels)
    pod["metadata"]["annotations"] = {"batch.kubernetes.io/job-completion-index": "0"}
    await space.apply(pod)
    spec = {"audiences": [audience], "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": name}}
    request = {"metadata": {"namespace": space.name}, "spec": spec}
    return (await space.kube.create(kinds.Kind("v1", "serviceaccounts/default/token"), request))["status"]["token"]


async def test_only_a_guarded_pod_reports_and_only_to_its_own_binding(space, operator, post):
    body, guarded = objects.report().model_dump_json(), await token_of(space, "guarded", GUARDED)
    assert await post(names.REPORTS_PATH, "", body) == 401
    assert await post(names.REPORTS_PATH, await token_of(space, "misaddressed", GUARDED, "elsewhere"), body) == 401
    assert await post(names.REPORTS_PATH, await token_of(space, "plain", {}), body) == 403
    assert await post(names.REPORTS_PATH, guarded, "{}") == 400
    assert await post(names.REPORTS_PATH, guarded, body) == 200
    reporters = {book.binding: [state.pod for state in book.sidecars] for book in operator.store.books}
    assert reporters == {"agent": ["guarded"], "other": []}


async def test_a_token_is_reviewed_once_and_stands_no_longer_than_its_pod(space, operator, post, monkeypatch):
    token = await token_of(space, "guarded", GUARDED)
    await operator.relist(kinds.PODS)
    monkeypatch.setattr("judgeguard.intake.senders.TRUST_SECONDS", 1e-9)
    for sequence in (1, 2, 3):
        assert await post(names.REPORTS_PATH, token, objects.report(sequence).model_dump_json()) == 200
    assert sum("tokenreviews" in write for write in operator.kube.writes) == 1

    await space.kube.delete(kinds.PODS, space.name, "guarded")
    await operator.relist(kinds.PODS)
    assert await post(names.REPORTS_PATH, token, objects.report(4).model_dump_json()) == 401


async def test_a_replica_that_does_not_lead_passes_a_report_on_once(space, operator, tmp_path):
    authority, key = certificate()
    (tmp_path / "tls.pem").write_text(authority + key)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "tls.pem")
    headers = {"Authorization": f"Bearer {await token_of(space, 'guarded', GUARDED)}"}
    address = None
    async with aiohttp.ClientSession() as session:
        relay = Relay(session, "127.0.0.1", lambda: address, lambda: authority)
        leader, follower = Intake(operator.kube, relay), Intake(operator.kube, relay)
        server = serving(leader)
        await server.start_server(ssl=context)
        async with server, TestClient(serving(follower)) as client:

            async def status():
                body = objects.report().model_dump_json()
                return (await client.post(names.REPORTS_PATH, data=body, headers=headers)).status

            assert await status() == 503
            address = f"127.0.0.1:{server.port}"
            assert await status() == 503
            with leader.keeping(operator.books):
                assert await status() == 200
    assert [state.pod for state in operator.store.books.get(space.name, "agent").sidecars] == ["guarded"]


async def test_while_nobody_leads_only_an_ending_pod_is_answered_and_its_reports_count_in_order(space, operator):
    async def nobody_leads(_):
        return web.Response(status=503)

    intake = Intake(operator.kube, nobody_leads, Parking(operator.kube, space.name))
    headers = {"Authorization": f"Bearer {await token_of(space, 'guarded', GUARDED)}"}
    async with TestClient(serving(intake)) as client:

        async def status(sequence):
            body = objects.report(sequence).model_dump_json()
            return (await client.post(names.REPORTS_PATH, data=body, headers=headers)).status

        assert await status(1) == 503
        await space.kube.patch(kinds.PODS, space.name, "guarded", {"metadata": {"finalizers": ["example.com/wait"]}})
        await space.kube.delete(kinds.PODS, space.name, "guarded")
        assert [await status(sequence) for sequence in (1, 1, 2)] == [204] * 3
        with intake.keeping(operator.books):
            assert await status(3) == 200
    await operator.write_books()
    assert sum(row.checks for entry in (await operator.ledger()).usage for row in entry.breakdown) == 3
    assert [raw async for raw in operator.kube.each(kinds.CONFIG_MAPS, labels=names.PARKED_LABEL)] == []


async def test_only_an_evaluation_job_hands_in_results_and_the_first_stand(space, post):
    revision = objects.revision()
    labels = {names.JOB_LABEL: "j", names.POLICY_LABEL: "banking", names.DIGEST_LABEL: revision.name[-12:]}
    job = await token_of(space, "job", labels)
    assert await post(names.RESULTS_PATH, job, b"early") == 410
    await space.apply(manifests.resource("JudgeRevision", revision.name, revision.spec.to_json()))
    assert await post(names.RESULTS_PATH, await token_of(space, "guarded", GUARDED), b"other") == 403
    assert await post(names.RESULTS_PATH, job, bytes(MAX_PACKED_BYTES + 1)) == 413
    assert [await post(names.RESULTS_PATH, job, data) for data in (b"first", b"second")] == [204, 204]
    kept = await space.get(kinds.CONFIG_MAPS, names.results_name("j", 0))
    assert base64.b64decode(kept["binaryData"][names.RESULTS_FILE]) == b"first"
