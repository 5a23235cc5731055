"""The local cluster behaves as a real one, so that what other tests see on it can be believed."""

import json
import os
import subprocess
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from hack.devenv.paths import ROOT
from hack.devenv.processes import run, wait_for

pytestmark = pytest.mark.cluster

CLUSTER, JUDGE = ROOT / "hack" / "cluster", ROOT / "hack" / "judge"
Kubectl = Callable[..., str]


@pytest.fixture
def kubectl() -> Iterator[Kubectl]:
    namespace = f"node-{uuid.uuid4().hex[:8]}"

    def call(*arguments: str, manifest: dict[str, Any] | None = None) -> str:
        command = ["kubectl", "--namespace", namespace, *arguments]
        return subprocess.check_output(command, input=json.dumps(manifest), text=True).strip()

    call("create", "namespace", namespace)
    yield call
    call("delete", "namespace", namespace, "--wait=false")


def python(name: str, code: str, **fields: Any) -> dict[str, Any]:
    return {
        "name": name,
        "image": os.environ["JUDGEGUARD_IMAGE"],
        "command": ["python", "-c", code],
        "securityContext": {"runAsNonRoot": True, "readOnlyRootFilesystem": True},
        **fields,
    }


def web_server(**fields: Any) -> dict[str, Any]:
    code = "import http.server as h; h.HTTPServer(('', 8000), h.SimpleHTTPRequestHandler).serve_forever()"
    probe = {"httpGet": {"port": 8000}, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 60}
    return python("web", code, startupProbe=probe, **fields)


def get(url: str) -> str:
    return f"import urllib.request as r; print(r.urlopen('{url}', timeout=30).read().decode())"


def run_job(kubectl: Kubectl, code: str, **pod: Any) -> str:
    pod |= {"containers": [python("main", code)], "restartPolicy": "OnFailure", "terminationGracePeriodSeconds": 1}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": {"template": {"spec": pod}}}
    kubectl("create", "-f-", manifest=job)
    kubectl("wait", "--for=condition=Complete", "job/job", "--timeout=120s")
    return kubectl("logs", "job/job", "-c", "main")


def test_a_deployment_is_reached_through_its_service_by_name(kubectl: Kubectl) -> None:
    labels = {"app": "web"}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [web_server()], "terminationGracePeriodSeconds": 1},
    }
    spec = {"selector": {"matchLabels": labels}, "template": template}
    kubectl(
        "create",
        "-f-",
        manifest={"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec},
    )
    kubectl("expose", "deployment/web", "--port=80", "--target-port=8000")
    kubectl("rollout", "status", "deployment/web", "--timeout=120s")
    assert "judgeguard" in run_job(kubectl, get("http://web/opt/"))
    assert kubectl("exec", "deployment/web", "--", "id", "-u") == "65532"


def test_a_job_with_a_native_sidecar_finishes(kubectl: Kubectl) -> None:
    sidecar = web_server(restartPolicy="Always")
    assert "judgeguard" in run_job(kubectl, get("http://127.0.0.1:8000/opt/"), initContainers=[sidecar])


def test_the_image_is_precompiled_and_has_no_compiler(kubectl: Kubectl) -> None:
    code = """
import argparse, os, shutil, judgeguard, pydantic
print([os.path.exists(each.__cached__) for each in (argparse, judgeguard, pydantic)], shutil.which("cc"))"""
    assert run_job(kubectl, code) == "[True, True, True] None"


@pytest.mark.real_judge
def test_a_pod_reaches_the_judge(kubectl: Kubectl) -> None:
    place = ("--cluster", "--port=18499")
    endpoint = run(JUDGE, "up", "360M", "--no-embedder", *place)
    try:
        assert "smollm2-360m" in run_job(kubectl, get(f"{endpoint}/models"))
    finally:
        run(JUDGE, "down", *place)


def test_no_route_leads_out() -> None:
    routes = json.loads(run(CLUSTER, "exec", "--", "ip", "-json", "route"))
    assert {(route["dst"], route["dev"]) for route in routes} == {("10.96.0.0/16", "cni0"), ("10.244.0.0/24", "cni0")}


def test_exec_keeps_input_folder_and_exit_status(tmp_path: Path) -> None:
    command = [CLUSTER, "exec", "--", "sh", "-c", 'cat; pwd -P; echo "$JUDGEGUARD_IMAGE"; exit 7']
    result = subprocess.run(command, input="hello\n", cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.splitlines() == ["hello", str(tmp_path.resolve()), run(CLUSTER, "image")]
    assert result.returncode == 7


def test_without_a_cluster_exec_says_so_and_down_succeeds() -> None:
    elsewhere = {**os.environ, "JUDGEGUARD_CLUSTER": uuid.uuid4().hex}
    result = subprocess.run([CLUSTER, "exec", "--", "true"], env=elsewhere, capture_output=True, text=True)
    assert result.returncode == 1
    assert "hack/cluster up" in result.stderr
    assert subprocess.run([CLUSTER, "down"], env=elsewhere).returncode == 0


@pytest.mark.disruptive
def test_a_restart_of_the_api_server_breaks_watches_and_keeps_objects(kubectl: Kubectl) -> None:
    kubectl("create", "configmap", "kept", "--from-literal=answer=42")
    with subprocess.Popen(["kubectl", "get", "--raw=/api/v1/nodes?watch=1"], stdout=subprocess.PIPE) as watch:
        try:
            assert watch.stdout and watch.stdout.readline()
            run(CLUSTER, "restart-apiserver")
            wait_for("the watch to break", lambda: watch.poll() is not None, timeout=10)
        finally:
            watch.kill()
    assert kubectl("get", "configmap/kept", "-o=jsonpath={.data.answer}") == "42"
