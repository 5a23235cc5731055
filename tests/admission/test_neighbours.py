"""Pods made through a real API server, with its own admission plugins, the chart's webhooks and one more webhook."""

import asyncio
import base64
import itertools
import json
import ssl
from pathlib import Path

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from judgeguard.admission.lookup import Lookup
from judgeguard.admission.webhooks import Webhooks
from judgeguard.api import names
from judgeguard.injection.pod import sidecar_of
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError, connect
from tests.admission import neighbours
from tests.admission.neighbours import ASSIGNED_USER, RESTRICTED, containers, order, probed
from tests.support import manifests
from tests.support.api_server import api_server
from tests.support.control_plane import Space
from tests.support.kubelet import environment
from tests.support.objects import SETTINGS, pod
from tests.support.sidecar_process import certificate

CHART = Path(__file__).parents[2] / "charts" / "judgeguard"
# The API server calls webhooks in the order of their configurations' names.
PLACES = {"before": "Never", "before-and-again": "IfNeeded", "later": "Never", "later-and-again": "IfNeeded"}


@pytest.fixture(scope="module")
def strict_server(tools_path):
    """LimitRanger and PodSecurity are on by default."""
    with api_server(tools_path, "--enable-admission-plugins=AlwaysPullImages") as server:
        yield server


@pytest.fixture(scope="module")
def chart_webhooks(strict_server):
    flags = "--kube-version=1.34.0", "--show-only=templates/webhooks.yaml"
    return list(yaml.safe_load_all(strict_server.default.run("helm", "template", str(CHART), *flags).stdout))


async def neighbour(request):
    """Takes the step that the pod's annotation names for this place."""
    review = (await request.json())["request"]
    found, response = review["object"], {"uid": review["uid"], "allowed": True}
    if step := found["metadata"].get("annotations", {}).get(request.match_info["place"]):
        name, options = json.loads(step)
        getattr(neighbours, name)(found["spec"], **options)
        patch = json.dumps([{"op": "replace", "path": "/spec", "value": found["spec"]}])
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
    return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})


class Admission:
    def __init__(self, space):
        self.space, self._numbers = space, itertools.count()

    async def create(self, place=None, step=None, options=None, **spec):
        manifest = pod(f"pod-{next(self._numbers)}", **spec)
        manifest["metadata"]["annotations"] = {place: json.dumps([step, options or {}])} if place else {}
        return (await self.space.apply(manifest))["spec"]

    async def until(self, holds, *arguments, **spec):
        """The API server learns of webhooks and limits a moment after they are made."""
        async with asyncio.timeout(60):
            while not holds(created := await self.create(*arguments, **spec)):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        return created


@pytest.fixture
async def admission(strict_server, chart_webhooks, tmp_path, request):
    authority, key = certificate()
    (tmp_path / "tls.pem").write_text(authority + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "tls.pem")
    async with connect(kubeconfig=strict_server.kubeconfig) as kube:
        space = await Space.create(kube)
        await space.apply(manifests.binding())
        app = web.Application()
        app.add_routes(Webhooks(Lookup(kube), getattr(request, "param", SETTINGS), []).routes())
        app.router.add_post("/neighbour/{place}", neighbour)
        server = TestServer(app)
        await server.start_server(ssl=context)

        async def register(kind, name, webhook, path):
            client = {"url": str(server.make_url(path)), "caBundle": base64.b64encode(authority.encode()).decode()}
            only_here = {"matchLabels": {"kubernetes.io/metadata.name": space.name}}
            webhook = webhook | {"clientConfig": client, "namespaceSelector": only_here}
            await kube.create(kind, {"metadata": {"name": f"{name}-{space.name}"}, "webhooks": [webhook]})

        injecting, validating = (configuration["webhooks"][0] for configuration in chart_webhooks)
        await register(kinds.VALIDATING_WEBHOOKS, "judgeguard", validating, "/admission/validate-pod")
        for place, again in PLACES.items():
            webhook = injecting | {"name": "neighbour.example.com", "reinvocationPolicy": again}
            await register(kinds.MUTATING_WEBHOOKS, place, webhook, f"/neighbour/{place}")
        await register(kinds.MUTATING_WEBHOOKS, "judgeguard", injecting, "/admission/mutate-pod")
        admission = Admission(space)
        async with asyncio.timeout(60):
            while True:
                try:
                    await admission.until(sidecar_of)
                    break
                except KubeError:
                    await asyncio.sleep(0.1)
        yield admission
        await server.close()


