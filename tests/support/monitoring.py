"""The chart's monitoring objects, as `helm template` renders them."""

import json
import os
import subprocess
from pathlib import Path

import yaml

CHART = Path(__file__).parents[2] / "charts" / "judgeguard"
GUIDE = Path(__file__).parents[2] / "docs/guides/monitor.md"
REFERENCE = Path(__file__).parents[2] / "docs/reference/metrics.md"
EVERYTHING = {part: {"enabled": True} for part in ("serviceMonitor", "podMonitor", "rules", "dashboard")}


def helm_template(monitoring, path=None, helm="helm"):
    command = [helm, "template", "judgeguard", CHART, "--namespace=judgeguard-system", "--kube-version=1.34.0"]
    values, env = json.dumps({"monitoring": monitoring}), os.environ | {"PATH": path or os.environ["PATH"]}
    return subprocess.run([*command, "--values=-"], input=values, env=env, capture_output=True, text=True)


def render(monitoring=EVERYTHING, path=None, helm="helm"):
    """By kind."""
    result = helm_template(monitoring, path, helm)
    assert result.returncode == 0, result.stderr
    documents = [text for text in result.stdout.split("\n---\n") if "templates/monitoring.yaml" in text]
    return {item["kind"]: item for item in map(yaml.safe_load, documents)}


def dashboard(rendered):
    return json.loads(rendered["ConfigMap"]["data"]["judgeguard.json"])


def queries(rendered):
    return [target["expr"] for panel in dashboard(rendered)["panels"] for target in panel.get("targets", [])]


def alerts(rendered):
    return {rule["alert"]: rule for rule in rendered["PrometheusRule"]["spec"]["groups"][0]["rules"]}
