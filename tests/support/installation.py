"""The real chart and operator on an API server with no node. The operator runs as a process here."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import yaml

from hack.devenv import ports
from judgeguard.manager.settings import VARIABLE
from tests.support.kubectl import eventually

CHART = Path(__file__).parents[2] / "charts/judgeguard"
SYSTEM = "elsewhere"


def install(server, *flags):
    """Without the admission policies, as the operator runs as the administrator. Returns its namespace."""
    system, server.port = server.namespace(SYSTEM), ports.reserve()
    rendered = system.run(
        "helm", "template", "judgeguard", str(CHART), "-n", SYSTEM, "--set=crds.install=false", *flags
    )
    chart = [each for each in yaml.safe_load_all(rendered.stdout) if each and "AdmissionPolicy" not in each["kind"]]
    for manifest in chart:
        if manifest["kind"] == "Service":
            manifest["spec"] = {"type": "ExternalName", "externalName": "127.0.0.1"}
        for webhook in manifest.get("webhooks", []):
            webhook["clientConfig"]["service"]["port"] = server.port
    system.apply(*chart, flags=["--validate=false", "--server-side"])
    return system


@contextlib.contextmanager
def operator(server, system):
    [container] = system.get("deployment/judgeguard")["spec"]["template"]["spec"]["containers"]
    settings = json.loads(container["env"][0]["value"]) | {"port": server.port, "healthPort": ports.reserve()}
    env = server.env | {VARIABLE: json.dumps(settings)}
    with subprocess.Popen([sys.executable, "-m", "judgeguard.manager"], env=env) as process:
        try:
            eventually(lambda: system.get("lease/judgeguard")["spec"]["holderIdentity"])
            yield
        finally:
            process.kill()
