"""Pods call with tokens that the real API server has bound to them."""

import base64

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from judgeguard.api import names
from judgeguard.intake.routes import Intake
from judgeguard.kube import kinds
from judgeguard.protocol.packing import MAX_PACKED_BYTES
from tests.support import manifests, objects

GUARDED = {names.BINDING_LABEL: "agent"}


@pytest.fixture
async def post(kube):
    app = web.Application()
    app.add_routes(Intake(kube).routes())
    async with TestClient(TestServer(app)) as client:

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


async def test_only_a_guarded_pod_reports_and_only_to_its_own_binding(space, post):
    for name in ("agent", "other"):
        await space.apply(manifests.binding(name))
    body, guarded = objects.report().model_dump_json(), await token_of(space, "guarded", GUARDED)
    assert await post(names.REPORTS_PATH, "", body) == 401
    assert await post(names.REPORTS_PATH, await token_of(space, "misaddressed", GUARDED, "elsewhere"), body) == 401
    assert await post(names.REPORTS_PATH, await token_of(space, "plain", {}), body) == 403
    assert await post(names.REPORTS_PATH, guarded, "{}") == 400
    assert await post(names.REPORTS_PATH, guarded, body) == 200
    reporters = {
        b["metadata"]["name"]: [s["pod"] for s in b["status"]["sidecars"]] for b in await space.all(kinds.BINDINGS)
    }
    assert reporters == {"agent": ["guarded"], "other": []}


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
