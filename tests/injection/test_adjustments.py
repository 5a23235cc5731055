import asyncio
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from hack.devenv import ports
from judgeguard.injection import probes
from judgeguard.injection.pod import inject, sidecar_of
from tests.support.objects import SETTINGS, binding, pod

ISTIO = {"name": "istio-proxy", "restartPolicy": "Always"}
ELSEWHERE = '{"/app-health/judgeguard/startupz": {"httpGet": {"path": "/healthz", "port": 7481}}}'


def again(fields, settings=SETTINGS, **spec):
    """The sidecar as first built, and as it is after a second call that finds these fields set."""
    first = inject(pod(**spec), binding(), settings)
    built = dict(sidecar_of(first["spec"]))
    sidecar_of(first["spec"]).update(fields)
    return built, sidecar_of(inject(first, binding(), settings)["spec"])


@pytest.mark.parametrize(
    "fields",
    [
        {"image": "own", "command": ["sleep"], "args": ["--config-dir=/own"], "workingDir": "/own"},
        {"env": [{"name": "PYTHONPATH", "value": "/own"}], "envFrom": [{"configMapRef": {"name": "own"}}]},
        {"volumeMounts": [{"name": "own", "mountPath": "/usr/lib"}], "lifecycle": {"postStart": {"exec": {}}}},
        {"startupProbe": {"exec": {"command": ["true"]}}, "readinessProbe": {"exec": {"command": ["env"]}}},
        {"startupProbe": {"httpGet": {"path": "/app-health/judgeguard/startupz", "port": 15020}}},
        {"securityContext": {"runAsUser": 0, "runAsGroup": 0, "privileged": True, "readOnlyRootFilesystem": False}},
        {"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}, "seLinuxOptions": {"type": "spc_t"}}},
        {"securityContext": {kind: {"type": "Unconfined"} for kind in ("seccompProfile", "appArmorProfile")}},
        {"resources": {"limits": {"cpu": "1m"}}},
        {"resources": {"limits": {"memory": "64M"}}},
    ],
)
def test_what_would_weaken_the_sidecar_is_not_kept(fields):
    for table in (None, "[", "[]", ELSEWHERE):
        proxy = ISTIO | {"env": [{"name": "ISTIO_KUBE_APP_PROBERS", "value": table}]}
        built, rebuilt = again(fields, initContainers=[proxy] if table else [])
        assert rebuilt == built


def test_what_a_platform_assigns_is_kept():
    assigned = {
        "runAsUser": 1000680000,
        "runAsGroup": 1000680000,
        "seLinuxOptions": {"level": "s0:c26,c15"},
        "appArmorProfile": {"type": "Localhost", "localhostProfile": "strict"},
        "capabilities": {"drop": ["ALL", "KILL"]},
    }
    fields = {"imagePullPolicy": "Always", "resources": {"limits": {"cpu": "0.02", "memory": "1e9"}}}
    built, rebuilt = again(fields | {"securityContext": assigned})
    assert rebuilt == built | fields | {"securityContext": built["securityContext"] | assigned}


def test_a_chart_that_always_pulls_is_not_overruled():
    _, rebuilt = again({"imagePullPolicy": "Never"}, SETTINGS.model_copy(update={"pull_policy": "Always"}))
    assert rebuilt["imagePullPolicy"] == "Always"


async def test_the_probe_that_runs_in_the_container_passes_only_on_200_and_says_why_not():
    async def answer(request):
        return web.Response(status=503, text="no revision") if request.path == "/readyz" else web.Response(text="ok")

    async def run(probe):
        _, *arguments = probe["exec"]["command"]
        child = await asyncio.create_subprocess_exec(sys.executable, *arguments, stderr=asyncio.subprocess.PIPE)
        _, said = await child.communicate()
        return child.returncode, said.decode().strip()

    app = web.Application()
    app.router.add_get("/{path}", answer)
    async with TestServer(app) as server:
        made = probes.in_mesh(server.port, {}, [])
        assert await run(made["startupProbe"]) == (1, "no revision")
        assert await run(made["livenessProbe"]) == (0, "")
    assert await run(probes.in_mesh(ports.reserve(), {}, [])["livenessProbe"]) == (1, "the sidecar is not listening")