async def test_a_meshed_pod_can_start_in_any_order_of_injection(admission):
    setup = {"initContainers": [{"name": "setup", "image": "setup"}]}
    for mesh, native, cni, place, own in itertools.product(
        ("istio", "linkerd"), (True, False), (True, False), PLACES, ({}, setup)
    ):
        spec = await admission.create(place, mesh, {"native": native, "cni": cni}, **own)
        case, started = (mesh, native, cni, place), order(spec)
        earlier = started[: started.index(names.CONTAINER)]
        assert all(name.startswith(mesh) for name in earlier), case
        assert (f"{mesh}-proxy" in earlier) == native, case
        assert probed(spec, names.CONTAINER, "startupProbe") == (7481, "/readyz"), case
        assert probed(spec, names.CONTAINER, "livenessProbe") == (7481, "/healthz"), case
        rewritten = mesh == "istio" and native and place.startswith("later")
        assert ("httpGet" in sidecar_of(spec)["startupProbe"]) == rewritten, case


async def test_an_assigned_user_and_the_pull_policy_survive_in_a_restricted_namespace(admission):
    await admission.space.label({"pod-security.kubernetes.io/enforce": "restricted"})
    agent = {"name": "agent", "image": "a", "securityContext": RESTRICTED}
    # On OpenShift the step is a plugin, which runs ahead of every webhook in both rounds.
    for place in ("before-and-again", "later", "later-and-again"):
        for container in containers(await admission.create(place, "openshift", containers=[agent])):
            assert container["securityContext"].items() >= (RESTRICTED | {"runAsUser": ASSIGNED_USER}).items()
            assert container["imagePullPolicy"] == "Always"


@pytest.mark.parametrize("admission", [SETTINGS.model_copy(update={"sidecar_resources": {}})], indirect=True)
async def test_the_defaults_of_a_limit_range_survive(admission):
    limits = {"type": "Container", "default": {"cpu": "500m"}, "max": {"cpu": "1"}, "min": {"cpu": "10m"}}
    manifest = {"metadata": {"name": "limits", "namespace": admission.space.name}, "spec": {"limits": [limits]}}
    await admission.space.kube.create(kinds.Kind("v1", "limitranges"), manifest)
    spec = await admission.until(lambda spec: spec["containers"][0]["resources"])
    assert sidecar_of(spec)["resources"] == {"limits": {"cpu": "500m"}, "requests": {"cpu": "500m"}}


async def test_another_webhooks_resources_and_proxy_survive(admission):
    assert sidecar_of(await admission.create("later", "overcommit"))["resources"]["requests"]["memory"] == "256Mi"
    for place in PLACES:
        variables = environment((await admission.create(place, "proxy"))["containers"][0])
        for name in ("NO_PROXY", "no_proxy"):
            assert set(variables[name].split(",")) == {".svc", "127.0.0.1", "localhost"}, place


async def test_the_sidecar_gets_a_clouds_identity_in_any_order_of_webhooks(admission):
    for kind, place in itertools.product(neighbours.CLOUDS, PLACES):
        spec = await admission.create(place, "cloud", {"kind": kind})
        assert [neighbours.has_identity(each, kind) for each in containers(spec)] == [True, True], (kind, place)


async def test_the_sidecar_alone_gets_it_where_the_cloud_skips_the_agent(admission):
    # A webhook that comes first, once, and skips every container leaves nothing to copy.
    for kind, place in itertools.product(neighbours.CLOUDS, PLACES.keys() - {"before"}):
        spec = await admission.create(place, "cloud", {"kind": kind, "skip": ["agent"]})
        assert [neighbours.has_identity(each, kind) for each in containers(spec)] == [True, False], (kind, place)
