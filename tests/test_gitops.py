import json
from pathlib import Path

import pytest
import yaml

from judgeguard import clock
from judgeguard.api.resource import Finding, Health, Status
from judgeguard.controller.runtime.conditions import conditions
from tests.support import manifests
from tests.support.api_server import api_server
from tests.support.argo import PATCH, argo_health
from tests.support.kubectl import Namespace, Refused, eventually

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
RESOURCES = [manifests.model("argo"), manifests.policy(), manifests.binding(), manifests.mandate()]


@pytest.fixture(scope="module")
def server(tools_path):
    with api_server(tools_path) as server:
        yield server


def kubectl(server, *arguments):
    result = server.default.run("kubectl", *map(str, arguments))
    assert result.returncode == 0, result.stderr
    return result.stdout


def built(server, folder):
    return list(yaml.safe_load_all(kubectl(server, "kustomize", folder)))


def test_the_overlays_apply_and_resolve_to_one_digest_behind_different_gates(server, tmp_path):
    for name in ("platform", "staging", "production"):
        kubectl(server, "apply", "-k", DEPLOY / "kustomize" / name)
        (tmp_path / name).write_text(kubectl(server, "kustomize", DEPLOY / "kustomize" / name))
    judge = "-f", tmp_path / "platform"

    assert server.default.run("judgeguard", "validate", *judge, "-f", tmp_path / "production").returncode == 0
    compared = server.default.run("judgeguard", "diff", tmp_path / "staging", tmp_path / "production", *judge)
    assert (compared.returncode, "banking-only: the same" in compared.stdout) == (0, True)
    production = Namespace("production", env=server.env)
    rollout = production.get("judgebinding/support-agent")["spec"]["rollout"]
    assert (rollout["requiredApprovals"], rollout["promotedFrom"]) == (1, {"namespace": "staging", "soak": "1h"})
    labels = production.get("namespace/production")["metadata"]["labels"]
    assert (labels["judgeguard.dev/min-approvals"], labels["judgeguard.dev/require-evaluation"]) == ("1", "true")


def test_flux_builds_each_path_in_an_order_that_cannot_deadlock(server):
    steps = {s["metadata"]["name"]: s["spec"] for s in built(server, DEPLOY / "flux") if s["kind"] == "Kustomization"}

    def needs(name):
        return {n for d in steps[name].get("dependsOn", []) for n in (d["name"], *needs(d["name"]))}

    contents = {name: built(server, ROOT / spec["path"]) for name, spec in steps.items()}
    assert all(steps[name]["wait"] for name in steps if name != "judgeguard-approvals")
    assert needs("judgeguard-production") == needs("judgeguard-staging") == {"judgeguard", "judgeguard-models"}
    assert needs("judgeguard-approvals") == {"judgeguard"}
    [release] = contents["judgeguard"]
    assert release["spec"]["chart"]["spec"]["reconcileStrategy"] == "Revision"
    chart, values = ROOT / release["spec"]["chart"]["spec"]["chart"], json.dumps(release["spec"]["values"])
    flags = "--namespace", release["spec"]["targetNamespace"], "--kube-version=1.34.0", "--values=-"
    rendered = server.default.run("helm", "template", chart, *flags, stdin=values)
    assert "registry.example.com/judgeguard:" in rendered.stdout, rendered.stderr


def test_the_approvals_account_can_apply_approvals_again_and_again_but_no_policy(server):
    server.namespace("flux-system").apply(*(r for r in built(server, DEPLOY / "flux") if r["kind"] != "Kustomization"))
    flux = server.namespace().acting_as("system:serviceaccount:flux-system:judgeguard-approvals")
    approval = manifests.resource("JudgeApproval", "one", {"policy": "banking", "digest": "sha256:" + "a" * 64})

    eventually(lambda: flux.apply(approval, flags=["--server-side"]))
    assert "serverside-applied" in flux.apply(approval, flags=["--server-side"])
    with pytest.raises(Refused, match="forbidden"):
        flux.apply(manifests.policy(), flags=["--server-side"])


def test_the_patch_adds_the_script_for_each_kind_and_keeps_other_settings(server):
    argocd = server.namespace()
    argocd.apply(manifests.config_map("argocd-cm", {"url": "kept"}))
    argocd.kubectl("patch", "configmap", "argocd-cm", f"--patch-file={PATCH}")

    script = (DEPLOY / "argocd" / "health.lua").read_text()
    scripts = {f"resource.customizations.health.judgeguard.dev_{r['kind']}": script for r in RESOURCES}
    assert argocd.get("configmap/argocd-cm")["data"] == {"url": "kept", **scripts}


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda resource: resource["kind"])
def test_argo_health_follows_the_conditions_of_the_present_generation(server, tools_path, resource):
    namespace, target = server.namespace(), f"{resource['kind']}/{resource['metadata']['name']}"
    namespace.apply(resource)
    message = 'Says "why" ]] in\ntwo lines, café.'
    assert argo_health(namespace.get(target), tools_path)["status"] == "Progressing"

    for state, expected in (("Reconciling", "Progressing"), ("Stalled", "Degraded"), ("Ready", "Healthy")):
        beside = [Finding("Drifted", True, "Drifted", "Not a matter of health.")]
        found = conditions(Status(), Health(state, "Why", message), beside, generation=1, now=clock.now())
        status = {"status": Status(observed_generation=1, conditions=found).to_json()}
        namespace.kubectl("patch", target, "--subresource=status", "--type=merge", "-p", json.dumps(status))
        assert argo_health(namespace.get(target), tools_path) == {"status": expected, "message": message}

    edits = {
        "JudgeModel": {"approved": False},
        "JudgePolicy": {"rule": "New."},
        "JudgeBinding": {"traffic": "Evaluation"},
        "JudgeMandate": {"podSelector": {}},
    }
    namespace.patch(target, {"spec": edits[resource["kind"]]})
    assert argo_health(namespace.get(target), tools_path)["status"] == "Progressing"


def test_a_resource_with_no_status_is_not_healthy(tools_path):
    assert argo_health(manifests.policy(), tools_path)["status"] == "Progressing"
