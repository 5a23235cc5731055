"""Pods that the oldest release started, under today's operator."""

import subprocess

import pytest

from judgeguard.protocol.compatibility import OLDEST
from tests.cluster.team import ask, workload
from tests.cluster.test_admission import UNGATED
from tests.cluster.test_lifecycle import ROOT, install
from tests.cluster.traffic import operator_is_whole
from tests.support.kubectl import condition, eventually
from tests.support.oldest_release import oldest_release_fixture  # noqa: F401
from tests.support.scripted_upstream import DEFAULT

pytestmark = pytest.mark.disruptive
# The cluster's network has no way out, so the old code runs on today's libraries.
OLD_IMAGE = """
FROM localhost/judgeguard
USER 0
COPY judgeguard /tmp/judgeguard
RUN cd /opt/judgeguard/lib/*/site-packages && rm -r judgeguard && mv /tmp/judgeguard . \\
  && python -m compileall -q judgeguard
USER 65532
"""


@pytest.fixture
def old_operator(oldest_release):
    context = oldest_release / "operator"
    (context / "Dockerfile").write_text(OLD_IMAGE)
    image = subprocess.check_output([ROOT / "hack/cluster", "build-image", context, "judgeguard-oldest"], text=True)
    try:
        install(chart=oldest_release / "charts/judgeguard", image=image.strip())
        operator_is_whole()
        yield
    finally:
        install()


def test_a_withdrawal_reaches_a_pod_of_the_oldest_release_that_is_stuck_on_a_bad_url(old_operator, team):
    team.guard(workload(), **UNGATED)
    (agent,) = team.agents()
    assert ask(agent, "Where is my card?") == DEFAULT
    upstreams = [*team.binding()["spec"]["upstreams"], {"name": "typo", "url": "http://127.0.0.1:80800/v1"}]
    team.patch("judgebinding/agent", {"spec": {"upstreams": upstreams}})
    team.wait("judgebinding/agent", "InvalidConfiguration", "SidecarsHealthy")

    install()
    assert "typo is not valid" in condition(team.wait("judgebinding/agent", "InvalidSpec"), "Stalled")["message"]
    assert ask(agent, "Something FORBIDDEN") == "judge_blocked"

    team.apply(team.model(approved=False))
    eventually(lambda: ask(agent, "Where is my card?") == "judge_unavailable", timeout=60)
    calls = team.judge.count
    assert [ask(agent, f"A new question {number}") for number in range(3)] == ["judge_unavailable"] * 3
    assert team.judge.count == calls

    eventually(lambda: team.status()["pods"] == {"selected": 1, "guarded": 1, "onActiveDigest": 1, "outdated": 1})
    assert [sidecar["version"] for sidecar in team.status()["sidecars"]] == [OLDEST]
    assert [pod["metadata"]["uid"] for pod in team.agents()] == [agent["metadata"]["uid"]]
