"""A withdrawal reaches the sidecars, whatever else is wrong."""

import asyncio
import contextlib
import json
from pathlib import Path

import pytest
import yaml

from judgeguard.api import names
from judgeguard.controller.binding import gates
from judgeguard.injection.pod import inject
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError
from tests.support import manifests, objects
from tests.support.oldest_release import oldest_release_fixture, sidecar_of  # noqa: F401
from tests.support.scripted_judge import ScriptedJudge
from tests.support.scripted_upstream import ScriptedUpstream

CONFIG_MAP = names.config_map_name("agent")
CRDS = kinds.Kind("apiextensions.k8s.io/v1", "customresourcedefinitions")
UNGATED = {"requireEvaluation": False}
BAD_URL = "http://127.0.0.1:80800/v1"


async def mounted(operator):
    return (await operator.space.get(kinds.CONFIG_MAPS, CONFIG_MAP))["data"][names.CONFIG_FILE]


async def overwrite(operator, text):
    await operator.space.kube.patch(
        kinds.CONFIG_MAPS, operator.space.name, CONFIG_MAP, {"data": {names.CONFIG_FILE: text}}
    )


async def stalled(operator):
    condition = (await operator.binding()).status.condition("Stalled")
    return f"{condition.reason}: {condition.message}" if condition else ""


async def withdraw(operator, **spec):
    await operator.apply_model(approved=False, **spec)
    await operator.relist()
    with contextlib.suppress(KubeError, ZeroDivisionError):
        await operator.reconcile("binding")


async def stored_under(release, space, plural, apply):
    """Stores what only that release's CRD lets in, and then upgrades the CRD."""

    async def install(root):
        crd = yaml.safe_load((root / "crds" / f"{plural}.yaml").read_text())
        await space.kube.patch(CRDS, "", crd["metadata"]["name"], {"spec": crd["spec"]})

    await install(release)
    try:
        while True:
            with contextlib.suppress(KubeError):
                return await apply()
            await asyncio.sleep(0.05)
    finally:
        await install(Path(__file__).parents[3])


async def test_an_old_sidecar_that_is_stuck_on_a_stored_url_stops_calling(operator, oldest_release, tmp_path):
    async with (
        ScriptedJudge() as judge,
        ScriptedUpstream() as upstream,
        sidecar_of(oldest_release, tmp_path / "config") as sidecar,
    ):
        await operator.apply_model(endpoint=judge.url)
        await operator.apply_policy(evaluation=None)
        await operator.apply_binding(upstream=upstream.url, rollout=UNGATED)
        await operator.settle()
        await sidecar.serve(text := await mounted(operator))
        assert (await sidecar.chat("hello")).status == 200

        upstreams = [{"name": "openai", "url": upstream.url}, {"name": "typo", "url": BAD_URL}]
        await stored_under(
            oldest_release,
            operator.space,
            "judgebindings",
            lambda: operator.apply_binding(upstreams=upstreams, rollout=UNGATED),
        )
        await overwrite(operator, json.dumps(json.loads(text) | {"upstreams": upstreams}))
        operator.restart()
        await operator.settle()
        before, calls = await stalled(operator), judge.count
        await withdraw(operator, endpoint=judge.url)
        await sidecar.serve(await mounted(operator))
        assert (await sidecar.chat("again")).refusal == (503, "judge_unavailable")
        assert judge.count == calls
        assert before.startswith("InvalidSpec: spec.upstreams: the url of the upstream typo is not valid")


async def test_an_upstream_keeps_its_last_usable_url(operator):
    await operator.activate()
    good = (await operator.config()).upstreams
    await operator.apply_binding(upstream="http://[zzz]/v1")
    await operator.settle()
    assert (await operator.config()).upstreams == good
    assert "InvalidSpec" in await stalled(operator)


async def test_a_stored_judge_with_a_bad_endpoint_stalls_its_users_and_can_be_withdrawn(operator, oldest_release):
    space = operator.space
    await stored_under(oldest_release, space, "judgemodels", lambda: operator.apply_model(endpoint=BAD_URL))
    while True:
        try:
            await operator.apply_model("probe", endpoint=BAD_URL)
            await space.kube.delete(kinds.MODELS, "", operator.judge_name("probe"))
        except KubeError:
            break
    await operator.apply_policy()
    await operator.apply_binding()
    await operator.settle()
    await operator.reconcile_model()
    assert "spec.endpoint is not valid" in await stalled(operator)
    assert operator.store.models.get("", operator.judge_name()).status.condition("Stalled").reason == "InvalidSpec"
    await operator.apply_model(endpoint=BAD_URL, approved=False)


@pytest.mark.parametrize("damage", [None, "deleted", "not JSON"])
@pytest.mark.parametrize("fault", [403, 409, 500, "bug", "lost revision"])
async def test_a_withdrawal_waits_for_nothing_else_in_the_reconcile(operator, monkeypatch, fault, damage):
    active, space = await operator.activate(rollout=UNGATED), operator.space

    async def fail(*_):
        raise KubeError(fault if isinstance(fault, int) else 403, "refused by the test")

    if fault == "bug":
        monkeypatch.setattr(gates, "first_hold", lambda _: 1 / 0)
    elif fault == "lost revision":
        await space.kube.delete(kinds.REVISIONS, space.name, names.revision_name("banking", active))
        create = operator.kube.create
        monkeypatch.setattr(operator.kube, "create", lambda k, b: (fail if k == kinds.REVISIONS else create)(k, b))
    else:
        await operator.apply_model("other", model="other")
        await operator.apply_policy("other", evaluation=None)
        await operator.relist()
        await operator.reconcile("policy")
        monkeypatch.setattr(operator.kube, "write_status", fail)
    if damage == "deleted":
        await space.kube.delete(kinds.CONFIG_MAPS, space.name, CONFIG_MAP)
    elif damage:
        await overwrite(operator, damage)
    operator.restart()

    await withdraw(operator)
    config = await operator.config()
    if fault == "lost revision" and damage:
        assert config.waiting and not config.policies
    else:
        assert [(p.configuration.digest, p.withdrawn) for p in config.policies] == [(active, True)]


