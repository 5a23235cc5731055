"""Upgrading, rolling back and uninstalling, under both Helms and with plain manifests."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from judgeguard.manager import pki
from tests.cluster.team import SYSTEM, ask, workload
from tests.cluster.test_admission import UNGATED
from tests.cluster.test_availability import ROOT, Admissions
from tests.cluster.traffic import Traffic, operator_is_whole, rolled_out
from tests.support import manifests
from tests.support.kubectl import eventually
from tests.support.scripted_upstream import DEFAULT

pytestmark = [pytest.mark.disruptive, pytest.mark.slow]
CHART = ROOT / "charts/judgeguard"
NEXT_IMAGE = """
FROM localhost/judgeguard
USER 0
RUN cd /opt/judgeguard/lib/*/site-packages/judgeguard && echo '__version__ = "99.0.0"' >> __init__.py \\
  && rm -r __pycache__
USER 65532
"""
OURS = "mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,clusterroles"


def helm(program, *arguments):
    result = SYSTEM.run(program, "-n", SYSTEM.name, *map(str, arguments))
    assert result.returncode == 0, result.stderr
    return result.stdout


def image_flags(image=None):
    repository, _, tag = (image or os.environ["JUDGEGUARD_IMAGE"]).rpartition(":")
    return [f"--set=image.repository={repository}", f"--set-string=image.tag={tag}", "--set=image.pullPolicy=Never"]


def install(program="helm", chart=CHART, image=None, flags=()):
    """As the manual says to. Only Helm 4 waits for minReadySeconds by itself."""
    helm(program, "upgrade", "--install", "judgeguard", chart, "--wait", *image_flags(image), *flags)
    if program == "helm":
        rolled_out()


def uninstall(program="helm"):
    helm(program, "uninstall", "judgeguard", "--wait", "--ignore-not-found")
    eventually(lambda: not SYSTEM.items("pods"))


@pytest.fixture
def restored(team):
    yield
    install()
    operator_is_whole()


@pytest.fixture(scope="module")
def next_release(tmp_path_factory):
    """A chart with a changed CRD, and an image with another version."""
    folder = tmp_path_factory.mktemp("next")
    (folder / "Dockerfile").write_text(NEXT_IMAGE)
    image = subprocess.check_output(
        [ROOT / "hack/cluster", "build-image", folder, "judgeguard-next"], text=True
    ).strip()
    crd = shutil.copytree(CHART, folder / "chart") / "files/judgepolicies.yaml"
    crd.write_text(crd.read_text().replace("The rule, in plain language.", "The rule, in the next release."))
    return folder / "chart", image


def stored(team):
    """All that an upgrade must leave as it is."""
    objects = team.items("judgerevisions,judgeapprovals,jobs,pods")
    restarts = [p["status"]["initContainerStatuses"][0]["restartCount"] for p in team.items("pods", "app=agent")]
    return sorted(item["metadata"]["uid"] for item in objects), team.status()["policies"], restarts


def approved(team):
    team.apply(team.model(), team.policy(), team.binding(rollout={"requiredApprovals": 1}), workload())
    team.wait("judgebinding/agent", "AwaitingApproval")
    team.grant("judgeguard-approver", "approver").apply(team.approval(team.state()["candidateDigest"]))
    return team.agents()


@pytest.mark.parametrize("program", ["helm", "helm4"])
def test_upgrade_rollback_and_uninstall(team, restored, next_release, program):
    if program == "helm4":
        uninstall()
        install(program)
        deployment = SYSTEM.get("deployment/judgeguard")
        assert (deployment["spec"]["minReadySeconds"], deployment["status"]["availableReplicas"]) == (5, 2)
    agents = approved(team)
    before = stored(team)

    with Traffic(team, agents, pause=0.5) as traffic:
        with Admissions(team) as admissions:
            install(program, *next_release)
            eventually(lambda: team.status()["pods"]["outdated"] == 1)
            assert "next release" in team.kubectl("explain", "judgepolicy.spec.rule")
            helm(program, "rollback", "judgeguard", "--wait")
            eventually(lambda: team.status()["pods"]["outdated"] == 0)
            operator_is_whole()
        assert set(admissions.results) == {True}
        assert stored(team) == before

        uninstall(program)
        assert "judgeguard" not in SYSTEM.kubectl("get", OURS)
        left = team.items("judgeguard,configmaps")
        assert {"JudgeBinding", "JudgePolicy", "JudgeRevision"} <= {item["kind"] for item in left}
        assert not [item for item in left if item["metadata"].get("finalizers")]
        traffic.until(DEFAULT)
        install()

    traffic.assert_undisturbed()
    # The new installation has a new certificate authority, which running sidecars must learn in order to report.
    eventually(lambda: sum(row["calls"] for row in team.status()["usage"]["breakdown"]) == team.judge.count)
    assert stored(team) == before


def test_rendered_manifests_can_be_applied_again_and_again(team, restored):
    uninstall()
    rendered = helm("helm", "template", "judgeguard", CHART, *image_flags())
    try:
        SYSTEM.kubectl("apply", "-f", "-", stdin=rendered)
        operator_is_whole()
        SYSTEM.kubectl("apply", "-f", "-", stdin=rendered)
        team.guard(workload(), **UNGATED)
        assert ask(team.agents()[0], "FORBIDDEN") == "judge_blocked"
    finally:
        without_crds = helm("helm", "template", "judgeguard", CHART, "--set=crds.install=false")
        SYSTEM.kubectl("delete", "-f", "-", stdin=without_crds)


def test_certificates_renew_with_no_gap(team, restored):
    install(flags=["--set-json=webhook.certificateLifetimeHours=0.01"])
    operator_is_whole()
    SYSTEM.kubectl("patch", "secret/judgeguard-tls", "--type=merge", "-p", '{"data": {"tls.crt": null}}')
    team.guard(workload(), **UNGATED)
    served = set()

    with Traffic(team, team.agents(), pause=0.5) as traffic, Admissions(team) as admissions:
        # The first of three has expired by the time that the third is issued.
        eventually(
            lambda: served.add(SYSTEM.get("secret/judgeguard-tls")["data"]["tls.crt"]) or len(served) == 3, interval=1
        )

    assert set(admissions.results) == {True}
    traffic.assert_undisturbed()
    eventually(lambda: sum(row["calls"] for row in team.status()["usage"]["breakdown"]) == team.judge.count)


def test_a_certificate_that_another_controller_issues_is_served(team, restored, tmp_path):
    """The local cluster can pull no image of cert-manager, so the test issues what its Certificate asks for."""
    rendered = helm("helm", "template", "judgeguard", CHART, "--set=webhook.certManager.enabled=true")
    (wanted,) = [d["spec"] for d in yaml.safe_load_all(rendered) if d and "dnsNames" in d.get("spec", {})]
    pems = pki.renew({}, host=wanted["dnsNames"][0], lifetime=timedelta(hours=1), now=datetime.now(UTC))
    SYSTEM.apply(
        manifests.secret(wanted["secretName"], {key: pem.decode() for key, pem in pems.items() if key != "ca.key"})
    )
    chart = shutil.copytree(CHART, tmp_path / "chart", ignore=shutil.ignore_patterns("cert-manager.yaml"))
    uninstall()

    install(chart=chart, flags=["--set=webhook.certManager.enabled=true"])

    team.guard(workload(), **UNGATED)
    assert ask(team.agents()[0], "FORBIDDEN") == "judge_blocked"
    eventually(lambda: team.status()["usage"]["checks"] == 1)
    assert (
        pems["ca.crt"].decode()
        == json.loads(team.get("configmap/judgeguard-sidecar-agent")["data"]["config.json"])["operator"]["ca"]
    )
    uninstall()
