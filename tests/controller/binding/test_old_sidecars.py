"""A pod's sidecar is older than the operator. Here the oldest sidecar is taken not to know `judgeHistory`."""

import copy
import json

import pytest

from judgeguard.api import names
from judgeguard.injection.pod import inject
from judgeguard.kube import kinds
from judgeguard.protocol import compatibility
from tests.support import objects
from tests.support.books import next_report


@pytest.fixture(autouse=True)
def older_sidecar(monkeypatch):
    schema = copy.deepcopy(compatibility._oldest_schema())
    del schema["$defs"]["Configuration"]["properties"]["judgeHistory"]
    monkeypatch.setattr(compatibility, "_oldest_schema", lambda: schema)


async def mounted(operator):
    config_map = await operator.space.get(kinds.CONFIG_MAPS, names.config_map_name("agent"))
    return json.loads(config_map["data"][names.CONFIG_FILE])


async def report(operator, pod, version, config_id):
    await operator.take(next_report(pod, config_id=config_id, version=version))
    await operator.settle()
    return (await operator.binding()).status


async def was_rolled(operator):
    workload = await operator.space.get(kinds.WORKLOADS["StatefulSet"], "agent")
    return names.RESTART_ANNOTATION in workload["spec"]["template"]["metadata"].get("annotations", {})


@pytest.mark.parametrize("version", [compatibility.OLDEST, "0.1.5"])
@pytest.mark.parametrize(("restart", "state"), [(True, "Reconciling"), (False, "Stalled")])
async def test_a_pod_is_shown_and_rolled_only_once_its_sidecar_is_too_old(operator, version, restart, state):
    await operator.activate(rollout={"requireEvaluation": False, "restartWorkloads": restart})
    workload = await operator.space.apply(objects.stateful_set())
    pod = inject(objects.owned_by(workload, objects.pod()), await operator.binding(), objects.SETTINGS)
    pod, first = await operator.space.apply(pod), await mounted(operator)
    status = await report(operator, pod, version, first["id"])
    assert (status.health().state, status.pods.on_active_digest, await was_rolled(operator)) == ("Ready", 1, False)

    await operator.apply_policy(judgeHistory=True, evaluation=None)
    await operator.settle()
    second = await mounted(operator)
    assert second["policies"] == first["policies"]
    status = await report(operator, pod, version, second["id"])
    assert (*status.health()[:2], status.pods.on_active_digest) == (state, "SidecarTooOld", 0)
    assert status.condition("SidecarsHealthy").reason == "SidecarTooOld"
    assert await was_rolled(operator) == restart

    status = await report(operator, pod, "0.2.0", second["newer"]["id"])
    assert (status.health().state, status.pods.on_active_digest) == ("Ready", 1)


async def test_the_judge_of_a_revision_that_only_old_sidecars_still_serve_can_be_withdrawn(operator):
    await operator.activate(rollout={"requireEvaluation": False})
    await operator.apply_model("other", model="other")
    await operator.apply_policy("other", judgeHistory=True, evaluation=None)
    await operator.settle()
    await operator.apply_model(approved=False)
    operator.restart()
    await operator.settle()
    file = await mounted(operator)
    assert [part["policies"][0].get("withdrawn") for part in (file, file["newer"])] == [True, None]


@pytest.mark.parametrize("oldest", [True, False])
async def test_a_sidecar_that_never_reports_is_known_by_the_release_that_injected_it(operator, oldest):
    await operator.activate(rollout={"requireEvaluation": False})
    workload = await operator.space.apply(objects.stateful_set())
    pod = inject(objects.owned_by(workload, objects.pod()), await operator.binding(), objects.SETTINGS)
    if oldest:
        del pod["metadata"]["annotations"][names.INJECTED_BY_ANNOTATION]
    await operator.space.apply(pod)
    await operator.settle()
    assert not await was_rolled(operator)

    await operator.apply_policy(judgeHistory=True, evaluation=None)
    await operator.settle()
    reason = (await operator.binding()).status.health().reason
    assert (reason, await was_rolled(operator)) == ("SidecarTooOld" if oldest else "Active", oldest)