async def test_pods_whose_binding_and_configuration_are_both_gone_call_no_judge(operator):
    await operator.activate()
    space = operator.space
    await space.apply(inject(objects.pod(), await operator.binding(), objects.SETTINGS))
    await space.kube.delete(kinds.BINDINGS, space.name, "agent")
    await space.kube.delete(kinds.CONFIG_MAPS, space.name, CONFIG_MAP)
    operator.restart()
    await withdraw(operator)
    assert "is deleted" in (await operator.config()).waiting


async def test_upstreams_that_cannot_fit_leave_the_last_ones_and_room_for_a_withdrawal(operator):
    await operator.activate()
    last = (await operator.config()).upstreams
    await operator.apply_binding(upstreams=manifests.large_upstreams(17))
    await operator.settle()
    assert (await stalled(operator)).startswith("ConfigurationTooLarge")
    await withdraw(operator)
    config = await operator.config()
    assert (config.upstreams, config.policies[0].withdrawn) == (last, True)


@pytest.mark.parametrize("shadow", [{}, {"shadow": {}}])
async def test_a_candidate_that_does_not_fit_is_held_until_there_is_room(operator, shadow):
    first = await operator.activate(upstreams=manifests.large_upstreams(14), rollout=UNGATED | shadow)
    await operator.apply_policy(evaluation=None, tools=manifests.LARGE_TOOLS)
    await operator.settle()
    assert (await operator.enforced(), (await operator.config()).shadows) == ([first], [])
    assert (await stalled(operator)).startswith("ConfigurationTooLarge")
    assert (await operator.state()).gate == "Size"

    await operator.apply_binding(rollout=UNGATED | shadow)
    await operator.settle()
    assert (await operator.config()).shadows if shadow else await operator.enforced() != [first]


async def test_a_stored_configuration_that_fills_its_config_map_still_takes_a_withdrawal(operator):
    await operator.apply_model(units={})
    await operator.apply_policy(evaluation=None)
    await operator.apply_binding(rollout=UNGATED)
    await operator.settle()
    full = json.loads(await mounted(operator)) | {"upstreams": manifests.large_upstreams(16)}
    globs = full["upstreams"][-1]["allowedModels"]
    while (excess := len(text := json.dumps(full, separators=(",", ":"))) - 2**20) > 0:
        globs[-1:] = [globs[-1][excess:]] if excess < 256 else []
    await overwrite(operator, text)
    await operator.apply_binding(upstreams=full["upstreams"], rollout=UNGATED)
    operator.restart()
    await withdraw(operator, units={})
    assert [policy.withdrawn for policy in (await operator.config()).policies] == [True]


@pytest.mark.parametrize("status", [403, 500])
async def test_the_evaluation_of_a_withdrawn_judge_stops_though_no_status_can_be_written(operator, monkeypatch, status):
    async def fail(*_):
        raise KubeError(status, "refused by the test")

    await operator.apply_model()
    await operator.apply_policy()
    await operator.settle()
    assert await operator.unfinished_jobs()
    await operator.apply_model(approved=False)
    await operator.relist()
    with monkeypatch.context() as patch:
        patch.setattr(operator.kube, "write_status", fail)
        await operator.reconcile("policy")
    assert not await operator.unfinished_jobs()

    await operator.settle()
    (revision,) = operator.store.revisions
    assert (revision.status.evaluation.phase, revision.status.evaluation.failures) == ("CouldNotEvaluate", 0)


async def test_a_pod_that_cannot_be_told_of_a_new_file_holds_up_nothing(operator):
    """As when another product's webhook on pods is down."""
    await operator.activate()
    await operator.space.apply(inject(objects.pod(), await operator.binding(), objects.SETTINGS))
    sidecar = {"name": names.CONTAINER, "image": "i", "imageID": "", "ready": True, "restartCount": 0}
    await operator.space.set_status(
        kinds.PODS, "pod", {"initContainerStatuses": [sidecar | {"state": {"running": {}}}]}
    )
    operator.kube.failure = "/pods/", False
    await withdraw(operator)
    assert operator.kube.failure is None
    assert (await stalled(operator)).startswith("ModelNotApproved")


async def test_a_stored_judge_that_no_sidecar_can_parse_hides_no_withdrawal(operator):
    """0.1.0 let in parameters of any depth, and its sidecars stayed with the file before."""
    parameters = {"a": json.loads("[" * 210 + "]" * 210)}
    active = await operator.activate(rollout=UNGATED)
    await operator.apply_model("deep", model="deep", parameters=parameters)
    revision = objects.revision(judge=objects.model(model="deep", parameters=parameters))
    await operator.space.apply(revision.to_json() | {"metadata": {"name": revision.name}})
    state = {"name": "banking", "activeDigest": revision.spec.digest, "judge": operator.judge_name("deep")}
    await operator.space.set_status(kinds.BINDINGS, "agent", {"policies": [state]})
    await operator.apply_policy("deep")
    await operator.settle()
    await withdraw(operator)
    config = await operator.config()
    assert active != revision.spec.digest and config.waiting and not config.policies
    assert "nest at most" in await stalled(operator)
