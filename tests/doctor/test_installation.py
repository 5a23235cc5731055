"""The real chart and operator, on an API server of their own. With no node, we write the replicas' status."""

import base64
import json
from datetime import timedelta

import pytest

from judgeguard import clock
from judgeguard.api import names
from judgeguard.doctor import installation
from judgeguard.manager import pki
from tests.support.api_server import api_server
from tests.support.commands import set_status
from tests.support.doctor import doctor
from tests.support.installation import SYSTEM, install, operator
from tests.support.kubectl import Namespace, eventually

OPERATOR = {"kind": "Deployment", "metadata": {"name": "judgeguard"}}
ENDPOINTS = {
    "apiVersion": "discovery.k8s.io/v1",
    "kind": "EndpointSlice",
    "metadata": {"name": "judgeguard", "labels": {"kubernetes.io/service-name": "judgeguard"}},
    "addressType": "IPv4",
    # Only ever listed: the API server goes by the Service's externalName.
    "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": True}}],
}


@pytest.fixture(scope="module")
def server(tools_path):
    with api_server(tools_path) as server:
        server.bare = doctor(server)
        system = install(server)
        system.apply(ENDPOINTS, flags=["--validate=false"])
        set_status(system, OPERATOR, {"replicas": 2, "readyReplicas": 2})
        server.namespace("team", {names.INJECTION_LABEL: "enabled"}).kubectl("create", "serviceaccount", "default")
        yield server


def test_a_cluster_without_the_operator(server):
    assert (server.bare.status, set(server.bare.said("problem"))) == (1, {"operator", "webhooks", "admission"})
    assert "No webhook looked at" in server.bare.said("problem")["admission"]


def test_an_installation_that_works_and_then_breaks_piece_by_piece(server, monkeypatch):
    system = Namespace(SYSTEM, env=server.env)
    with operator(server, system):
        well = doctor(server)
        assert (well.status, {each["result"] for each in well.checks}) == (0, {"ok"}), well.checks
        checked = "crds operator lease versions webhooks endpoints certificate admission injection"
        assert list(well.said("ok")) == checked.split()
        assert Namespace("team", env=server.env).items("pods,judgepolicies") == []

        with monkeypatch.context() as patched:
            wrong = clock.now() + timedelta(hours=1)
            patched.setattr(installation.clock, "now", lambda: wrong)
            assert "lease" in doctor(server).said("ok")

        stranger = doctor(server, "--as", "nobody")
        assert (stranger.status, list(stranger.said("ok"))) == (0, ["crds"])
        assert set(stranger.said("unknown")) == {"operator", "webhooks", "admission", "injection", "judges"}

    monkeypatch.setattr(installation, "RENEWAL_WAIT", 0)
    system.patch("lease/judgeguard", {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
    system.patch(
        "endpointslice/judgeguard", {"endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": False}}]}
    )
    system.kubectl("label", "deployment/judgeguard", "app.kubernetes.io/version=0.0.1", "--overwrite")
    set_status(system, OPERATOR, {"readyReplicas": 0})
    down = doctor(server)
    assert (down.status, set(down.said("problem"))) == (1, {"operator", "lease", "endpoints", "admission", "injection"})
    assert "connection refused" in down.said("problem")["injection"]
    assert "the operator is 0.0.1" in down.said("warning")["versions"]

    for age, words in ((0, "not one that the CA bundles trust"), (2, "expired at")):
        pems = pki.renew({}, host=f"judgeguard.{SYSTEM}.svc", lifetime=timedelta(1), now=clock.now() - timedelta(age))
        system.patch("secret/judgeguard-tls", {"data": {"tls.crt": base64.b64encode(pems["tls.crt"]).decode()}})
        assert words in doctor(server).said("problem")["certificate"]

    lax = {"name": f"inject.{names.GROUP}", "failurePolicy": "Ignore", "clientConfig": {"caBundle": None}}
    system.kubectl("patch", "mutatingwebhookconfiguration/judgeguard", "-p", json.dumps({"webhooks": [lax]}))
    system.kubectl("delete", "crd", f"judgeapprovals.{names.GROUP}")
    problems = eventually(lambda: "crds" in (found := doctor(server).said("problem")) and found)
    assert ("JudgeApproval" in problems["crds"], "Ignore" in problems["webhooks"]) == (True, True)
    assert "CA bundle of inject" in problems["certificate"]
