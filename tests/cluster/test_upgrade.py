"""Pods that the oldest release started, under today's operator."""

import json
import subprocess
from decimal import Decimal
from importlib import metadata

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
# The cluster's network has no way out, so the old code runs on today's libraries, and on these from the tests'.
DROPPED_SINCE = ("kopf", "iso8601", "jsonpatch", "jsonpointer", "python-json-logger")
OLD_IMAGE = """
FROM localhost/judgeguard
USER 0
COPY judgeguard /tmp/judgeguard
COPY libraries /tmp/libraries
RUN cd /opt/judgeguard/lib/*/site-packages && rm -r judgeguard && mv /tmp/judgeguard /tmp/libraries/* . \\
  && python -m compileall -q judgeguard
USER 65532
"""


@pytest.fixture
def old_operator(oldest_release):
    context = oldest_release / "operator"
    (context / "Dockerfile").write_text(OLD_IMAGE)
    for file in (file for name in DROPPED_SINCE for file in metadata.files(name) if ".." not in file.parts):
        (target := context / "libraries" / file).parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(file.read_binary())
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


def test_what_the_oldest_release_counted_and_enforced_outlives_the_upgrade_and_the_namespace(old_operator, team):
    def books():
        bill = json.loads(team.judgeguard("usage", "--period", "all", "-o", "json").stdout)
        spans = json.loads(team.judgeguard("history", "-A", "-o", "json").stdout)["enforced"]
        return bill["total"], [span for span in spans if span["namespace"] == team.name]

    def spend(agent, checks):
        assert ask(agent, f"Question {checks}") == DEFAULT
        eventually(lambda: team.status()["usage"]["checks"] == checks)

    first = team.guard(workload(), policy={"stage": "Pre"})
    team.apply(team.policy(stage="Pre", rule="Another wording of the rule."))
    eventually(lambda: team.state()["activeDigest"] != first)
    (agent,) = team.agents()
    spend(agent, 1)
    total, spans = books()
    assert (Decimal(total["units"]) > 0, len(spans), "asOf" in team.status()["usage"]) == (True, 2, False)

    install()
    eventually(lambda: team.status()["usage"]["asOf"])
    assert books() == (total, spans)
    spend(agent, 2)
    assert [sidecar["version"] for sidecar in team.status()["sidecars"]] == [OLDEST]
    later, _ = books()
    assert Decimal(later["units"]) == Decimal(total["units"]) + Decimal("0.2")

    team.kubectl("delete", "namespace", team.name, "--timeout=120s")
    eventually(lambda: books()[1][-1]["until"])
    total, ended = books()
    assert (total, ended) == (later, [spans[0], spans[1] | {"until": ended[1]["until"]}])
    assert ended[0]["evaluation"]["outcome"] == "Passed"
